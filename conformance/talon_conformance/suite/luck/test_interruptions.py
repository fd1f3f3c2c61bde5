"""An operation is cut short at each of its points in turn, and is then tried again."""

import signal
from functools import partial

import pytest

from talon_conformance.suite._shared import recovery
from talon_conformance.suite._shared.recovery import assert_like_a_crash, assert_recovers
from talon_conformance.suite._shared.rounds import jobs, runs
from talon_conformance.suite._shared.rounds.base import MAX_POINTS
from talon_conformance.suite._shared.rounds.jobs import JobRound
from talon_conformance.suite._shared.rounds.runs import OperatorRound
from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import REPO
from talon_simulator.clock import MINUTE

OPERATIONS = {
    "claim": jobs.CLAIM_JOB,
    "cancel": jobs.CANCEL,
    "end": jobs.POLL_AN_END,
    "set": jobs.SET_TURNS,
    "pause": jobs.PAUSE,
    "resume": jobs.LIFT_A_PAUSE,
}
SLOW_OPERATIONS = {
    "stage": jobs.STAGE,
    "stubborn": jobs.CANCEL_STUBBORN,
    "adopted": jobs.CANCEL_ADOPTED,
    "rescue": jobs.POLL_A_FAILURE,
    "workspace": jobs.SET_UP_WORKSPACE,
}
REQUESTS = {
    "launch": runs.LAUNCH,
    "cancel": runs.CANCEL_STUBBORN,
    "pause": runs.PAUSE,
    "resume": runs.LIFT_A_PAUSE,
}
KEEPS = pytest.mark.parametrize("keeps", ["nothing", "names"])


@clause("luck.given-up")
@each("operation", OPERATIONS | SLOW_OPERATIONS)
def test_host_gives_up(talon, operation):
    """The host cancels a call at each point where it waits, as when a turn times out."""
    assert_recovers(partial(JobRound, talon), operation, recovery.giving_up(), holds=True)


@clause("luck.given-up")
def test_host_gives_up_twice(talon):
    """The host cancels a claim at each point where it waits, and again as the claim clears up."""
    assert_recovers(
        partial(JobRound, talon), jobs.CLAIM_JOB, recovery.giving_up(times=2), holds=True
    )


@clause("luck.given-up")
@each("operation", REQUESTS)
def test_client_goes_away(operator, operation):
    """The host cancels an operator's request at each point where it waits."""
    assert_recovers(partial(OperatorRound, operator), operation, recovery.giving_up())


@clause("luck.given-up")
@each("times", {"once": 1, "twice": 2})
def test_host_gives_up_on_a_command(talon, world, times):
    """The host cancels a verification whose command hangs, and ignores SIGTERM."""
    world.programs.stub("pytest", None)
    call = talon.agent.start_tool("talon_verify", repo=REPO, commands="pytest")
    world.advance_until(lambda: world.programs.runs_of("pytest"), "the command", within=MINUTE)
    (command,) = world.programs.runs_of("pytest")
    command.ignore(signal.SIGTERM)
    for _ in range(times):
        talon.agent.give_up(call)
    world.advance(MINUTE)
    assert not command.alive, "the command has ended a minute later"


@clause("luck.given-up")
@each("operation", OPERATIONS)
def test_host_shuts_down(talon, operation):
    """The agent is shut down in good order at each point where a call waits, and boots again."""
    assert_recovers(
        partial(JobRound, talon), operation, recovery.shutting_down, JobRound.restart, holds=True
    )


@clause("luck.power-cut")
@each("operation", OPERATIONS | {"configure": jobs.CONFIGURE, "setup": jobs.SETUP_STEP})
@KEEPS
def test_power_fails(talon, operation, keeps):
    """The power fails at each step of a call, and just after it. What was not synced is lost."""
    aftermath = partial(recovery.cut_power, keeps=keeps)
    assert_recovers(partial(JobRound, talon), operation, recovery.losing_power(keeps), aftermath)


@clause("luck.power-cut")
@each("operation", {"launch": runs.LAUNCH, "end": runs.LEAVE_ARTIFACTS})
def test_power_fails_under_the_worker(operator, operation):
    """The power fails at each step of an operator's request, and of the worker after it."""
    assert_like_a_crash(partial(OperatorRound, operator), operation)


@clause("luck.power-cut")
@KEEPS
def test_power_fails_after_the_first_run(cold_operator, world, keeps):
    """A new host starts, and its first run ends. All that it has not synced since then is lost."""

    def downloads():
        return {name: (it.status, it.text) for name, it in run.artifacts().items()}

    with world.console.armed("power_cut", at=10 * MAX_POINTS):
        run = cold_operator.boot().launch()
        run.engine().finish()
        run.reach("succeeded")
        before = downloads()
        world.cut_power(keeps)
    cold_operator.boot()
    assert (run.state, downloads()) == ("succeeded", before), "the run and its artifacts are kept"
    cold_operator.launch(issue=8)


@clause("luck.no-descriptors")
@each(
    "operation, limit",
    {
        "claim": (jobs.CLAIM_JOB, 0),
        "cancel": (jobs.CANCEL, 0),
        "adopted": (jobs.CANCEL_ADOPTED, 0),
        "end": (jobs.POLL_AN_END, 0),
        "set": (jobs.SET_TURNS, 0),
        "poll-once": (jobs.POLL, 1),
        "cancel-once": (jobs.CANCEL_IN_A_LANE, 1),
        "end-once": (jobs.READ_AN_END, 1),
    },
)
def test_descriptors_run_out(talon, operation, limit):
    """At each step of a call, no file can be opened: once, or until the call has returned."""
    interrupt = recovery.failing("no_descriptors", limit=limit)
    assert_recovers(partial(JobRound, talon), operation, interrupt)
