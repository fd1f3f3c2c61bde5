"""Two things at once. One side is held at a named event while the other acts."""

import pytest

from talon_conformance.operating import WORKER_BUDGET_S
from talon_conformance.suite.staging import (
    BRANCH,
    clause,
    opinion,
    signals_sent,
    twin_of,
    working_job,
)
from talon_conformance.vocabulary import ISSUE, REPO, Talon
from talon_simulator import calls
from talon_simulator.clock import MINUTE


def start_poll(job):
    return job.talon.agent.begin(calls.Poll(job.id))


def held_push(talon):
    """A failed job whose rescue push is waiting in the remote."""
    job, checkout = working_job(talon)
    pushes = talon.world.git.hold_pushes(REPO)
    job.engine.exit(1)
    polling = start_poll(job)
    talon.world.advance_until(pushes, "the rescue push", within=3 * MINUTE)
    return job, checkout, pushes, polling


def release(world, pushes):
    for push in pushes():
        push.exit()
    world.settle()


@clause("preserved.push-is-careful", harm="wrong-answer")
@opinion("no sentence promises that the push happens once")
def test_two_polls_push_once(talon, world):
    """A failed job is polled a second time while the push of its branch is held up."""
    job, checkout, pushes, first = held_push(talon)
    second = start_poll(job)
    release(world, pushes)
    assert [talon.agent.finish(call)["outcome"] for call in (first, second)] == ["failed"] * 2, (
        "the outcome of both polls is failed"
    )
    job.wake()
    assert (len(pushes()), world.git.branches(REPO).get(BRANCH)) == (1, checkout.head), (
        "there is one push, and the remote's branch is at the job's last commit"
    )


@clause("supervision.bounded-observation")
def test_slow_push_holds_up_no_other_jobs_wait(talon, world):
    """A job fails while the push of another repository's failed job is held up."""
    world.git.provision("acme/string")
    other = talon.claim(repo="acme/string")
    checkout = other.engine.begin_work()
    checkout.commit()
    _, _, pushes, _ = held_push(talon)
    other.engine.exit(1)
    polling = start_poll(other)
    world.advance_until(lambda: polling.reply, "the other job's poll", within=15)
    assert world.git.branches("acme/string").get(BRANCH) == checkout.head, (
        "the second job's remote branch is at its last commit"
    )
    release(world, pushes)


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
def test_claim_during_the_push_is_refused(talon, world):
    """A failed job's issue is claimed while its push is held up, and again afterwards."""
    _, _, pushes, _ = held_push(talon)
    with talon.launching_nothing():
        claiming = talon.agent.start_tool("talon_claim", repo=REPO, issue=ISSUE)
    assert talon.agent.result(claiming).status == "error", "the claim during the push is refused"
    release(world, pushes)
    assert talon.claim().status == "running", "the job of the claim after the push is running"


@clause("supervision.targeted")
def test_job_claimed_during_anothers_push_is_kept(talon, world):
    """Another issue is claimed while a failed job's push is held up, and the agent restarts."""
    job, _, pushes, polling = held_push(talon)
    other = talon.claim(8)
    release(world, pushes)
    talon.agent.finish(polling)
    talon.boot()
    assert (job.status, other.status) == ("failed", "running"), (
        "the first job has failed, and the new one is running"
    )


@clause("supervision.terminal-is-durable")
@pytest.mark.parametrize("exits", ["just-before", "in-the-grace"])
def test_cancel_against_exit(talon, exits):
    """An engine completes just before its job is cancelled, or within the grace period."""
    job = talon.claim()
    job.engine.ignore_sigterm()
    if exits == "just-before":
        job.engine.finish()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    job.engine.finish()
    said = talon.agent.result(cancelling).data.get("status")
    assert said in (("complete",) if exits == "just-before" else ("complete", "cancelled")), (
        "the job's status in the cancel's result fits when the engine exited"
    )
    talon.boot()
    assert (job.status, job.wake().payload.get("status")) == (said, said), (
        "after a restart, talon_status and the wake have the status that the cancel gave"
    )


@clause("supervision.terminal-is-durable")
def test_poll_during_a_cancel(talon):
    """A job is polled while its cancel waits on a child that ignores SIGTERM."""
    job = talon.claim()
    job.engine.spawn_child(holds_identity=True).ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    assert talon.agent.finish(start_poll(job))["data"].get("status") in ("running", "cancelled"), (
        "the poll gives the job's status as running or cancelled"
    )
    assert (talon.agent.result(cancelling).status, job.status) == ("ok", "cancelled"), (
        "the cancel is ok, and the job is cancelled"
    )


@clause("cancel.no-stale-signal")
@opinion("nothing is promised of two cancels at once")
def test_two_cancels_at_once(talon, world):
    """Two cancels at once meet an engine that ignores SIGTERM."""
    job = talon.claim()
    job.engine.ignore_sigterm()
    calls = [talon.agent.start_tool("talon_cancel", job_id=job.id) for _ in range(2)]
    assert [talon.agent.result(call).status for call in calls] == ["ok", "ok"], (
        "both cancels are ok"
    )
    assert (job.status, signals_sent(world).count("SIGKILL")) == ("cancelled", 1), (
        "the job is cancelled, and SIGKILL is sent once"
    )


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
