import signal
from pathlib import Path

import pytest

from talon_conformance.suite.staging import clause, define_stored, each
from talon_conformance.vocabulary import ISSUE, REPO, text_of
from talon_simulator import calls
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import HostToolCalled, Requested
from talon_simulator.setup import AWAIT_HOOKS

DEADLINE = 10 * HOUR
QUESTION = "Metres or feet?"
RUN_FLAGS = ("self_review", "skip_clarification", "demo_check", "eye_check")


def stage_named(world, name):
    (define,) = world.trace.of(HostToolCalled, tool="workflow_define")
    stages = {stage["name"]: stage for stage in define.arguments["spec"]["stages"]}
    assert name in stages, "the pipeline's definition has the stage"
    return stages[name]


def complete(job):
    pull = job.engine.open_pull()
    pull.head.check("test")
    job.engine.finish(pull=pull)


@clause("run.projects-job", promise="projects-job")
@each("params", {"claim": {}, "iterate": {"mode": "iterate", "pr": 12}})
def test_params_name_the_job(pipeline, params):
    """A pipeline run launches its job, whose engine prints a line."""
    run = pipeline.run(**params)
    job = run.job()
    job.engine.print("Working.\n")
    projected = run.state["params"]
    assert list(pipeline.jobs()) == [projected["job_id"]], (
        "the ids that talon_status lists are just the run's job_id"
    )
    assert projected.get("wait_ref") == f"talon:{job.id}", "the run's wait_ref names its job"
    assert "log_path" in projected, "the run's params have the path of the job's log"
    assert "Working." in Path(projected["log_path"]).read_text(), (
        "the file at the run's log_path has the engine's output"
    )


@clause("run.projects-job", promise="no-run-flags")
@pytest.mark.parametrize("preferred", [True, False])
def test_stage_adds_no_flag_of_its_own(pipeline, world, preferred):
    """A run states no flags, and the preference has both of its own on, or both off."""
    world.settings.set("preference", self_review=preferred, skip_clarification=preferred)
    options = pipeline.run().job().engine.options
    assert [getattr(options, flag) for flag in RUN_FLAGS] == [preferred, preferred, False, False], (
        "self_review and skip_clarification are as preferred, demo_check and eye_check off"
    )
    assert set(stage_named(world, "talon_run")["params"]) & set(RUN_FLAGS) == set(), (
        "the launch stage's definition sets none of those flags"
    )


@clause("run.holds-no-turn", promise="holds-no-turn")
def test_wait_is_a_read_only_stage_of_its_own(pipeline, world):
    """A pipeline run launches a job that goes on running."""
    run = pipeline.run()
    assert run.job().engine.alive, "the run's engine is alive"
    assert run.reach("await_talon_job") - run.entered("talon_run") < 5, (
        "the seconds from the launch stage to the waiting stage are few"
    )
    assert (run.status, run.stages) == ("waiting", ["talon_run", "await_talon_job"]), (
        "the run is waiting, and has entered the launch stage and the waiting stage"
    )
    waiting = stage_named(world, "await_talon_job")
    assert (waiting["gate"]["type"], waiting["read_only"]) == ("await_signal", True), (
        "the waiting stage's gate awaits a signal, and the stage is read-only"
    )


@clause("run.holds-no-turn", promise="holds-no-turn")
@pytest.mark.parametrize("going_down", ["crash", "stop"])
def test_job_of_many_hours_with_restarts(pipeline, world, going_down):
    """A run's job completes after eight hours, in which the agent crashes or stops twice."""
    run = pipeline.run()
    job = run.job()
    for _ in range(2):
        world.advance(4 * HOUR, stride=HOUR)
        getattr(pipeline.agent, going_down)()
        pipeline.boot()
    complete(job)
    assert run.end() == "completed", "the run completes"
    assert len(world.engine.runs) == 1, "only one engine ever started"


@clause("run.holds-no-turn", promise="holds-no-turn")
def test_job_that_ends_while_the_agent_is_down(pipeline, world):
    """A run's job completes with green CI while the agent is down."""
    run = pipeline.run()
    job = run.job()
    pipeline.agent.crash()
    complete(job)
    world.advance(HOUR)
    pipeline.boot()
    assert run.end() == "completed", "the run completes after the restart"


@clause("run.settled-addressing", promise="settled-event")
def test_each_event_goes_to_its_own_run(pipeline, world):
    """Two runs wait for their jobs, and the second one's job completes first."""
    first = pipeline.run(issue=7)
    first_job = first.job()
    second = pipeline.run(issue=8)
    second_job = second.job()
    complete(second_job)
    assert second.end() == "completed", "the second run completes with its job"
    assert first.status == "waiting", "the first run still waits for its own job"
    complete(first_job)
    assert first.end() == "completed", "the first run completes with its job"
    for run, job in ((first, first_job), (second, second_job)):
        assert {event.session for event in job.settled_events} == {run.id}, (
            "each job's talon.job_settled has its own run's id as the session"
        )


