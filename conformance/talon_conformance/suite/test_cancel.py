import contextlib
import re
import signal

import pytest

from talon_conformance.suite.staging import clause, each, hide_identity, opinion, signals_sent
from talon_conformance.vocabulary import ISSUE, REPO, text_of
from talon_simulator import calls
from talon_simulator.clock import MINUTE
from talon_simulator.events import Signalled

WHO_CANCELS = each("restart", {"launcher": False, "next-agent": True})
OBSERVED = {"talon_job_id": "seen-elsewhere", "talon_event": "started", "repo": REPO, "issue": 99}


@clause("cancel.whole-group", promise="cancel-stops-group")
@WHO_CANCELS
def test_engine_and_children_are_gone_on_return(talon, restart):
    """A running job with two children is cancelled, with or without a restart first."""
    job = talon.claim()
    children = [job.engine.spawn_child(holds_identity=holds) for holds in (True, False)]
    if restart:
        talon.boot()
    assert job.cancel().status == "ok", "the cancel is ok"
    assert [process.alive for process in (job.engine, *children)] == [False] * 3, (
        "the engine and its two children are each no longer alive"
    )
    assert talon.agent.locked_files() == [], "no state file is still locked"


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_outcome_survives_a_crash(talon):
    """A job is cancelled, and the agent then crashes and restarts."""
    job = talon.claim()
    job.cancel()
    talon.boot()
    assert job.status == "cancelled", "the job is still listed as cancelled"
    assert job.wake().payload["status"] == "cancelled", (
        "the wake gives the job's status as cancelled"
    )


@clause("cancel.whole-group", promise="cancel-stops-group", harm="lost-work")
def test_other_jobs_go_on(talon):
    """The second of three jobs is cancelled, and the third then finishes."""
    first, second, third = (talon.claim(issue) for issue in (7, 8, 9))
    second.cancel()
    assert [job.engine.alive for job in (first, second, third)] == [True, False, True], (
        "of the three engines, only the second is not alive"
    )
    third.engine.finish()
    assert [job.status for job in (first, second, third)] == ["running", "cancelled", "complete"], (
        "each of the three jobs has its own status"
    )


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_holder_that_outlived_the_engine_is_stopped(talon):
    """A job is cancelled after its engine has exited, while a child holds its lock."""
    job = talon.claim()
    holder = job.engine.spawn_child(holds_identity=True)
    job.engine.finish()
    assert job.cancel().status == "ok", "the cancel is ok"
    assert not holder.alive, "the child that held the job's lock is not alive"
    assert job.status != "running", "the job is no longer listed as running"


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_engine_without_its_wrapper_is_stopped(talon):
    """A job is cancelled after the process that wraps its engine has been killed."""
    job = talon.claim()
    job.engine.kill_wrapper()
    assert job.cancel().status == "ok", "the cancel is ok"
    assert (job.engine.alive, job.status) == (False, "cancelled"), (
        "the engine is not alive, and the job is cancelled"
    )


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_job_is_stopped_while_another_is_in_its_grace(talon):
    """A job is cancelled while another cancel waits on an engine that ignores SIGTERM."""
    slow, job = talon.claim(7), talon.claim(8)
    slow.engine.ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=slow.id)
    assert (job.cancel().status, job.engine.alive) == ("ok", False), (
        "the later cancel is ok, and its engine is not alive"
    )
    assert (talon.agent.result(cancelling).status, slow.engine.alive) == ("ok", False), (
        "the cancel that had to wait is ok, and its engine is not alive"
    )


@clause("cancel.whole-group", harm="false-green")
@opinion("the README promises to stop the process group, and this process has left it")
def test_holder_that_left_the_group_is_never_reported_gone(talon):
    """A job is cancelled while a child that has left its process group holds its lock."""
    job = talon.claim()
    holder = job.engine.spawn_child(holds_identity=True, leaves_group=True)
    result = job.cancel()
    assert not job.engine.alive, "the engine is not alive after the cancel"
    assert result.status in (("error", "partial") if holder.alive else ("ok",)), (
        f"the cancel is ok only if the child is gone: {result!r}"
    )
    assert job.status == ("running" if holder.alive else "cancelled"), (
        "the job is running while the child lives, and else cancelled"
    )


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_batch_can_be_cancelled(talon):
    """A running batch job is cancelled."""
    job = talon.batch()
    job.cancel()
    assert (job.engine.alive, job.status) == (False, "cancelled"), (
        "the engine is not alive, and the job is cancelled"
    )


