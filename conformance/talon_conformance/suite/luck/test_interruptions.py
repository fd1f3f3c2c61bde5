"""An operation is cut short at each of its points in turn, and is then tried again."""

import pytest

from talon_conformance.suite._shared import rounds
from talon_conformance.suite._shared.oracles import assert_same
from talon_conformance.suite._shared.rounds import JobRound, held, points
from talon_conformance.suite.staging import clause, each

OPERATIONS = each(
    "operation",
    {
        "claim": rounds.CLAIM_JOB,
        "cancel": rounds.CANCEL,
        "end": rounds.POLL_AN_END,
        "set": rounds.SET_TURNS,
        "pause": rounds.PAUSE,
        "resume": rounds.LIFT_A_PAUSE,
    },
)


def lasting(facts):
    return {key: value for key, value in facts.items() if key not in JobRound.history}


def assert_recovers(talon, operation, interrupt, aftermath=lambda round_: None):
    """`interrupt` plays it into a fault, and gives its answer and the fault's place, if it fired.
    `aftermath` is what the fault does even to an operation that has ended."""
    undisturbed = JobRound(talon, operation)
    before, success, done = undisturbed.facts(), undisturbed.do(operation), undisturbed.settled()
    aftermath(undisturbed)
    acknowledged = undisturbed.facts()
    undisturbed.clear_up()
    for point in points():
        round_ = JobRound(talon, operation)
        answer, where = interrupt(round_, point)
        facts, after = round_.settled(), f"after the fault {where or 'just after the answer'}"
        if answer == success:
            assert_same(facts, acknowledged, f"what was acknowledged holds {after}")
        else:
            neither = {
                key: value
                for key, value in lasting(facts).items()
                if value not in (before[key], done[key], acknowledged[key])
            }
            assert neither == {}, f"it is done or not done {after}"
            assert facts["listed as running"] == facts["really running"], (
                f"as many jobs are listed as running as there are engines {after}"
            )
            round_.do(operation)
            assert_same(round_.settled(), lasting(done), f"a second try does it {after}")
        round_.clear_up()
        if not where:
            return


@clause("luck.given-up")
@OPERATIONS
def test_host_gives_up(talon, operation):
    """The host cancels a call at each point where it waits, as when a turn times out."""

    def interrupt(round_, point):
        with talon.agent.armed("hold", at=point) as fired:
            call, where = held(round_, operation, fired)
            if where:
                talon.agent.give_up(call)
        return round_.answer(call), where

    assert_recovers(talon, operation, interrupt)


@clause("luck.given-up")
@OPERATIONS
def test_host_shuts_down(talon, operation):
    """The agent is shut down in good order at each point where a call waits, and boots again."""

    def interrupt(round_, point):
        with talon.agent.armed("hold", at=point) as fired:
            call, where = held(round_, operation, fired)
            round_.do(rounds.SHUT_DOWN)
        return round_.answer(call), where

    assert_recovers(talon, operation, interrupt)


@clause("luck.power-cut")
@OPERATIONS
@pytest.mark.parametrize("keeps", ["nothing", "names"])
def test_power_fails(talon, world, operation, keeps):
    """The power fails at each step of a call, and just after it. What was not synced is lost."""

    def cut(round_):
        world.cut_power(keeps)
        round_.restart()

    def interrupt(round_, point):
        with talon.agent.armed("power_cut", at=point) as fired:
            answer = round_.do(operation)
            cut(round_)
        return answer, fired() and f"at point {point}"

    assert_recovers(talon, operation, interrupt, cut)


@clause("luck.no-descriptors")
@each(
    "operation, limit",
    {
        "claim": (rounds.CLAIM_JOB, 0),
        "cancel": (rounds.CANCEL, 0),
        "end": (rounds.POLL_AN_END, 0),
        "set": (rounds.SET_TURNS, 0),
        "poll-once": (rounds.POLL, 1),
        "cancel-once": (rounds.CANCEL, 1),
        "end-once": (rounds.POLL_AN_END, 1),
    },
)
def test_descriptors_run_out(talon, operation, limit):
    """At each step of a call, no file can be opened: once, or until the call has returned."""

    def interrupt(round_, point):
        with talon.agent.armed("no_descriptors", at=point, limit=limit) as fired:
            answer = round_.do(operation)
        return answer, fired() and f"at point {point}"

    assert_recovers(talon, operation, interrupt)
