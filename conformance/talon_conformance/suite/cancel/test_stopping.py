"""A cancel stops every process of the job, with SIGKILL if it must."""

import pytest

from talon_conformance.suite._shared.jobs import WITH_RESTART
from talon_conformance.suite.staging import clause, opinion
from talon_simulator.clock import MINUTE


@clause("cancel.whole-group", promise="cancel-stops-group")
@WITH_RESTART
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


@clause("cancel.escalation", promise="cancel-escalates")
@WITH_RESTART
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