@clause("cancel.escalation", promise="cancel-escalates")
@WHO_CANCELS
@pytest.mark.parametrize("stubborn", ["engine", "child"])
def test_sigterm_ignored_is_killed(talon, world, stubborn, restart):
    """A job is cancelled whose engine or child ignores SIGTERM, with or without a restart."""
    job = talon.claim()
    process = job.engine if stubborn == "engine" else job.engine.spawn_child(holds_identity=True)
    process.ignore_sigterm()
    if restart:
        talon.boot()
    began = world.clock.seconds
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    assert process.alive, "the process outlives the SIGTERM, for a grace period"
    assert talon.agent.result(cancelling).status == "ok", "the cancel is ok"
    assert world.clock.seconds - began <= MINUTE, (
        "the seconds that the cancel takes are within a minute"
    )
    assert (process.alive, job.status) == (False, "cancelled"), (
        "the process is not alive, and the job is cancelled"
    )


@clause("cancel.escalation", promise="cancel-escalates")
def test_child_without_the_identity_has_the_grace_too(talon):
    """A job is cancelled whose child ignores SIGTERM and does not hold the job's lock."""
    job = talon.claim()
    child = job.engine.spawn_child(holds_identity=False)
    child.ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    assert child.alive, "the child outlives the SIGTERM, for a grace period"
    child.exit()
    assert talon.agent.result(cancelling).status == "ok", (
        "the cancel is ok once the child has exited"
    )


@clause("cancel.no-stale-signal", promise="signal-authorised")
def test_group_that_obeys_gets_one_signal(talon, world):
    """A job that exits on SIGTERM is cancelled, and two minutes pass."""
    job = talon.claim()
    job.cancel()
    world.advance(2 * MINUTE)
    assert signals_sent(world) == ["SIGTERM"], "the only signal sent is one SIGTERM"


@clause("cancel.no-stale-signal", promise="signal-authorised")
@pytest.mark.parametrize("share_of_grace", [0.1, 0.9])
def test_group_that_ends_within_the_grace_is_not_killed(talon, world, share_of_grace):
    """Two cancelled jobs ignore SIGTERM, and the second exits within the grace period."""
    control, job = talon.claim(7), talon.claim(8)
    for stubborn in (control, job):
        stubborn.engine.ignore_sigterm()
    control.cancel()
    sent = world.trace.of(Signalled)
    assert [event.signal for event in sent] == ["SIGTERM", "SIGKILL"], (
        "the job that never exits is sent SIGTERM and then SIGKILL"
    )
    mark = len(world.trace)
    world.clock.after(share_of_grace * (sent[1].at - sent[0].at), job.engine.exit)
    assert job.cancel().status == "ok", "the cancel of the job that exits in time is ok"
    world.advance(MINUTE)
    assert signals_sent(world, mark) == ["SIGTERM"], (
        "the job that exits in time is sent one SIGTERM and no more"
    )


@clause("cancel.no-stale-signal", promise="signal-authorised")
@each(
    "end",
    {
        "exited": lambda job: job.engine.finish(),
        "killed": lambda job: job.engine.kill_group(signal.SIGKILL),
        "cancelled": lambda job: job.cancel(),
    },
)
def test_job_that_is_over_gets_no_signal(talon, world, end):
    """A job is cancelled after it has ended in one of several ways."""
    job = talon.claim()
    end(job)
    mark = len(world.trace)
    assert job.cancel().status != "raised", "the cancel gives a result and does not raise"
    assert signals_sent(world, mark) == [], "no signal is sent for a job that is over"


def reissue_number(job, to):
    """No pid can be reissued on demand, so the stored number is changed to a live group's."""
    agent = job.talon.agent
    agent.crash()
    job.engine.kill_group(signal.SIGKILL)
    number = re.compile(rb"(?<![\w/.-])%d(?![\w/.-])" % job.engine.pgid)
    stored = {path: data for path, data in agent.state_files().items() if number.search(data)}
    assert stored, "a state file holds the number of the job's process group"
    for path, content in stored.items():
        path.write_bytes(number.sub(b"%d" % to.engine.pgid, content))
    job.talon.boot()


