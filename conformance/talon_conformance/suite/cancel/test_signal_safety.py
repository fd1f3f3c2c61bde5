"""A cancel signals only a process that is provably the job's."""

import contextlib
import signal

import pytest

from talon_conformance.suite._shared.identity import (
    cancel_losing_the_identity,
    reissue_number,
    stubborn_job,
)
from talon_conformance.suite._shared.jobs import WITH_RESTART
from talon_conformance.suite.staging import clause, each, hide_identity, opinion, signals_sent
from talon_conformance.vocabulary import ISSUE, REPO
from talon_simulator import calls
from talon_simulator.clock import MINUTE
from talon_simulator.events import Signalled

OBSERVED = {"talon_job_id": "seen-elsewhere", "talon_event": "started", "repo": REPO, "issue": 99}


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


@clause("cancel.no-stale-signal", promise="signal-authorised")
@WITH_RESTART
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
@WITH_RESTART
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
@WITH_RESTART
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


@clause("cancel.no-identity", promise="no-identity-no-signal")
@WITH_RESTART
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
