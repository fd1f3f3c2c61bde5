"""Ways to cut an operation short at one of its points, and the oracles for what follows."""

from collections.abc import Callable
from typing import Literal

from talon_conformance.suite._shared.oracles import assert_same
from talon_conformance.suite._shared.rounds.base import (
    LOOK_S,
    MAX_POINTS,
    SHUT_DOWN,
    Facts,
    Operation,
    Round,
    held,
    hold_points,
    points,
)

NewRound = Callable[[Operation], Round]
Outcome = tuple[str | None, str | None]
"""The operation's answer, and the fault's place if it fired."""
Interrupt = Callable[[Round, Operation, int], Outcome]
"""Plays an operation into a fault at that point."""
Keeps = Literal["nothing", "names", "everything"]


def giving_up(times: int = 1) -> Interrupt:
    def interrupt(round_: Round, operation: Operation, point: int) -> Outcome:
        with round_.host.armed("hold", at=point) as fired:
            call, where = held(round_, operation, fired)
            # What is held after the answer is the worker, and no call.
            where = None if call.reply else where
            for _ in range(times if where else 0):
                round_.host.give_up(call)
        return round_.answer(call), where

    return interrupt


def shutting_down(round_: Round, operation: Operation, point: int) -> Outcome:
    with round_.host.armed("hold", at=point) as fired:
        call, where = held(round_, operation, fired)
        round_.do(SHUT_DOWN)
    return round_.answer(call), where


def failing(fault: str, **details: int) -> Interrupt:
    def interrupt(round_: Round, operation: Operation, point: int) -> Outcome:
        with round_.host.armed(fault, at=point, **details) as fired:
            answer = round_.do(operation)
        return answer, f"at point {point}" if fired() else None

    return interrupt


def losing_power(keeps: Keeps) -> Interrupt:
    def interrupt(round_: Round, operation: Operation, point: int) -> Outcome:
        with round_.host.armed("power_cut", at=point) as fired:
            answer = round_.do(operation)
            cut_power(round_, keeps)
        return answer, f"at point {point}" if fired() else None

    return interrupt


def cut_power(round_: Round, keeps: Keeps) -> bool:
    """True if something was lost."""
    lost = round_.world.cut_power(keeps)
    round_.restart()
    return bool(lost)


def assert_recovers(
    new_round: NewRound,
    operation: Operation,
    interrupt: Interrupt,
    aftermath: Callable[[Round], object] | None = None,
    holds: bool = False,
) -> None:
    """`aftermath` is what a fault that kills the host does even to an operation that has ended.
    `holds` says that the fault is a hold."""

    def lasting(facts: Facts) -> Facts:
        # A failed attempt may leave a record, and a dead host may not have recorded an ending.
        is_exact = operation.subject != "world" and not aftermath
        return {key: it for key, it in facts.items() if is_exact or key not in Round.history}

    undisturbed = new_round(operation)
    before, success, done = undisturbed.facts(), undisturbed.do(operation), undisturbed.settled()
    if aftermath:
        aftermath(undisturbed)
    acknowledged = undisturbed.facts()
    undisturbed.clear_up()
    for point in [*hold_points(new_round(operation), operation), MAX_POINTS] if holds else points():
        round_ = new_round(operation)
        answer, where = interrupt(round_, operation, point)
        facts = round_.settled(acknowledged, *[before] * (answer != success))
        after = f"after the fault {where or 'just after the answer'}"
        if answer == success:
            assert_same(facts, acknowledged, f"what was acknowledged holds {after}")
        else:
            neither = {
                key: value
                for key, value in lasting(facts).items()
                if value not in (before[key], done[key], acknowledged[key])
                # A status may say that something is still to be done.
                if key != "statuses"
            }
            assert neither == {}, f"it is done or not done {after}"
            assert facts["listed as running"] == facts["really running"], (
                f"as many jobs are listed as running as there are engines {after}"
            )
            round_.do(operation)
            assert_same(round_.settled(done), lasting(done), f"a second try does it {after}")
        round_.clear_up()
        if not where:
            return


def assert_like_a_crash(new_round: NewRound, operation: Operation) -> None:
    """For work that goes on after the answer, where much may rightly follow from dying midway.

    Losing unsynced data may turn time back, but not to before the answer. So each outcome must be
    that of a cut that loses nothing, at the same point or an earlier one.
    """
    undisturbed = new_round(operation)
    success, done = undisturbed.do(operation), undisturbed.settled()
    undisturbed.clear_up()

    def play(point: int, keeps: Keeps) -> tuple[tuple[bool, Facts], bool, bool]:
        round_ = new_round(operation)
        with round_.host.armed("power_cut", at=point) as fired:
            is_acknowledged = round_.do(operation) == success
            for _ in range(int(round_.quiet_s / LOOK_S)):
                if fired() or round_.facts() == done:
                    break
                round_.world.advance(LOOK_S, until=fired)
            has_lost = cut_power(round_, keeps)
        facts = round_.settled()
        round_.clear_up()
        return (is_acknowledged, facts), has_lost, fired()

    harmless, unplayed = [], []
    for point in points():
        outcome, has_lost, has_fired = play(point, "nothing")
        if has_lost:
            unplayed.append(point)
            while outcome not in harmless and unplayed:
                harmless.append(play(unplayed.pop(), "everything")[0])
            if outcome not in harmless:
                what = f"a cut at point {point} has the outcome of one that loses no data"
                assert_same(outcome[1], harmless[-1][1], what)
        else:
            harmless.append(outcome)
        if not has_fired:
            return
