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
    job = talon.claim()
    children = [job.engine.spawn_child(holds_identity=holds) for holds in (True, False)]
    if restart:
        talon.boot()
    assert job.cancel().status == "ok"
    assert [process.alive for process in (job.engine, *children)] == [False] * 3
    assert talon.agent.locked_files() == []


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_outcome_survives_a_crash(talon):
    job = talon.claim()
    job.cancel()
    talon.boot()
    assert job.status == "cancelled"
    assert job.wake().payload["status"] == "cancelled"


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_other_jobs_go_on(talon):
    first, second, third = (talon.claim(issue) for issue in (7, 8, 9))
    second.cancel()
    assert [job.engine.alive for job in (first, second, third)] == [True, False, True]
    third.engine.finish()
    assert [job.status for job in (first, second, third)] == ["running", "cancelled", "complete"]


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_holder_that_outlived_the_engine_is_stopped(talon):
    job = talon.claim()
    holder = job.engine.spawn_child(holds_identity=True)
    job.engine.finish()
    assert job.cancel().status == "ok"
    assert not holder.alive
    assert job.status != "running"


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_engine_without_its_wrapper_is_stopped(talon):
    job = talon.claim()
    job.engine.kill_wrapper()
    assert job.cancel().status == "ok"
    assert (job.engine.alive, job.status) == (False, "cancelled")


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_job_is_stopped_while_another_is_in_its_grace(talon):
    slow, job = talon.claim(7), talon.claim(8)
    slow.engine.ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=slow.id)
    assert (job.cancel().status, job.engine.alive) == ("ok", False)
    assert (talon.agent.result(cancelling).status, slow.engine.alive) == ("ok", False)


@clause("cancel.whole-group")
@opinion("the README promises to stop the process group, and this process has left it")
def test_holder_that_left_the_group_is_never_reported_gone(talon):
    job = talon.claim()
    holder = job.engine.spawn_child(holds_identity=True, leaves_group=True)
    result = job.cancel()
    assert not job.engine.alive
    assert result.status in (("error", "partial") if holder.alive else ("ok",)), result
    assert job.status == ("running" if holder.alive else "cancelled")


@clause("cancel.whole-group", promise="cancel-stops-group")
def test_batch_can_be_cancelled(talon):
    job = talon.batch()
    job.cancel()
    assert (job.engine.alive, job.status) == (False, "cancelled")


@clause("cancel.escalation", promise="cancel-escalates")
@WHO_CANCELS
@pytest.mark.parametrize("stubborn", ["engine", "child"])
def test_sigterm_ignored_is_killed(talon, world, stubborn, restart):
    job = talon.claim()
    process = job.engine if stubborn == "engine" else job.engine.spawn_child(holds_identity=True)
    process.ignore_sigterm()
    if restart:
        talon.boot()
    began = world.clock.seconds
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    assert process.alive, "it was killed with no grace period"
    assert talon.agent.result(cancelling).status == "ok"
    assert world.clock.seconds - began <= MINUTE
    assert (process.alive, job.status) == (False, "cancelled")


@clause("cancel.escalation", promise="cancel-escalates")
def test_child_without_the_identity_has_the_grace_too(talon):
    job = talon.claim()
    child = job.engine.spawn_child(holds_identity=False)
    child.ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    assert child.alive, "it was killed with no grace period"
    child.exit()
    assert talon.agent.result(cancelling).status == "ok"


@clause("cancel.no-stale-signal", promise="signal-authorised")
def test_group_that_obeys_gets_one_signal(talon, world):
    job = talon.claim()
    job.cancel()
    world.advance(2 * MINUTE)
    assert signals_sent(world) == ["SIGTERM"]


@clause("cancel.no-stale-signal", promise="signal-authorised")
@pytest.mark.parametrize("share_of_grace", [0.1, 0.9])
def test_group_that_ends_within_the_grace_is_not_killed(talon, world, share_of_grace):
    control, job = talon.claim(7), talon.claim(8)
    for stubborn in (control, job):
        stubborn.engine.ignore_sigterm()
    control.cancel()
    sent = world.trace.of(Signalled)
    assert [event.signal for event in sent] == ["SIGTERM", "SIGKILL"]
    mark = len(world.trace)
    world.clock.after(share_of_grace * (sent[1].at - sent[0].at), job.engine.exit)
    assert job.cancel().status == "ok"
    world.advance(MINUTE)
    assert signals_sent(world, mark) == ["SIGTERM"]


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
    job = talon.claim()
    end(job)
    mark = len(world.trace)
    assert job.cancel().status != "raised"
    assert signals_sent(world, mark) == []


def reissue_number(job, to):
    """No pid can be reissued on demand, so the stored number is changed to a live group's."""
    agent = job.talon.agent
    agent.crash()
    job.engine.kill_group(signal.SIGKILL)
    number = re.compile(rb"(?<![\w/.-])%d(?![\w/.-])" % job.engine.pgid)
    stored = {path: data for path, data in agent.state_files().items() if number.search(data)}
    assert stored, "no state file holds the job's process group"
    for path, content in stored.items():
        path.write_bytes(number.sub(b"%d" % to.engine.pgid, content))
    job.talon.boot()


@clause("cancel.no-stale-signal", promise="signal-authorised")
def test_process_that_got_the_number_is_untouched(talon, world):
    job, bystander = talon.claim(7), talon.claim(8)
    reissue_number(job, to=bystander)
    job.cancel()
    assert bystander.engine.alive
    assert signals_sent(world) == []


