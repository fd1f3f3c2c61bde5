"""How a pipeline run launches its job and waits for it, also under an older definition."""

from pathlib import Path

import pytest

from talon_conformance.suite._shared.host import defined_spec
from talon_conformance.suite._shared.jobs import QUESTION, finish_with_pull
from talon_conformance.suite.staging import clause, define_stored, each
from talon_conformance.vocabulary import ISSUE, REPO, text_of
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import HostToolCalled
from talon_simulator.setup import AWAIT_HOOKS

RUN_FLAGS = ("self_review", "skip_clarification", "demo_check", "eye_check")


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


def stage_named(world, name):
    (define,) = world.trace.of(HostToolCalled, tool="workflow_define")
    stages = {stage["name"]: stage for stage in define.arguments["spec"]["stages"]}
    assert name in stages, "the pipeline's definition has the stage"
    return stages[name]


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


@clause("run.projects-job", promise="projects-job")
def test_history_names_the_job(pipeline):
    """A run has launched its job."""
    run = pipeline.run()
    assert run.job().id in text_of(run.links), "workflow_history gives the job's id"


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
    finish_with_pull(job.engine)
    assert run.end() == "completed", "the run completes"
    assert len(world.engine.runs) == 1, "only one engine ever started"


@clause("run.holds-no-turn", promise="holds-no-turn")
def test_job_that_ends_while_the_agent_is_down(pipeline, world):
    """A run's job completes with green CI while the agent is down."""
    run = pipeline.run()
    job = run.job()
    pipeline.agent.crash()
    finish_with_pull(job.engine)
    world.advance(HOUR)
    pipeline.boot()
    assert run.end() == "completed", "the run completes after the restart"


@clause("run.holds-no-turn", promise="holds-no-turn")
@pytest.mark.parametrize("mode", ["autonomous", "consent"])
def test_only_the_launch_is_irreversible(cold, world, mode):
    """Workflows compensates a stage by what its definition says of it."""
    cold.boot(mode)
    stages = defined_spec(world)["stages"]
    assert [stage["name"] for stage in stages if stage.get("irreversible")] == ["talon_run"], (
        "the stages marked irreversible are just the launch"
    )


@clause("run.stage-params")
@each(
    "params",
    {
        "neither": {},
        "both": {"issue": ISSUE, "pr": 12},
        "claim-of-a-pr": {"mode": "claim", "pr": 12},
        "iterate-of-an-issue": {"mode": "iterate", "issue": ISSUE},
        "other-mode": {"mode": "batch", "issue": ISSUE},
        "issue-true": {"issue": True},
        "issue-zero": {"issue": 0},
        "issue-fraction": {"issue": 7.5},
        "flag-as-repository": {"repo": "--repo/x", "issue": ISSUE},
    },
)
def test_stage_without_one_clear_subject_fails(talon, params):
    """Another workflow gives the dispatch stage params that name no one valid subject."""
    with talon.launching_nothing():
        assert list(talon.stage(**params)) == ["error"], (
            "the stage answers with an error, not an output"
        )


@clause("run.stage-params")
@each(
    "params, command, subject",
    {
        "pr-alone": ({"pr": 12}, "iterate", 12),
        "issue-as-text": ({"issue": "7"}, "claim", 7),
        "claim-of-both": ({"mode": "claim", "issue": 7, "pr": 12}, "claim", 7),
        "iterate-of-both": ({"mode": "iterate", "issue": 7, "pr": 12}, "iterate", 12),
    },
)
def test_stage_with_one_clear_subject_launches(talon, params, command, subject):
    """The params leave the mode out, or name more than the mode needs."""
    talon.stage(**params)
    engine = talon.await_engine(0)
    assert (engine.options.command, engine.subject) == (command, subject), (
        "the engine gets the command and the issue or pull request that fit"
    )


@clause("run.stage-params")
def test_waiting_stage_gives_up_when_it_was_told_to(talon, world):
    """A stage may wait two minutes, and its job runs on."""
    answer = talon.stage(issue=ISSUE, wait=True, wait_timeout_seconds=2 * MINUTE)
    assert (list(answer), world.engine.runs[0].alive) == (["error"], True), (
        "the stage answers with an error, and the engine is alive"
    )
    assert 2 * MINUTE <= world.clock.seconds <= 3 * MINUTE, (
        "the second at which the stage returns is between two and three minutes"
    )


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
    finish_with_pull(engine, conclusion)
    resume_after_restart(run)
    assert verdict in run.end(), "the run's outcome follows the pull request's check"


@clause("run.superseded-finished", promise="v2-finished")
def test_v2_run_with_a_blocked_job_fails_as_usual(upgraded):
    """A paused run of version 2 is resumed after its job has ended blocked."""
    run = paused_v2_run(upgraded)
    run.job().engine.finish("blocked", QUESTION)
    resume_after_restart(run)
    assert "job_not_complete:blocked" in run.end(), "the run fails for its blocked job"
