"""Two agents, or two launches, want the same state, issue or checkout."""

import pytest

from talon_conformance.operating import WORKER_BUDGET_S
from talon_conformance.suite._shared.refusals import refusal_until
from talon_conformance.suite._shared.sweeps import MAX_POINTS
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    assert_launches,
    clause,
    each,
    refusal_of,
    twin_of,
    working_job,
)
from talon_conformance.vocabulary import LAUNCH_BUDGET_S, REPO, Talon, text_of
from talon_simulator.clock import HOUR, MINUTE


@clause("state.two-agents")
def test_claims_in_turn_lose_no_job(talon):
    """Two agent processes on one state directory make four claims in turn."""
    twin = twin_of(talon)
    jobs = [agent.claim(issue) for issue, agent in enumerate([talon, twin, talon, twin], 1)]
    jobs[0].engine.finish()
    jobs[0].poll()
    assert sorted(talon.boot().jobs()) == sorted(job.id for job in jobs), (
        "the ids listed after a restart are those of all four jobs"
    )


@clause("state.two-agents")
def test_one_agents_cancel_is_not_undone_by_the_other(talon):
    """Of two agent processes on one state directory, one cancels a job and the other claims."""
    job = talon.claim()
    twin = twin_of(talon)
    assert twin.jobs()[job.id].get("status") != "cancelled", (
        "the second agent does not list the job as cancelled before the cancel"
    )
    job.cancel()
    twin.claim(8)
    talon.boot()
    assert job.status == "cancelled", "the job is still cancelled after the second agent's claim"


@clause("state.two-agents")
def test_other_agent_sees_a_cancelled_job_end_first(talon):
    """A second agent on the same state sees a job end during the first agent's cancel of it."""
    job = talon.claim()
    twin = twin_of(talon)
    job.engine.ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    job.engine.kill_group()
    twin.status()
    assert (talon.agent.result(cancelling).status, job.status) == ("ok", "cancelled"), (
        "the cancel is ok, and the job is cancelled"
    )


@clause("state.two-agents")
def test_one_agents_record_of_an_end_is_not_undone_by_the_other(talon, world):
    """Of two agent processes on one state directory, one records a job's end. The other, which
    last saw that job running, then claims. After a restart the record is read again."""
    job = talon.claim()
    twin = twin_of(talon)
    twin.status()
    job.engine.kill_group()
    job.poll()
    recorded = job.row
    world.advance(10)
    twin.claim(8)
    talon.boot()
    assert job.row.get("completed_at") == recorded.get("completed_at"), (
        "the job's completed_at is still the one first recorded"
    )


@clause("state.two-agents")
@pytest.mark.parametrize("rival", ["claim", "same-issue", "cancel"])
def test_other_agent_acts_at_each_point_of_a_claim(talon, world, rival):
    """A claim stalls at each of its steps in turn, while a second agent on the same state acts."""
    twin = twin_of(talon)
    for point in range(1, MAX_POINTS):
        victim, before = talon.claim(1000 + point), len(world.engine.runs)
        theirs = {
            "claim": ("talon_claim", {"repo": REPO, "issue": 2000 + point}),
            "same-issue": ("talon_claim", {"repo": REPO, "issue": point}),
            "cancel": ("talon_cancel", {"job_id": victim.id}),
        }[rival]
        twin.boot()
        with talon.agent.armed("stall", at=point) as fired:
            calls = [talon.agent.start_tool("talon_claim", repo=REPO, issue=point)]
            calls.append(twin.agent.start_tool(theirs[0], **theirs[1]))
            world.advance(LAUNCH_BUDGET_S)
        acknowledged = {talon.agent.result(call).data.get("job_id") for call in calls} - {None}
        assert acknowledged <= talon.boot().jobs().keys(), (
            f"every job id that was given out at point {point} is listed after a restart"
        )
        assert (point, len(world.engine.runs) - before) == (point, 2 if rival == "claim" else 1), (
            f"at point {point}, one engine starts for each issue that is claimed"
        )
        assert (point, victim.status) == (point, "cancelled" if rival == "cancel" else "running"), (
            f"at point {point}, an earlier job is running unless the other agent cancelled it"
        )
        for engine in world.engine.runs[before - 1 :]:
            engine.exit()
        if not fired():
            assert point > 1, "a claim takes at least one step that stores something"
            return


@clause("state.one-claim-per-issue", harm="silent-stop")
def test_second_run_is_not_left_waiting(pipeline):
    """A second pipeline run starts on an issue whose job is running, and that job fails."""
    job = pipeline.run().job()
    with pipeline.launching_nothing():
        second = pipeline.run()
    job.engine.exit(1)
    assert "failed: " in second.end(within=5 * MINUTE), "the second run fails within five minutes"


