"""What Sovereign and Workflows enforce, and who else calls the feature."""

import pytest

from talon_conformance.suite.staging import clause
from talon_conformance.vocabulary import ISSUE, REPO, Job, need
from talon_simulator import calls
from talon_simulator.agent import Result
from talon_simulator.clock import MINUTE
from talon_simulator.events import Audited, Logged, Requested

OPTIONS = (
    *("max_iterations", "max_turns", "backend", "model", "auth_lane"),
    *("skip_clarification", "self_review"),
)


@clause("host.rate-limits")
def test_five_runs_at_once(pipeline, world):
    """Five runs start one after the other, and their jobs end together."""
    jobs = [pipeline.run(issue=issue).job() for issue in range(1, 6)]
    for job in jobs:
        job.engine.finish("blocked", "Metres or feet?")
    world.advance(5 * MINUTE)
    assert [len(job.wakes) for job in jobs] == [1] * 5, "each job wakes the agent"


@clause("host.retried-wake")
def test_first_delivery_fails(job, talon, world):
    """The model cannot be reached for the first delivery of a wake."""
    talon.agent.ask(calls.FailWakes(times=1))
    job.engine.finish()
    world.advance_until(lambda: job.wakes, "the second delivery", within=10 * MINUTE)
    assert job.wakes[0].payload.get("delivery_retry") is True, "the wake says that it is a retry"


@clause("host.stage-limits")
def test_long_question(pipeline):
    """The engine asks a question of 20,000 characters."""
    run = pipeline.run()
    run.job().engine.finish("blocked", "Which of these? " * 1250)
    assert "job_not_complete" in run.end(), "the run fails because its job did not complete"


@clause("host.stage-limits")
def test_slow_ci(pipeline, world):
    """A check passes after 20 minutes."""
    run, pull = pipeline.run_to_pull()
    check = pull.head.check("test", "in_progress")
    world.advance(20 * MINUTE, stride=MINUTE)
    check.conclude("success")
    assert run.end() == "completed", "the run completes"


@clause("host.run-controls")
def test_run_is_cancelled_while_its_job_works(pipeline, world):
    """The run is cancelled, and its job then completes."""
    job = (run := pipeline.run()).job()
    run.reach("await_talon_job")
    world.advance(5)
    pipeline.tool("workflow_cancel", run_id=run.id)
    assert job.engine.alive, "the engine works on"
    job.engine.finish()
    world.advance(5 * MINUTE)
    assert (job.status, len(job.wakes)) == ("complete", 1), "the job completes, and wakes once"


@clause("host.run-controls")
def test_run_is_cancelled_while_it_awaits_ci(cold, world):
    """The run is cancelled while a check is in progress."""
    cold.agent.setup.needs_sovereign = "0.54.3"  # the Workflows of 0.53.20 lets the stage run on
    pipeline = cold.boot("autonomous")
    run, pull = pipeline.run_to_pull()
    pull.head.check("test", "in_progress")
    run.reach("verify_ci")
    pipeline.tool("workflow_cancel", run_id=run.id)
    world.advance(MINUTE)
    mark = len(world.trace)
    world.advance(3 * MINUTE)
    assert len(world.trace.of(Requested, since=mark)) == 0, "GitHub is asked no more"


@clause("host.run-controls")
def test_failed_run_is_retried(pipeline):
    """A run fails on red CI, and the agent asks Workflows to retry that stage."""
    run, pull = pipeline.run_to_pull()
    pull.head.check("test", "failure")
    assert run.end().startswith("failed"), "the run fails"
    with pipeline.launching_nothing(2 * MINUTE):
        pipeline.tool("workflow_remediate", run_id=run.id, stage="verify_ci", action="retry")


@clause("host.start-order")
def test_workflows_is_listed_later(cold_operator, world):
    """The host's list of features has Talon before Workflows."""
    world.console.setup.is_listed_first = True
    cold_operator.boot().launch()
    assert [it.text for it in world.trace.of(Logged, level="ERROR")] == [], "no error is logged"


@clause("host.other-callers")
def test_another_feature_claims_and_waits(talon):
    """Another feature claims an issue with None for each option, and follows the job."""

    def call(method, **arguments):
        return Result.of(talon.agent.ask(calls.Service(method, arguments)))

    def status():
        rows = need(call("talon_status").data, "jobs", "the result of talon_status", list)
        return [row.get("status") for row in rows if row.get("id") == job.id]

    claimed = call("talon_claim", repo=REPO, issue=ISSUE, worktree=True, **dict.fromkeys(OPTIONS))
    assert (claimed.status, claimed.error) == ("ok", ""), "the claim succeeds"
    job = Job(talon, need(claimed.data, "job_id", "the claim's result"), talon.await_engine(0))
    assert status() in (["running"], ["dispatched"]), "the job is listed as running"
    job.engine.finish()
    assert status() == ["complete"], "the job is listed as complete"


@clause("host.audit-rows")
@pytest.mark.parametrize("tool", ["talon_github_write", "talon_file_and_claim"])
def test_success_and_failure(cold, world, repo, tool):
    """The tool succeeds once, and is then refused by GitHub."""
    cold.agent.environment["GITHUB_SELF_REPO"] = REPO
    issue = repo.open_issue("Mend")
    arguments = (
        {"operation": "comment", "issue": issue.number} if "write" in tool else {"title": "Patch"}
    )
    cold.boot().tool(tool, repo=REPO, body="It sags.", **arguments)
    if "write" in tool:
        cold.tool(tool, repo=REPO, body="It sags.", **arguments | {"issue": 999})
    else:
        cold.tool(tool, repo="acme/none", body="It sags.", **arguments)
    rows = [it.row["decision"] for it in world.trace.of(Audited) if tool in it.tool]
    assert (len(rows), len(set(rows))) == (2, 2), "there are two rows, with different decisions"
