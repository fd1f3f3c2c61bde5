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
    assert name in stages
    return stages[name]


def complete(job):
    pull = job.engine.open_pull()
    pull.head.check("test")
    job.engine.finish(pull=pull)


@clause("run.projects-job", promise="projects-job")
@each("params", {"claim": {}, "iterate": {"mode": "iterate", "pr": 12}})
def test_params_name_the_job(pipeline, params):
    run = pipeline.run(**params)
    job = run.job()
    job.engine.print("Working.\n")
    projected = run.state["params"]
    assert list(pipeline.jobs()) == [projected["job_id"]]
    assert projected.get("wait_ref") == f"talon:{job.id}"
    assert "log_path" in projected
    assert "Working." in Path(projected["log_path"]).read_text()


@clause("run.projects-job", promise="no-run-flags")
@pytest.mark.parametrize("preferred", [True, False])
def test_stage_adds_no_flag_of_its_own(pipeline, world, preferred):
    world.settings.set("preference", self_review=preferred, skip_clarification=preferred)
    options = pipeline.run().job().engine.options
    assert [getattr(options, flag) for flag in RUN_FLAGS] == [preferred, preferred, False, False]
    assert set(stage_named(world, "talon_run")["params"]) & set(RUN_FLAGS) == set()


@clause("run.holds-no-turn", promise="holds-no-turn")
def test_wait_is_a_read_only_stage_of_its_own(pipeline, world):
    run = pipeline.run()
    assert run.job().engine.alive
    assert run.reach("await_talon_job") - run.entered("talon_run") < 5
    assert (run.status, run.stages) == ("waiting", ["talon_run", "await_talon_job"])
    waiting = stage_named(world, "await_talon_job")
    assert (waiting["gate"]["type"], waiting["read_only"]) == ("await_signal", True)


@clause("run.holds-no-turn", promise="holds-no-turn")
@pytest.mark.parametrize("going_down", ["crash", "stop"])
def test_job_of_many_hours_with_restarts(pipeline, world, going_down):
    run = pipeline.run()
    job = run.job()
    for _ in range(2):
        world.advance(4 * HOUR, stride=HOUR)
        getattr(pipeline.agent, going_down)()
        pipeline.boot()
    complete(job)
    assert run.end() == "completed"
    assert len(world.engine.runs) == 1


@clause("run.holds-no-turn", promise="holds-no-turn")
def test_job_that_ends_while_the_agent_is_down(pipeline, world):
    run = pipeline.run()
    job = run.job()
    pipeline.agent.crash()
    complete(job)
    world.advance(HOUR)
    pipeline.boot()
    assert run.end() == "completed"


@clause("run.settled-addressing", promise="settled-event")
def test_each_event_goes_to_its_own_run(pipeline, world):
    first = pipeline.run(issue=7)
    first_job = first.job()
    second = pipeline.run(issue=8)
    second_job = second.job()
    complete(second_job)
    assert second.end() == "completed"
    assert first.status == "waiting"
    complete(first_job)
    assert first.end() == "completed"
    for run, job in ((first, first_job), (second, second_job)):
        assert {event.session for event in job.settled_events} == {run.id}


@clause("run.settled-addressing", promise="settled-event")
def test_claimed_job_advances_no_run(pipeline, world):
    run = pipeline.run(issue=7)
    run.job()
    other = pipeline.claim(8)
    complete(other)
    other.wake()
    assert (run.status, other.settled_events) == ("waiting", [])


@clause("run.settled-addressing", promise="settled-event")
def test_event_for_another_job_does_not_match(pipeline, world):
    run = pipeline.run()
    job = run.job()
    forged = {"job_id": "f" * 32, "status": "complete", "disposition": "completed"}
    pipeline.agent.ask(calls.Publish(source="talon.job_settled", payload=forged, session=run.id))
    world.advance(2 * MINUTE)
    assert run.status == "waiting"
    complete(job)
    assert run.end() == "completed"


@clause("run.armed-first", promise="armed-first")
@pytest.mark.parametrize("status", ["completed", "failed"])
def test_job_that_ends_at_once_advances_its_run(pipeline, world, status):
    def end(engine):
        pull = engine.open_pull()
        pull.head.check("test")
        engine.finish(status, pull=pull if status == "completed" else None)

    world.engine.on_start = end
    expected = "completed" if status == "completed" else "job_not_complete:failed"
    assert expected in pipeline.run().end()


@clause("run.armed-first", promise="armed-first")
def test_nothing_is_published_before_the_wait(pipeline, world):
    with pipeline.agent.holding("talon_run", after_handler=True):
        run = pipeline.run()
        engine = pipeline.await_engine(0)
        pull = engine.open_pull()
        pull.head.check("test")
        engine.finish(pull=pull)
        (job_id,) = pipeline.jobs()
        assert pipeline.agent.ask(calls.Poll(handle=job_id))["outcome"] == "done"
    assert run.end() == "completed"
    published = run.job().settled_events
    assert published, "nothing was published"
    events = list(world.trace)
    armed = next(n for n, e in enumerate(events) if getattr(e, "stage", "") == "await_talon_job")
    assert events.index(published[0]) > armed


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
        "killed": (lambda job: job.engine.kill_group(signal.SIGKILL), "finished_unknown"),
    },
)
def test_run_fails_without_reading_ci(pipeline, world, end, outcome):
    run = pipeline.run()
    job = run.job()
    pull = job.engine.open_pull()
    pull.head.check("test")
    job.engine.print(f"Opened {pull.url}\n")
    end(job)
    assert f"job_not_complete:{outcome}" in run.end(within=5 * MINUTE)
    assert world.trace.of(Requested) == []
    if outcome == "blocked":
        assert QUESTION in run.reason