@clause("state.one-claim-per-issue", harm="silent-stop")
def test_second_operator_run_is_not_left_waiting(operator, world):
    """An operator launches an issue a second time while its first run is running."""
    first = operator.launch()
    with Talon(world).launching_nothing():
        second = operator.accept()
    first.engine().finish()
    world.advance(WORKER_BUDGET_S)
    for engine in world.engine.runs[1:]:  # it may have waited for its turn
        engine.finish()
    first.reach("succeeded")
    second.reach("succeeded", "failed")


@clause("state.one-claim-per-issue")
@pytest.mark.parametrize(
    "second", ["same", "other-flags", "resume", "other-letter-case", "next-agent", "pipeline"]
)
def test_second_claim_starts_nothing(pipeline, world, second):
    """An issue whose job is running is claimed again, in one of several ways."""
    other_case = world.git.workspace_path(REPO.upper())
    other_case.symlink_to(world.git.workspace_path(REPO))
    job = pipeline.claim()
    with pipeline.launching_nothing():
        {
            "same": pipeline.try_claim,
            "other-flags": lambda: pipeline.try_claim(max_turns=9),
            "resume": lambda: pipeline.try_claim(resume=True),
            "other-letter-case": lambda: pipeline.try_claim(repo=REPO.upper()),
            "next-agent": lambda: pipeline.boot().try_claim(),
            "pipeline": pipeline.try_run,
        }[second]()
    job.engine.finish()
    assert pipeline.claim().id != job.id, "a claim after the first job has ended gets a new id"


@clause("state.one-claim-per-issue", harm="wrong-answer")
def test_each_pull_request_is_a_subject_of_its_own(pipeline):
    """Two runs iterate on two pull requests of one repository."""
    jobs = [pipeline.run(mode="iterate", pr=number).job() for number in (12, 13)]
    assert [(job.engine.options.pr, job.status) for job in jobs] == [
        (12, "running"),
        (13, "running"),
    ], "each job's engine has its own pull request, and each job is running"


@clause("state.one-claim-per-issue", harm="wrong-answer")
def test_same_number_in_another_repository_is_another_issue(talon, world):
    """The same issue number is claimed in two repositories."""
    world.git.provision("other/kite")
    assert talon.claim().id != talon.claim(repo="other/kite").id, (
        "the two claims get different job ids"
    )


@clause("state.one-engine-per-checkout")
@pytest.mark.parametrize("pushed", [True, False], ids=["pushed", "unpushed"])
def test_console_launches_what_an_agent_works_on(talon, operator, world, pushed):
    """A claim from chat is running, and the console launches the same issue."""
    job, checkout = working_job(talon)
    if pushed:
        checkout.push()
    run = operator.accept()
    world.advance(WORKER_BUDGET_S)
    assert len(world.engine.runs) == 1, "no second engine starts"
    assert "remove" not in text_of(run.detail), "nobody is told to remove the live checkout"
    assert job.status == "running", "the first job is running"


@clause("state.one-engine-per-checkout")
@pytest.mark.parametrize("resume", [False, True], ids=["fresh", "resume"])
def test_agent_claims_what_the_console_works_on(talon, operator, world, resume):
    """The console's engine is running. An agent claims its issue, and again after its end."""
    engine = operator.launch().engine()
    with talon.launching_nothing():
        talon.try_claim(resume=resume)
    engine.finish()
    assert talon.claim(resume=resume).status == "running", "the later claim's job is running"


@clause("state.one-engine-per-checkout")
@each("path", {"claim": "claim", "batch": "batch", "iterate": "pipeline-iterate"})
def test_two_agents_with_their_own_state(talon, world, path):
    """Two agents share only their workspaces, and launch the same work; the first has crashed."""
    other = Talon(world, world.add_agent("Other")).boot()
    assert_launches(talon, LAUNCH_PATHS[path])
    talon.agent.crash()
    world.advance(HOUR, stride=HOUR)
    refusal_of(other, LAUNCH_PATHS[path])


@clause("state.one-engine-per-checkout")
def test_two_repositories_of_one_name(talon, world):
    """Issue 7 of two owners' `kite` is claimed. The engine would use one directory for both."""
    world.git.provision("globex/kite")
    talon.claim().engine.begin_work()
    talon.try_claim(repo="globex/kite")
    world.advance(15)
    bases = [run.options.worktree_base for run in world.engine.runs]
    assert len(bases) == len(set(bases)), "no two engines have the same base for their worktrees"


@clause("state.one-engine-per-checkout")
@pytest.mark.parametrize("path", ["claim", "batch", "pipeline-iterate"])
def test_other_agents_job_is_the_cause_of_the_refusal(talon, world, path):
    """Two agents launch the same work, and the second tries again once the first job has ended."""
    other = Talon(world, world.add_agent("Other")).boot()
    assert_launches(talon, LAUNCH_PATHS[path])
    refusal = refusal_until(other, LAUNCH_PATHS[path], world.engine.runs[0].finish)
    assert "remove" not in refusal, "nobody is told to remove the live checkout"
