"""A job's identity decides whether it lives, and whether it may be signalled."""

import contextlib

import pytest

from talon_conformance.suite.staging import (
    BRANCH,
    clause,
    each,
    hide_identity,
    opinion,
    signals_sent,
    working_job,
)
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.clock import MINUTE
from talon_simulator.events import Signalled

WHO_ACTS = each("restart", {"launcher": False, "next-agent": True})


@contextlib.contextmanager
def unreadable(talon, identities, why):
    """Nobody can tell in this block whether `identities`, from `locked_files`, are held."""
    if why == "locks-fail":
        with talon.agent.failing("locks_fail"):
            yield
        return
    aside = {path: path.rename(talon.world.root / path.name) for path in identities}
    yield
    for path, moved in aside.items():
        moved.rename(path)


def stubborn_job(talon, restart):
    job = talon.claim()
    job.engine.ignore_sigterm()
    if restart:
        talon.boot()
    return job


def cancel_losing_the_identity(job, why):
    agent = job.talon.agent
    identities = agent.locked_files()
    cancelling = agent.start_tool("talon_cancel", job_id=job.id)
    with unreadable(job.talon, identities, why):
        return agent.result(cancelling)


@clause("job.indeterminate", promise="indeterminate")
@WHO_ACTS
@pytest.mark.parametrize("why", ["missing", "locks-fail"])
def test_identity_lost_in_a_cancels_grace_ends_no_job(talon, why, restart):
    """The engine ignores SIGTERM, and its identity becomes unreadable before the escalation."""
    job = stubborn_job(talon, restart)
    result = cancel_losing_the_identity(job, why)
    assert result.status in (("error", "partial") if job.engine.alive else ("ok",)), (
        f"the cancel is ok only if the engine is gone: {result!r}"
    )
    assert job.status == ("running" if job.engine.alive else "cancelled"), (
        "the job is running while its engine lives, and else cancelled"
    )


@clause("cancel.no-stale-signal", promise="signal-authorised")
@WHO_ACTS
def test_escalation_needs_the_identity_again(talon, world, restart):
    """Locks stop working between SIGTERM and the end of the grace period."""
    job = stubborn_job(talon, restart)
    cancel_losing_the_identity(job, "locks-fail")
    assert signals_sent(world) == ["SIGTERM"], "no signal follows the SIGTERM while locks fail"
    assert (job.cancel().status, job.engine.alive) == ("ok", False), (
        "with locks working, a cancel is ok and the engine is not alive"
    )


@clause("cancel.no-stale-signal", promise="signal-authorised")
def test_launcher_needs_the_identity_too(talon, world):
    """The agent that started the job, and so knows its number, cannot read its identity."""
    job = talon.claim()
    with talon.agent.failing("locks_fail"):
        assert job.cancel().status == "error", "the cancel is refused while locks fail"
    assert (signals_sent(world), job.status) == ([], "running"), (
        "no signal is sent, and the job is running"
    )


@clause("cancel.no-stale-signal", promise="signal-authorised")
@WHO_ACTS
def test_number_is_not_used_once_the_identity_is_free(talon, world, restart):
    """SIGTERM ends every holder, and leaves a child that keeps the group's number in use."""
    job = talon.claim()
    job.engine.spawn_child(holds_identity=False).ignore_sigterm()
    if restart:
        talon.boot()
    job.cancel()
    assert not job.engine.alive, "the engine is not alive after the cancel"
    assert "SIGKILL" not in [sent.signal for sent in world.trace.of(Signalled) if sent.group], (
        "the signals sent to the process group include no SIGKILL"
    )


@clause("cancel.no-stale-signal", promise="signal-authorised")
@WHO_ACTS
def test_descendant_of_a_finished_job_gets_no_signal(talon, world, restart):
    """The job is over, unnoticed, but a descendant without the identity is still in its group."""
    job = talon.claim()
    descendant = job.engine.spawn_child(holds_identity=False)
    job.engine.finish()
    if restart:
        talon.boot()
    job.cancel()
    assert (signals_sent(world), descendant.alive) == ([], True), (
        "no signal is sent, and the descendant is alive"
    )


@clause("cancel.no-stale-signal", promise="signal-authorised")
def test_adopted_group_that_ends_within_the_grace_is_not_killed(talon, world):
    """After a restart, the engine outlasts SIGTERM and then exits by itself."""
    job = stubborn_job(talon, restart=True)
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    job.engine.exit()
    assert talon.agent.result(cancelling).status == "ok", "the cancel is ok"
    world.advance(MINUTE)
    assert signals_sent(world) == ["SIGTERM"], "the only signal sent is one SIGTERM"


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_adopted_job_is_recorded_as_cancelled(talon):
    """One agent launches, the next cancels, and a third reads the record."""
    job = talon.claim()
    talon.boot()
    job.cancel()
    talon.boot()
    assert (job.status, job.wake().payload.get("status")) == ("cancelled", "cancelled"), (
        "talon_status and the wake both give the job as cancelled"
    )


@clause("cancel.unrecorded", promise="cancel-unrecorded")
def test_no_wake_claims_an_unrecorded_cancel(talon, world):
    """The host polls while the disk that refused the cancel's record is still full."""
    job = talon.claim()
    with talon.agent.failing("writes_fail"):
        assert job.cancel().status == "partial", "the cancel on a full disk is partial"
        world.advance(3 * MINUTE)
    assert "cancelled" not in [wake.payload.get("status") for wake in job.wakes], (
        "no wake gives the job's status as cancelled"
    )


