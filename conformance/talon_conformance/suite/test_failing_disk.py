"""A disk whose `fsync` fails, a disk that is slow, and locks that another process holds."""

import itertools

from talon_conformance.suite.staging import breaks, clause, each, finished_job, working_job
from talon_conformance.vocabulary import LAUNCH_BUDGET_S, LIVE, REPO, Job
from talon_simulator import calls
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.errors import TargetFault
from talon_simulator.events import Returned

SYNC_FAULTS = each("fault", {"once": "sync_fails", "from-then-on": "syncs_fail"})
MOST_SYNCS = 100


def each_sync(talon, fault):
    """Yields each point with a way to make a call whose `fsync` fails there, until none is left."""
    for point in itertools.count(1):
        fired_here = []

        def attempt(call, point=point, fired_here=fired_here):
            with talon.agent.armed(fault, at=point) as fired:
                answer = call()
                talon.world.advance(LAUNCH_BUDGET_S)
            fired_here.append(fired())
            return answer

        yield point, attempt
        if not fired_here[0]:
            return
        if point == MOST_SYNCS:
            raise TargetFault(f"an operation with under {MOST_SYNCS} syncs", "it went on")


@clause("supervision.failed-sync")
@SYNC_FAULTS
def test_claim_leaves_no_job_or_a_real_one(talon, world, fault):
    """Each `fsync` of a claim fails in turn."""
    for point, attempt in each_sync(talon, fault):
        before = len(world.engine.runs)
        result = attempt(lambda: talon.try_claim(point))  # noqa: B023
        started = world.engine.runs[before:]
        live = [job_id for job_id, row in talon.jobs().items() if row.get("status") in LIVE]
        assert (point, len(live)) == (point, len(started)), (
            f"after fsync {point} failed, as many jobs are live as engines started"
        )
        assert (point, result.status == "ok") == (point, bool(started)), (
            f"after fsync {point} failed, the claim is ok exactly if an engine started"
        )
        for job_id, engine in zip(live, started, strict=True):
            assert (Job(talon, job_id, engine).cancel().status, engine.alive) == ("ok", False), (
                f"the job that started although fsync {point} failed can be cancelled"
            )


@clause("supervision.failed-sync")
@SYNC_FAULTS
def test_end_of_a_job_is_told_once(talon, fault):
    """Each `fsync` of the poll that sees a job end fails in turn, and the agent then restarts."""
    for point, attempt in each_sync(talon, fault):
        job = talon.claim(point)
        job.engine.finish()
        attempt(job.poll)
        talon.boot()
        assert (point, job.disposition(), len(job.wakes)) == (point, "completed", 1), (
            f"after fsync {point} failed, the job has one wake, which says completed"
        )


@clause("supervision.failed-sync")
@SYNC_FAULTS
def test_cancel_can_be_completed(talon, fault):
    """Each `fsync` of a cancel fails in turn, and the cancel is then repeated."""
    for point, attempt in each_sync(talon, fault):
        job = talon.claim(point)
        attempt(job.cancel)
        assert (point, job.cancel().status, job.status, job.engine.alive) == (
            point,
            "ok",
            "cancelled",
            False,
        ), f"after fsync {point} failed, a second cancel is ok, and the job is cancelled and dead"


@clause("supervision.failed-sync")
@SYNC_FAULTS
def test_pause_says_what_it_did(talon, fault):
    """Each `fsync` of `talon_pause` fails in turn."""
    for point, attempt in each_sync(talon, fault):
        result = attempt(lambda: talon.tool("talon_pause"))
        is_paused = talon.try_claim(point).status != "ok"
        assert (point, result.status != "error") == (point, is_paused), (
            f"after fsync {point} failed, dispatch is paused unless talon_pause gave an error"
        )
        talon.tool("talon_resume")


@clause("supervision.failed-sync")
@SYNC_FAULTS
def test_change_of_preference_says_what_it_did(talon, world, fault):
    """Each `fsync` of `talon_set_config` fails in turn."""
    for point, attempt in each_sync(talon, fault):
        result = attempt(lambda: talon.tool("talon_set_config", max_turns=point))  # noqa: B023
        stored = world.settings.read()["talon"].get("preference", {}).get("max_turns")
        assert (point, result.status != "error") == (point, stored == point), (
            f"after fsync {point} failed, the file has the value unless the tool gave an error"
        )


