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


@clause("preserved.push-is-careful")
@opinion("no sentence promises that the push happens once")
def test_two_polls_push_once(talon, world):
    job, checkout, pushes, first = held_push(talon)
    second = start_poll(job)
    release(world, pushes)
    assert [talon.agent.finish(call)["outcome"] for call in (first, second)] == ["failed"] * 2
    job.wake()
    assert (len(pushes()), world.git.branches(REPO).get(BRANCH)) == (1, checkout.head)


@clause("supervision.bounded-observation")
def test_slow_push_holds_up_no_other_jobs_wait(talon, world):
    world.git.provision("acme/string")
    other = talon.claim(repo="acme/string")
    checkout = other.engine.begin_work()
    checkout.commit()
    _, _, pushes, _ = held_push(talon)
    other.engine.exit(1)
    polling = start_poll(other)
    world.advance_until(lambda: polling.reply, "the other job's poll", within=15)
    assert world.git.branches("acme/string").get(BRANCH) == checkout.head
    release(world, pushes)


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
def test_claim_during_the_push_is_refused(talon, world):
    _, _, pushes, _ = held_push(talon)
    with talon.launching_nothing():
        claiming = talon.agent.start_tool("talon_claim", repo=REPO, issue=ISSUE)
    assert talon.agent.result(claiming).status == "error"
    release(world, pushes)
    assert talon.claim().status == "running"


@clause("supervision.targeted")
def test_job_claimed_during_anothers_push_is_kept(talon, world):
    job, _, pushes, polling = held_push(talon)
    other = talon.claim(8)
    release(world, pushes)
    talon.agent.finish(polling)
    talon.boot()
    assert (job.status, other.status) == ("failed", "running")


@clause("supervision.terminal-is-durable")
@pytest.mark.parametrize("exits", ["just-before", "in-the-grace"])
def test_cancel_against_exit(talon, exits):
    job = talon.claim()
    job.engine.ignore_sigterm()
    if exits == "just-before":
        job.engine.finish()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    job.engine.finish()
    said = talon.agent.result(cancelling).data.get("status")
    assert said in (("complete",) if exits == "just-before" else ("complete", "cancelled"))
    talon.boot()
    assert (job.status, job.wake().payload.get("status")) == (said, said)


@clause("supervision.terminal-is-durable")
def test_poll_during_a_cancel(talon):
    job = talon.claim()
    job.engine.spawn_child(holds_identity=True).ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    assert talon.agent.finish(start_poll(job))["data"].get("status") in ("running", "cancelled")
    assert (talon.agent.result(cancelling).status, job.status) == ("ok", "cancelled")


@clause("cancel.no-stale-signal")
@opinion("nothing is promised of two cancels at once")
def test_two_cancels_at_once(talon, world):
    job = talon.claim()
    job.engine.ignore_sigterm()
    calls = [talon.agent.start_tool("talon_cancel", job_id=job.id) for _ in range(2)]
    assert [talon.agent.result(call).status for call in calls] == ["ok", "ok"]
    assert (job.status, signals_sent(world).count("SIGKILL")) == ("cancelled", 1)


@clause("state.two-agents")
def test_claims_in_turn_lose_no_job(talon):
    twin = twin_of(talon)
    jobs = [agent.claim(issue) for issue, agent in enumerate([talon, twin, talon, twin], 1)]
    jobs[0].engine.finish()
    jobs[0].poll()
    assert sorted(talon.boot().jobs()) == sorted(job.id for job in jobs)


@clause("state.two-agents")
def test_one_agents_cancel_is_not_undone_by_the_other(talon):
    job = talon.claim()
    twin = twin_of(talon)
    assert twin.jobs()[job.id].get("status") != "cancelled"
    job.cancel()
    twin.claim(8)
    talon.boot()
    assert job.status == "cancelled"


@clause("state.two-agents")
def test_other_agent_sees_a_cancelled_job_end_first(talon):
    job = talon.claim()
    twin = twin_of(talon)
    job.engine.ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    job.engine.kill_group()
    twin.status()
    assert (talon.agent.result(cancelling).status, job.status) == ("ok", "cancelled")


@clause("state.two-agents")
def test_one_agents_record_of_an_end_is_not_undone_by_the_other(talon, world):
    job = talon.claim()
    twin = twin_of(talon)
    twin.status()
    job.engine.kill_group()
    job.poll()
    recorded = job.row
    world.advance(10)
    twin.claim(8)
    talon.boot()
    assert job.row.get("completed_at") == recorded.get("completed_at")


@clause("state.one-claim-per-issue")
def test_second_run_is_not_left_waiting(pipeline):
    job = pipeline.run().job()
    with pipeline.launching_nothing():
        second = pipeline.run()
    job.engine.exit(1)
    assert "failed: " in second.end(within=5 * MINUTE)


@clause("state.one-claim-per-issue")
def test_second_operator_run_is_not_left_waiting(operator, world):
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
    assert pipeline.claim().id != job.id


@clause("state.one-claim-per-issue")
def test_each_pull_request_is_a_subject_of_its_own(pipeline):
    jobs = [pipeline.run(mode="iterate", pr=number).job() for number in (12, 13)]
    assert [(job.engine.options.pr, job.status) for job in jobs] == [
        (12, "running"),
        (13, "running"),
    ]


@clause("state.one-claim-per-issue")
def test_same_number_in_another_repository_is_another_issue(talon, world):
    world.git.provision("other/kite")
    assert talon.claim().id != talon.claim(repo="other/kite").id