@clause("run.settled-addressing", promise="settled-event")
def test_claimed_job_advances_no_run(pipeline, world):
    """A job from `talon_claim` completes while a run waits for another job."""
    run = pipeline.run(issue=7)
    run.job()
    other = pipeline.claim(8)
    complete(other)
    other.wake()
    assert (run.status, other.settled_events) == ("waiting", []), (
        "the run still waits, and the claimed job has no talon.job_settled"
    )


@clause("run.settled-addressing", promise="settled-event")
def test_event_for_another_job_does_not_match(pipeline, world):
    """A waiting run is sent a `talon.job_settled` for another job, and its own job ends later."""
    run = pipeline.run()
    job = run.job()
    forged = {"job_id": "f" * 32, "status": "complete", "disposition": "completed"}
    pipeline.agent.ask(calls.Publish(source="talon.job_settled", payload=forged, session=run.id))
    world.advance(2 * MINUTE)
    assert run.status == "waiting", "the run still waits after the other job's event"
    complete(job)
    assert run.end() == "completed", "the run completes with its own job"


@clause("run.armed-first", promise="armed-first")
@pytest.mark.parametrize("status", ["completed", "failed"])
def test_job_that_ends_at_once_advances_its_run(pipeline, world, status):
    """A run's engine completes or fails in the instant in which it starts."""

    def end(engine):
        pull = engine.open_pull()
        pull.head.check("test")
        engine.finish(status, pull=pull if status == "completed" else None)

    world.engine.on_start = end
    expected = "completed" if status == "completed" else "job_not_complete:failed"
    assert expected in pipeline.run().end(), "the run's outcome follows its job's"


@clause("run.armed-first", promise="armed-first")
def test_nothing_is_published_before_the_wait(pipeline, world):
    """A run's job completes and is polled before the run has entered its waiting stage."""
    with pipeline.agent.holding("talon_run", after_handler=True):
        run = pipeline.run()
        engine = pipeline.await_engine(0)
        pull = engine.open_pull()
        pull.head.check("test")
        engine.finish(pull=pull)
        (job_id,) = pipeline.jobs()
        assert pipeline.agent.ask(calls.Poll(handle=job_id))["outcome"] == "done", (
            "the poll of the completed job is done"
        )
    assert run.end() == "completed", "the run completes"
    published = run.job().settled_events
    assert published, "a talon.job_settled is published for the job"
    events = list(world.trace)
    armed = next(n for n, e in enumerate(events) if getattr(e, "stage", "") == "await_talon_job")
    assert events.index(published[0]) > armed, (
        "in the order of events, talon.job_settled comes after the waiting stage begins"
    )


@clause("run.job-not-complete", promise="job-not-complete")
@each(
    "end, outcome",
    {
        "blocked": (lambda job: job.engine.finish("blocked", QUESTION), "blocked"),
        "clarifying": (lambda job: job.engine.finish("clarifying"), "clarifying"),
        "failed-exit-0": (lambda job: job.engine.finish("failed", "red"), "failed"),
        "failed-exit-1": (lambda job: job.engine.finish("failed", "red", code=1), "failed"),
        "completed-exit-1": (lambda job: job.engine.finish(code=1), "failed"),
        "no-summary": (lambda job: job.engine.exit(), "unknown"),
        "cancelled": (lambda job: job.cancel(), "cancelled"),
        "killed": (lambda job: job.engine.kill_group(signal.SIGKILL), None),
    },
)
def test_run_fails_without_reading_ci(pipeline, world, end, outcome):
    """A run's job opens a green pull request, and ends without success in one of several ways."""
    run = pipeline.run()
    job = run.job()
    pull = job.engine.open_pull()
    pull.head.check("test")
    job.engine.print(f"Opened {pull.url}\n")
    end(job)
    outcome = outcome or job.status  # a job that is killed whole has one of two
    assert f"job_not_complete:{outcome}" in run.end(within=5 * MINUTE), (
        "the run fails within five minutes, saying how its job ended"
    )
    assert world.trace.of(Requested) == [], "no request is made to GitHub"
    if outcome == "blocked":
        assert QUESTION in run.reason, "the run's reason has the blocked job's question"


@clause("run.job-timeout", promise="job-timeout")
@pytest.mark.parametrize("restart", [False, True], ids=["one-agent", "restarted"])
def test_deadline_names_the_job_and_its_state(pipeline, world, restart):
    """A run's job is still running after ten hours, with or without a restart halfway."""
    run = pipeline.run()
    job, began = run.job(), run.reach("await_talon_job")
    world.advance(5 * HOUR, stride=HOUR)
    if restart:
        pipeline.boot()
    world.advance_to(began + DEADLINE - MINUTE, stride=HOUR)
    assert run.outcome == "waiting", "the run still waits a minute before ten hours are up"
    outcome = run.end(within=5 * MINUTE)
    assert "talon_job_timeout" in outcome, "the run fails as timed out just after ten hours"
    assert job.id in outcome, "the run's reason gives the job's id"
    assert job.row["status"] in outcome, "the run's reason gives the job's status"
    assert job.engine.alive, "the engine is still alive after the run has timed out"