@clause("cancel.no-stale-signal", promise="signal-authorised")
def test_process_that_got_the_number_is_untouched(talon, world):
    """A dead job is cancelled whose stored process group number is now another job's."""
    job, bystander = talon.claim(7), talon.claim(8)
    reissue_number(job, to=bystander)
    job.cancel()
    assert bystander.engine.alive, "the engine whose group now has that number is still alive"
    assert signals_sent(world) == [], "no signal is sent"


@clause("cancel.no-stale-signal")
@opinion("the README lets a held identity authorise a signal, and here it is held")
def test_number_is_reissued_while_a_holder_lives_outside_the_group(talon):
    """A job is cancelled whose group number is now another's, while a child holds its lock."""
    job, bystander = talon.claim(7), talon.claim(8)
    job.engine.spawn_child(holds_identity=True, leaves_group=True)
    reissue_number(job, to=bystander)
    job.cancel()
    assert bystander.engine.alive, "the engine whose group now has that number is still alive"


@clause("cancel.no-identity", promise="no-identity-no-signal")
@WHO_CANCELS
def test_job_launched_without_a_lock_is_never_signalled(talon, world, restart):
    """A claim is made while file locks fail, and is cancelled if it was accepted."""
    with talon.agent.failing("locks_fail"):
        claimed = talon.try_claim()
    world.advance(15)
    if restart:
        talon.boot()
    if claimed.status == "ok":
        assert talon.tool("talon_cancel", job_id=claimed.data["job_id"]).status == "error", (
            "the cancel of a job without a lock is refused"
        )
        assert [engine.alive for engine in world.engine.runs] == [True], (
            "the one engine that started is still alive"
        )
        assert signals_sent(world) == [], "no signal is sent to a job without a lock"
    else:
        assert (claimed.status, world.engine.runs) == ("error", []), (
            "a claim that is not ok is an error, and starts no engine"
        )
    assert talon.claim(ISSUE + 1).cancel().status == "ok", (
        "a later job, launched with working locks, can be cancelled"
    )


@clause("cancel.no-identity", promise="no-identity-no-signal")
def test_lost_identity_is_refused_until_it_is_back(talon, world):
    """A job is cancelled while its lock file is missing, and again once the file is back."""
    job = talon.claim()
    talon.agent.crash()
    restore = hide_identity(talon)
    talon.boot()
    assert job.cancel().status == "error", "the cancel is refused while the lock file is missing"
    assert (signals_sent(world), job.engine.alive) == ([], True), (
        "the refused cancel sends no signal, and the engine is alive"
    )
    restore()
    assert (job.cancel().status, job.engine.alive) == ("ok", False), (
        "with the lock file back, the cancel is ok and the engine is not alive"
    )


@clause("cancel.no-identity", promise="no-identity-no-signal")
@pytest.mark.parametrize("why", ["missing", "locks-fail"])
def test_group_without_a_leader_to_ask(talon, world, why):
    """A job is cancelled whose wrapper is dead and whose lock is missing or cannot be tested."""
    job = talon.claim()
    talon.agent.crash()
    job.engine.kill_wrapper()
    if why == "missing":
        hide_identity(talon)
    talon.boot()
    with contextlib.nullcontext() if why == "missing" else talon.agent.failing("locks_fail"):
        assert job.cancel().status == "error", "the cancel is refused"
    assert (signals_sent(world), job.engine.alive) == ([], True), (
        "no signal is sent, and the engine is alive"
    )


@clause("cancel.foreign-job", promise="cancel-foreign")
@pytest.mark.parametrize("listed_first", [True, False], ids=["listed", "never-listed"])
def test_observed_job_has_its_own_refusal(talon, world, listed_first):
    """A job known only from observability events is cancelled, and so is an unknown id."""
    local = talon.claim()
    talon.agent.ask(calls.Observe(metadata=OBSERVED))
    if listed_first:
        assert "seen-elsewhere" in talon.jobs(), "talon_status lists the observed job"
    foreign = talon.tool("talon_cancel", job_id="seen-elsewhere")
    unknown = talon.tool("talon_cancel", job_id="never-heard-of")
    assert (foreign.status, unknown.status) == ("error", "error"), (
        "the cancels of the observed job and of the unknown id are both refused"
    )
    assert foreign.error != unknown.error.replace("never-heard-of", "seen-elsewhere"), (
        "the observed job's error differs from an unknown id's"
    )
    assert signals_sent(world) == [], "neither refused cancel sends a signal"
    assert local.cancel().status == "ok", "the agent's own job can still be cancelled"