@clause("run.job-timeout", promise="job-timeout")
@pytest.mark.parametrize("restart", [False, True], ids=["one-agent", "restarted"])
def test_deadline_names_the_job_and_its_state(pipeline, world, restart):
    run = pipeline.run()
    job, began = run.job(), run.reach("await_talon_job")
    world.advance(5 * HOUR, stride=HOUR)
    if restart:
        pipeline.boot()
    world.advance_to(began + DEADLINE - MINUTE, stride=HOUR)
    assert run.outcome == "waiting"
    outcome = run.end(within=5 * MINUTE)
    assert "talon_job_timeout" in outcome
    assert job.id in outcome
    assert job.row["status"] in outcome
    assert job.engine.alive


@clause("run.job-timeout", promise="job-timeout")
def test_job_that_ends_just_in_time(pipeline, world):
    run = pipeline.run()
    job, began = run.job(), run.reach("await_talon_job")
    world.advance_to(began + DEADLINE - 5 * MINUTE, stride=HOUR)
    complete(job)
    assert run.end() == "completed"


@pytest.fixture
def upgraded(talon):
    define_stored(talon, 2)
    return talon.boot("autonomous")


def paused_v2_run(talon):
    """A v2 run that the operator paused just after its launch."""
    with talon.agent.holding("talon_run", after_handler=True):
        run = talon.run(version=2)
        assert talon.tool("workflow_pause", run_id=run.id).status == "ok"
    return run


def resume_after_restart(run):
    run.talon.boot()
    run.talon.world.advance(MINUTE)
    assert run.talon.tool("workflow_resume", run_id=run.id).status == "ok"


@clause("run.superseded-running", promise="v2-running")
@pytest.mark.parametrize("how", ["pinned", "paused"])
def test_v2_run_fails_and_its_job_goes_on(upgraded, how):
    run = upgraded.run(version=2) if how == "pinned" else paused_v2_run(upgraded)
    job = run.job()
    if how == "paused":
        resume_after_restart(run)
    assert "superseded_definition:v2 (job not terminal)" in run.end(within=2 * MINUTE)
    assert job.engine.alive
    job.engine.finish()
    assert job.disposition() == "completed"


@clause("run.superseded-finished", promise="v2-finished")
@each(
    "conclusion, verdict", {"green": ("success", "completed"), "red": ("failure", "checks_failed")}
)
def test_v2_run_with_a_finished_job_is_verified(upgraded, conclusion, verdict):
    run = paused_v2_run(upgraded)
    engine = run.job().engine
    pull = engine.open_pull()
    pull.head.check("test", conclusion)
    engine.finish(pull=pull)
    resume_after_restart(run)
    assert verdict in run.end()


@clause("run.superseded-finished", promise="v2-finished")
def test_v2_run_with_a_blocked_job_fails_as_usual(upgraded):
    run = paused_v2_run(upgraded)
    run.job().engine.finish("blocked", QUESTION)
    resume_after_restart(run)
    assert "job_not_complete:blocked" in run.end()


@clause("run.needs-hooks", promise="needs-hooks")
@each("missing", {"verifier": AWAIT_HOOKS[:1], "lock": AWAIT_HOOKS[1:], "both": AWAIT_HOOKS})
def test_refused_on_a_host_without_the_hooks(cold, missing):
    cold.agent.setup.missing_hooks = list(missing)
    cold.boot("autonomous")
    with cold.launching_nothing():
        assert cold.try_run().status == "error"
    cold.agent.setup.missing_hooks = []
    assert cold.boot().run().job().engine.alive


@clause("run.unprovisioned", promise="unprovisioned-run")
@each("params", {"claim": {"issue": ISSUE}, "iterate": {"mode": "iterate", "pr": 12}})
def test_run_ends_at_talon_run(pipeline, world, params):
    world.git.publish("acme/bare")
    with pipeline.launching_nothing():
        run = pipeline.run(repo="acme/bare", **params)
    assert (run.status, run.stages) == ("failed", ["talon_run"])
    assert not world.git.workspace_path("acme/bare").exists()
    assert pipeline.run(**params).job().engine.alive


@clause("run.unprovisioned", promise="unprovisioned-run")
def test_daily_dispatch_skips_the_repository(cold, world):
    cold.agent.setup.scan_repos = ["acme/bare", REPO]
    for name in cold.agent.setup.scan_repos:
        world.github.add_repository(name).open_issue("Mend", labels=["agent-ready"])
    dispatched = cold.boot("autonomous").tool("signal_dispatch")
    assert "no_talon_workspace" in text_of(dispatched.data.get("skipped"))
    assert cold.await_engine(0).options.repo == REPO
