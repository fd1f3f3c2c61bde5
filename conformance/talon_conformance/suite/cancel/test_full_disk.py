"""A cancel that cannot be recorded says so, and a retry only records it."""

import pytest

from talon_conformance.suite._shared.jobs import WITH_RESTART
from talon_conformance.suite.staging import clause, opinion, signals_sent
from talon_conformance.vocabulary import text_of
from talon_simulator.clock import MINUTE


def cancel_with_a_full_disk(job, limit=0):
    with job.talon.agent.failing("writes_fail", limit=limit):
        return job.cancel()


@clause("cancel.unrecorded", promise="cancel-unrecorded")
@WITH_RESTART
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


@clause("cancel.retry-records-only", promise="cancel-retry")
@WITH_RESTART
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