@clause("cancel.no-stale-signal")
@opinion("the README lets a held identity authorise a signal, and here it is held")
def test_number_is_reissued_while_a_holder_lives_outside_the_group(talon):
    job, bystander = talon.claim(7), talon.claim(8)
    job.engine.spawn_child(holds_identity=True, leaves_group=True)
    reissue_number(job, to=bystander)
    job.cancel()
    assert bystander.engine.alive


@clause("cancel.no-identity", promise="no-identity-no-signal")
@WHO_CANCELS
def test_job_launched_without_a_lock_is_never_signalled(talon, world, restart):
    with talon.agent.failing("locks_fail"):
        claimed = talon.try_claim()
    world.advance(15)
    if restart:
        talon.boot()
    if claimed.status == "ok":
        assert talon.tool("talon_cancel", job_id=claimed.data["job_id"]).status == "error"
        assert [engine.alive for engine in world.engine.runs] == [True]
        assert signals_sent(world) == []
    else:
        assert (claimed.status, world.engine.runs) == ("error", [])
    assert talon.claim(ISSUE + 1).cancel().status == "ok"


@clause("cancel.no-identity", promise="no-identity-no-signal")
def test_lost_identity_is_refused_until_it_is_back(talon, world):
    job = talon.claim()
    talon.agent.crash()
    restore = hide_identity(talon)
    talon.boot()
    assert job.cancel().status == "error"
    assert (signals_sent(world), job.engine.alive) == ([], True)
    restore()
    assert (job.cancel().status, job.engine.alive) == ("ok", False)


@clause("cancel.no-identity", promise="no-identity-no-signal")
@pytest.mark.parametrize("why", ["missing", "locks-fail"])
def test_group_without_a_leader_to_ask(talon, world, why):
    job = talon.claim()
    talon.agent.crash()
    job.engine.kill_wrapper()
    if why == "missing":
        hide_identity(talon)
    talon.boot()
    with contextlib.nullcontext() if why == "missing" else talon.agent.failing("locks_fail"):
        assert job.cancel().status == "error"
    assert (signals_sent(world), job.engine.alive) == ([], True)


@clause("cancel.foreign-job", promise="cancel-foreign")
@pytest.mark.parametrize("listed_first", [True, False], ids=["listed", "never-listed"])
def test_observed_job_has_its_own_refusal(talon, world, listed_first):
    local = talon.claim()
    talon.agent.ask(calls.Observe(metadata=OBSERVED))
    if listed_first:
        assert "seen-elsewhere" in talon.jobs()
    foreign = talon.tool("talon_cancel", job_id="seen-elsewhere")
    unknown = talon.tool("talon_cancel", job_id="never-heard-of")
    assert (foreign.status, unknown.status) == ("error", "error")
    assert foreign.error != unknown.error.replace("never-heard-of", "seen-elsewhere")
    assert signals_sent(world) == []
    assert local.cancel().status == "ok"


def cancel_with_a_full_disk(job, limit=0):
    with job.talon.agent.failing("writes_fail", limit=limit):
        return job.cancel()


@clause("cancel.unrecorded", promise="cancel-unrecorded")
@WHO_CANCELS
@pytest.mark.parametrize("stubborn", [False, True], ids=["obeys", "ignores-sigterm"])
def test_full_disk_gives_a_partial_result(talon, restart, stubborn):
    control, job = talon.claim(7), talon.claim(8)
    assert control.cancel().status == "ok"
    if stubborn:
        job.engine.ignore_sigterm()
    if restart:
        talon.boot()
    result = cancel_with_a_full_disk(job)
    assert result.status == "partial"
    assert "cancel_unrecorded" in text_of(result.data)
    assert not result.data.get("cancelled")
    assert not job.engine.alive


@clause("cancel.unrecorded")
@opinion("the README promises the word in the cancel's result, not in `talon_status`")
def test_status_says_so_while_the_disk_is_full(talon):
    job = talon.claim()
    with talon.agent.failing("writes_fail"):
        assert (job.cancel().status, job.status) == ("partial", "cancel_unrecorded")


@clause("cancel.retry-records-only", promise="cancel-retry")
@pytest.mark.parametrize("failures", [1, 3])
def test_retry_records_and_sends_nothing(talon, world, failures):
    job = talon.claim()
    assert cancel_with_a_full_disk(job).status == "partial"
    mark = len(world.trace)
    for _ in range(failures - 1):
        assert cancel_with_a_full_disk(job).status == "partial"
    assert job.cancel().status == "ok"
    assert signals_sent(world, mark) == []
    talon.boot()
    assert job.status == "cancelled"


@clause("cancel.retry-records-only", promise="cancel-retry")
def test_retry_after_no_file_could_be_created(talon, world):
    job = talon.claim()
    with talon.agent.failing("no_inodes"):
        assert (job.cancel().status, job.engine.alive) == ("partial", False)
    mark = len(world.trace)
    assert job.cancel().status == "ok"
    talon.boot()
    assert (job.status, signals_sent(world, mark)) == ("cancelled", [])


@clause("cancel.retry-records-only", promise="cancel-retry")
def test_retry_after_the_host_has_polled(talon, world):
    job = talon.claim()
    with talon.agent.failing("writes_fail"):
        assert job.cancel().status == "partial"
        mark = len(world.trace)
        world.advance(3 * MINUTE)
    assert job.cancel().status == "ok"
    assert (job.status, signals_sent(world, mark)) == ("cancelled", [])
