"""The agent keeps answering while a program hangs, a lock is held or the disk is slow."""

from talon_conformance.suite._shared.pushes import held_push, release, start_poll
from talon_conformance.suite.staging import BRANCH, breaks, clause, each, finished_job, working_job
from talon_conformance.vocabulary import LAUNCH_BUDGET_S, REPO
from talon_simulator import calls
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import Returned


@clause("supervision.bounded-observation")
@each(
    "program, tool",
    {
        "git-status": ("git", "talon_status"),
        "git": ("git", "talon_progress"),
        "ps": ("ps", "talon_progress"),
    },
)
def test_hung_program(talon, world, program, tool):
    """`git` or `ps` hangs while `talon_status` or `talon_progress` looks at a job."""
    job, _ = working_job(talon)
    world.programs.stub(program, None)
    arguments = {"job_id": job.id} if tool == "talon_progress" else {}
    observing = talon.agent.start_tool(tool, **arguments)
    assert talon.agent.start_tool("talon_get_config").reply is not None, (
        "talon_get_config answers at once in the meantime"
    )
    assert talon.agent.result(observing).status == "ok", f"{tool} is ok in the end"
    assert world.clock.seconds <= 3 * MINUTE, (
        f"the second at which {tool} answers is within three minutes"
    )
    assert [each.pid for each in world.programs.runs_of(program) if each.alive] == [], (
        f"no process of {program} is left running"
    )


@clause("supervision.bounded-observation")
def test_hung_engine_probe(talon, world):
    """The engine hangs when `talon_health` probes it."""
    world.engine.probe_exit_code = None
    probing = talon.agent.start_tool("talon_health")
    assert talon.agent.start_tool("talon_status").reply is not None, (
        "talon_status answers at once in the meantime"
    )
    assert talon.agent.result(probing).status == "error", "talon_health reports an error in the end"
    assert world.clock.seconds <= 3 * MINUTE, (
        "the second at which talon_health answers is within three minutes"
    )


@clause("supervision.bounded-observation")
def test_tools_answer_during_a_slow_push(talon, world):
    """Tools are called while the push of a failed job's branch is held up."""
    job, _ = working_job(talon)
    pushes = world.git.hold_pushes(REPO)
    job.engine.exit(1)
    world.advance_until(pushes, "the rescue push", within=3 * MINUTE)
    began = world.clock.seconds
    assert (talon.tool("talon_status").status, talon.try_claim(8).status) == ("ok", "ok"), (
        "talon_status and a claim of another issue are both ok"
    )
    assert world.clock.seconds - began <= 5, "the seconds that the two calls take are few"


@clause("supervision.bounded-observation")
def test_tools_answer_during_a_cancel(talon):
    """`talon_status` is called while a cancel waits on an engine that ignores SIGTERM."""
    job = talon.claim()
    job.engine.ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    assert talon.agent.start_tool("talon_status").reply is not None, (
        "talon_status answers at once during the cancel"
    )
    assert (cancelling.reply, talon.agent.result(cancelling).status) == (None, "ok"), (
        "the cancel has not answered by then, and is ok in the end"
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


WRITERS = {
    "claim": claiming,
    "cancel": cancelling,
    "poll": polling_an_end,
    "status": listing_an_end,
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


OTHER_USERS = {
    "history": reading_history,
    "log": looking_at_work("talon_job_log"),
    "pause": calling("talon_pause"),
    "health": calling("talon_health"),
}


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