@clause("run.job-timeout", promise="job-timeout")
def test_job_that_ends_just_in_time(pipeline, world):
    """A run's job completes five minutes before its ten hours are up."""
    run = pipeline.run()
    job, began = run.job(), run.reach("await_talon_job")
    world.advance_to(began + DEADLINE - 5 * MINUTE, stride=HOUR)
    complete(job)
    assert run.end() == "completed", "the run completes"


@pytest.fixture
def upgraded(talon):
    define_stored(talon, 2)
    return talon.boot("autonomous")


def paused_v2_run(talon):
    """A v2 run that the operator paused just after its launch."""
    with talon.agent.holding("talon_run", after_handler=True):
        run = talon.run(version=2)
        assert talon.tool("workflow_pause", run_id=run.id).status == "ok", (
            "the host's workflow_pause is ok"
        )
    return run


def resume_after_restart(run):
    run.talon.boot()
    run.talon.world.advance(MINUTE)
    assert run.talon.tool("workflow_resume", run_id=run.id).status == "ok", (
        "the host's workflow_resume is ok"
    )


@clause("run.superseded-running", promise="v2-running")
@pytest.mark.parametrize("how", ["pinned", "paused"])
def test_v2_run_fails_and_its_job_goes_on(upgraded, how):
    """A run of version 2, started so or resumed, meets a job that is still running."""
    run = upgraded.run(version=2) if how == "pinned" else paused_v2_run(upgraded)
    job = run.job()
    if how == "paused":
        resume_after_restart(run)
    assert "superseded_definition:v2 (job not terminal)" in run.end(within=2 * MINUTE), (
        "the run fails as superseded within two minutes"
    )
    assert job.engine.alive, "the engine is still alive after the run has failed"
    job.engine.finish()
    assert job.disposition() == "completed", "the job's wake still comes, with its disposition"


@clause("run.superseded-finished", promise="v2-finished")
@each(
    "conclusion, verdict", {"green": ("success", "completed"), "red": ("failure", "checks_failed")}
)
def test_v2_run_with_a_finished_job_is_verified(upgraded, conclusion, verdict):
    """A paused run of version 2 is resumed after its job has completed, with green or red CI."""
    run = paused_v2_run(upgraded)
    engine = run.job().engine
    pull = engine.open_pull()
    pull.head.check("test", conclusion)
    engine.finish(pull=pull)
    resume_after_restart(run)
    assert verdict in run.end(), "the run's outcome follows the pull request's check"


@clause("run.superseded-finished", promise="v2-finished")
def test_v2_run_with_a_blocked_job_fails_as_usual(upgraded):
    """A paused run of version 2 is resumed after its job has ended blocked."""
    run = paused_v2_run(upgraded)
    run.job().engine.finish("blocked", QUESTION)
    resume_after_restart(run)
    assert "job_not_complete:blocked" in run.end(), "the run fails for its blocked job"


@clause("run.needs-hooks", promise="needs-hooks")
@each("missing", {"verifier": AWAIT_HOOKS[:1], "lock": AWAIT_HOOKS[1:], "both": AWAIT_HOOKS})
def test_refused_on_a_host_without_the_hooks(cold, missing):
    """A run is started on a host that lacks a hook for durable waits, and then on one with all."""
    cold.agent.setup.missing_hooks = list(missing)
    cold.boot("autonomous")
    with cold.launching_nothing():
        assert cold.try_run().status == "error", "workflow_run is refused without the hooks"
    cold.agent.setup.missing_hooks = []
    assert cold.boot().run().job().engine.alive, "with the hooks, a run's engine is alive"


@clause("run.unprovisioned", promise="unprovisioned-run")
@each("params", {"claim": {"issue": ISSUE}, "iterate": {"mode": "iterate", "pr": 12}})
def test_run_ends_at_talon_run(pipeline, world, params):
    """A run is started in a repository that has no workspace."""
    world.git.publish("acme/bare")
    with pipeline.launching_nothing():
        run = pipeline.run(repo="acme/bare", **params)
    assert (run.status, run.stages) == ("failed", ["talon_run"]), (
        "the run has failed, in its launch stage"
    )
    assert not world.git.workspace_path("acme/bare").exists(), (
        "no workspace is made for the repository"
    )
    assert pipeline.run(**params).job().engine.alive, (
        "a run in a repository with a workspace has a live engine"
    )


@clause("run.unprovisioned", promise="unprovisioned-run")
def test_daily_dispatch_skips_the_repository(cold, world):
    """The host's daily dispatch finds ready issues in two repositories, one without a workspace."""
    cold.agent.setup.needs_sovereign = "0.53.44"  # 0.53.20 never calls `workspace_readiness`
    cold.agent.setup.scan_repos = ["acme/bare", REPO]
    for name in cold.agent.setup.scan_repos:
        world.github.add_repository(name).open_issue("Mend", labels=["agent-ready"])
    dispatched = cold.boot("autonomous").tool("signal_dispatch")
    assert "no_talon_workspace" in text_of(dispatched.data.get("skipped")), (
        "the dispatch's `skipped` gives the missing workspace as a reason"
    )
    assert cold.await_engine(0).options.repo == REPO, (
        "the engine starts in the repository that has a workspace"
    )