def claiming(talon):
    return lambda: talon.agent.start_tool("talon_claim", repo=REPO, issue=8)


def cancelling(talon):
    job = talon.claim()
    return lambda: talon.agent.start_tool("talon_cancel", job_id=job.id)


def ended_job(talon):
    job = talon.claim()
    job.engine.finish()
    return job


def polling_an_end(talon):
    job = ended_job(talon)
    return lambda: talon.agent.begin(calls.Poll(job.id))


def listing_an_end(talon):
    ended_job(talon)
    return lambda: talon.agent.start_tool("talon_status")


def reading_history(talon):
    ended_job(talon)
    return lambda: talon.agent.begin(calls.FinishedRuns())


def looking_at_work(tool):
    def prepare(talon):
        job, _ = working_job(talon)
        return lambda: talon.agent.start_tool(tool, job_id=job.id)

    return prepare


def calling(tool):
    return lambda talon: lambda: talon.agent.start_tool(tool)


WRITERS = {
    "claim": claiming,
    "cancel": cancelling,
    "poll": polling_an_end,
    "status": listing_an_end,
}
OTHER_USERS = {
    "history": reading_history,
    "log": looking_at_work("talon_job_log"),
    "pause": calling("talon_pause"),
    "health": calling("talon_health"),
}


def loop_is_free(talon):
    """Whether the host answers at this instant a call that needs nothing of the feature."""
    return talon.agent.begin(calls.Release()).reply is not None


@clause("supervision.loop-goes-on")
@each("prepare", WRITERS)
def test_another_process_holds_the_locks(talon, world, prepare):
    """For three seconds another process has a lock on each state file but a new job's own."""
    finished_job(talon, 1)
    earlier = talon.agent.state_files()
    start = prepare(talon)
    of_the_job = [str(path) for path in talon.agent.state_files() if path not in earlier]
    with talon.agent.locks_held(sparing=of_the_job):
        call = start()
        for second in range(3):
            assert loop_is_free(talon), f"the agent answers another call {second} s into the wait"
            world.advance(1)
    answer = talon.agent.finish(call)
    assert answer.get("status", answer.get("outcome")) in ("ok", "done"), (
        f"the call succeeds once the locks are free: {answer}"
    )


@clause("supervision.loop-goes-on")
def test_lock_that_is_never_freed(talon, world):
    """Another process keeps its locks through a claim, and lets go only after the answer."""
    finished_job(talon, 1)
    with talon.agent.locks_held():
        call = claiming(talon)()
        world.advance(10 * MINUTE, until=lambda: call.reply)
        assert call.reply is not None, "the claim has answered within ten minutes"
    world.advance(LAUNCH_BUDGET_S)
    assert len(world.engine.runs) - 1 == (talon.agent.result(call).status == "ok"), (
        "an engine starts only if the claim was ok"
    )


@clause("supervision.loop-goes-on")
@breaks("pause-holds")  # an engine may start a moment after its claim has answered
def test_pause_overtakes_a_claim_that_waits_for_a_lock(talon, world):
    """Dispatch is paused while a claim waits for a lock, which is then freed."""
    finished_job(talon, 1)
    with talon.agent.locks_held():
        claim = claiming(talon)()
        pause = talon.agent.start_tool("talon_pause")
        world.advance(3)
    assert talon.agent.result(pause).status == "ok", "talon_pause is ok"
    is_launched = talon.agent.result(claim).status == "ok"
    last = world.trace.of(Returned)[-1].method
    assert not (is_launched and last == "talon_claim"), (
        "the claim is refused, or else answers before the pause is acknowledged"
    )


@clause("supervision.loop-goes-on")
@each("prepare", WRITERS | OTHER_USERS)
def test_disk_is_slow(talon, world, prepare):
    """Each use of the disk takes a second, and the agent is asked something else in each."""
    start = prepare(talon)
    with talon.agent.failing("slow_disk"):
        call, began = start(), world.clock.seconds
        while call.reply is None and world.clock.seconds < began + HOUR:
            assert loop_is_free(talon), "the agent answers another call while the disk is busy"
            world.advance(1)
    assert call.reply is not None, "the call has answered within an hour"