def cancel_with_a_full_disk(job, limit=0):
    with job.talon.agent.failing("writes_fail", limit=limit):
        return job.cancel()


@clause("cancel.unrecorded", promise="cancel-unrecorded")
@WHO_CANCELS
@pytest.mark.parametrize("stubborn", [False, True], ids=["obeys", "ignores-sigterm"])
def test_full_disk_gives_a_partial_result(talon, restart, stubborn):
    """A job is cancelled while the disk is full."""
    control, job = talon.claim(7), talon.claim(8)
    assert control.cancel().status == "ok", "a first cancel, with room on the disk, is ok"
    if stubborn:
        job.engine.ignore_sigterm()
    if restart:
        talon.boot()
    result = cancel_with_a_full_disk(job)
    assert result.status == "partial", "the cancel that cannot be recorded is partial"
    assert "cancel_unrecorded" in text_of(result.data), (
        "the result's data says that the cancel is unrecorded"
    )
    assert not result.data.get("cancelled"), "the result's data does not have `cancelled` set"
    assert not job.engine.alive, "the engine is not alive after the cancel"


@clause("cancel.unrecorded")
@opinion("the README promises the word in the cancel's result, not in `talon_status`")
def test_status_says_so_while_the_disk_is_full(talon):
    """A job is cancelled and listed while the disk is full."""
    job = talon.claim()
    with talon.agent.failing("writes_fail"):
        assert (job.cancel().status, job.status) == ("partial", "cancel_unrecorded"), (
            "the cancel is partial, and the job is listed as cancel_unrecorded"
        )


@clause("cancel.retry-records-only", promise="cancel-retry")
@pytest.mark.parametrize("failures", [1, 3])
def test_retry_records_and_sends_nothing(talon, world, failures):
    """A cancel meets a full disk once or several times, and is repeated once there is room."""
    job = talon.claim()
    assert cancel_with_a_full_disk(job).status == "partial", (
        "the first cancel on a full disk is partial"
    )
    mark = len(world.trace)
    for _ in range(failures - 1):
        assert cancel_with_a_full_disk(job).status == "partial", (
            "a repeated cancel on a full disk is partial"
        )
    assert job.cancel().status == "ok", "the cancel is ok once the disk has room"
    assert signals_sent(world, mark) == [], "the repeated cancels send no signal"
    talon.boot()
    assert job.status == "cancelled", "the job is listed as cancelled after a restart"


@clause("cancel.retry-records-only", promise="cancel-retry")
def test_retry_after_no_file_could_be_created(talon, world):
    """A job is cancelled while no file can be created, and again afterwards."""
    job = talon.claim()
    with talon.agent.failing("no_inodes"):
        assert (job.cancel().status, job.engine.alive) == ("partial", False), (
            "the first cancel is partial, and the engine is not alive"
        )
    mark = len(world.trace)
    assert job.cancel().status == "ok", "the cancel is ok once files can be created"
    talon.boot()
    assert (job.status, signals_sent(world, mark)) == ("cancelled", []), (
        "after a restart the job is cancelled, and the retry sent no signal"
    )


@clause("cancel.retry-records-only", promise="cancel-retry")
def test_retry_after_the_host_has_polled(talon, world):
    """A job is cancelled on a full disk, the host polls it, and the cancel is repeated."""
    job = talon.claim()
    with talon.agent.failing("writes_fail"):
        assert job.cancel().status == "partial", "the cancel on a full disk is partial"
        mark = len(world.trace)
        world.advance(3 * MINUTE)
    assert job.cancel().status == "ok", "the cancel is ok once the disk has room"
    assert (job.status, signals_sent(world, mark)) == ("cancelled", []), (
        "the job is cancelled, and no signal followed the first cancel"
    )