@clause("cancel.retry-records-only", promise="cancel-retry")
@WHO_ACTS
@opinion(
    "nothing promises that a cancel which was not recorded outlives a restart", only=["next-agent"]
)
def test_retry_after_only_small_files_could_be_written(talon, world, restart):
    """The disk has room for a marker or an exit record, but not for the registry."""
    job = talon.claim()
    with talon.agent.failing("writes_fail", limit=128):
        assert job.cancel().status in ("partial", "ok"), "the first cancel is partial or ok"
    mark = len(world.trace)
    if restart:
        talon.boot()
    assert job.cancel().status == "ok", "the cancel is ok once the disk has room"
    assert (job.status, signals_sent(world, mark)) == ("cancelled", []), (
        "the job is cancelled, and the retry sent no signal"
    )


@clause("job.identity-outlives-engine", promise="identity-is-a-lock")
@WHO_ACTS
def test_engine_that_outlives_its_groups_leader_keeps_the_job_running(talon, restart):
    """Only the process that leads the group is killed, and the engine works on."""
    job = talon.claim()
    job.engine.kill_wrapper()
    if restart:
        talon.boot()
    assert (job.status, job.poll()) == ("running", "pending"), (
        "the job is running, and its poll is pending"
    )
    job.engine.exit(1)
    assert job.status in ("finished_unknown", "failed"), (
        "the job has ended, not as complete, once its engine has exited"
    )


@clause("job.identity-outlives-engine", promise="holder-keeps-running")
def test_recorded_exit_is_kept_across_a_restart_beside_its_holder(talon):
    """One agent sees the holder outlive a blocked engine, and the next sees the holder end."""
    job = talon.claim()
    holder = job.engine.spawn_child(holds_identity=True)
    job.engine.finish("blocked", "Metres or feet?")
    assert job.status == "running", "the job is running while the child holds its lock"
    talon.boot()
    holder.kill()
    assert (job.status, job.disposition()) == ("complete", "blocked"), (
        "the job's status and its wake's disposition are those of the engine's exit"
    )


@clause("job.indeterminate", promise="indeterminate")
@pytest.mark.parametrize("why", ["missing", "locks-fail"])
def test_launcher_cannot_tell_whether_a_holder_is_left(talon, why):
    """The agent sees its own engine exit, while the identity that a child holds is unreadable."""
    job = talon.claim()
    job.engine.spawn_child(holds_identity=True)
    job.engine.finish()
    with unreadable(talon, talon.agent.locked_files(), why):
        assert (job.status, job.row.get("liveness")) == ("running", "indeterminate"), (
            "the job is running, and its liveness is indeterminate"
        )


@clause("job.indeterminate", promise="indeterminate")
def test_identity_that_is_no_file(talon):
    """A directory stands where the identity of a running job was."""
    job = talon.claim()
    talon.agent.crash()
    identities = talon.agent.locked_files()
    hide_identity(talon)
    identities[0].mkdir()
    talon.boot()
    assert (job.status, job.row.get("liveness")) == ("running", "indeterminate"), (
        "the job is running, and its liveness is indeterminate"
    )


@clause("job.indeterminate", promise="indeterminate")
def test_job_that_never_had_an_identity_is_not_taken_for_finished(talon, world):
    """Locks fail during a launch, and the agent restarts beside any engine that did start."""
    with talon.agent.failing("locks_fail"):
        talon.try_claim()
    world.advance(15)
    listed = talon.boot().jobs().values()
    unsure = [row for row in listed if row.get("liveness") == "indeterminate"]
    assert len(unsure) == len(world.engine.runs), (
        f"as many jobs are indeterminate as engines started: {list(listed)}"
    )


@clause("job.indeterminate", promise="indeterminate")
def test_nothing_follows_from_an_end_that_is_not_established(talon, world):
    """The engine has failed with unpushed work, but its identity is missing."""
    job, _ = working_job(talon)
    talon.agent.crash()
    restore = hide_identity(talon)
    job.engine.exit(1)
    talon.boot()
    world.advance(3 * MINUTE)
    assert (job.wakes, talon.finished(), list(world.git.branches(REPO))) == ([], {}, ["main"]), (
        "there is no wake, no finished run, and no branch on the remote but main"
    )
    restore()
    job.wake()
    assert BRANCH in world.git.branches(REPO), (
        f"the job's branch is on the remote once its end is known: {text_of(job.row)!r}"
    )


@clause("supervision.cancel-result")
@each(
    "before, cancelled, status",
    {
        "running": (lambda job: None, True, "cancelled"),
        "cancelled": (lambda job: job.cancel(), True, "cancelled"),
        "complete": (lambda job: job.engine.finish(), False, "complete"),
        "failed": (lambda job: job.engine.exit(1), False, "failed"),
    },
)
def test_result_says_what_became_of_the_job(talon, before, cancelled, status):
    """A job is cancelled while it runs, a second time, or after it has ended by itself."""
    job = talon.claim()
    before(job)
    result = job.cancel()
    said = [result.data.get(key) for key in ("job_id", "cancelled", "status")]
    assert (result.status, said, job.status) == ("ok", [job.id, cancelled, status], status), (
        "the cancel is ok, its job_id, cancelled and status fit, and talon_status agrees"
    )
