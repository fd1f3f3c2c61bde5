"""The oracles for overlapping operations and for leaks. Neither needs an expected value."""

import itertools
from collections.abc import Callable

from talon_conformance.suite._shared.rounds.base import (
    MOST_HOLDS,
    Facts,
    Operation,
    Round,
    held,
    hold_points,
    points,
)
from talon_simulator import calls
from talon_simulator.hosted import HostProcess

NewRound = Callable[[Operation, Operation], Round]
Answers = list[str | None]
ROUNDS = 6


def assert_level(host: HostProcess, play: Callable[[int], object]) -> None:
    """Count what it holds after some rounds, and after as many more. A cache levels off."""
    issues, counts = itertools.count(1), []
    host.ask(calls.Resources())  # from here on, it knows of each temporary file
    for _ in range(2):
        for _ in range(ROUNDS):
            play(next(issues))
        counts.append(host.ask(calls.Resources()))
    grown = {kind: count - counts[0][kind] for kind, count in counts[1].items()}
    # A pool of the target's own may still add a thread or a connection.
    assert {kind: by for kind, by in grown.items() if by >= ROUNDS / 2} == {}, (
        f"nothing that the host holds grows from {ROUNDS} rounds to {2 * ROUNDS}"
    )


def assert_level_at_each_point(host: HostProcess, play: Callable[[int], object]) -> None:
    """`play` meets a fault at that point, and says if it fired. A point that raises a count is
    played again and again."""
    most = host.ask(calls.Resources())
    for point in points():
        if not play(point):
            return
        if any(count > most[kind] for kind, count in host.ask(calls.Resources()).items()):
            assert_level(host, lambda _: play(point))  # noqa: B023
            most = host.ask(calls.Resources())


def assert_same(facts: Facts, expected: Facts, what: str) -> None:
    """Shows only the facts that differ."""
    differing = [key for key in expected if facts[key] != expected[key]]
    assert {key: facts[key] for key in differing} == {key: expected[key] for key in differing}, what


def outcome_of(round_: Round, *expected: Facts) -> Facts:
    facts = round_.settled(*expected)
    round_.restart()
    facts |= {f"{key}, after a restart": value for key, value in round_.facts().items()}
    round_.clear_up()
    return facts


def serial_outcomes(
    new_round: NewRound, first: Operation, second: Operation
) -> list[tuple[Answers, Facts]]:
    """Each order, and each operation alone: the other may be refused as busy, and do nothing."""
    found = []
    for order in [(0, 1), (1, 0)] + [(0,)] * second.may_be_refused + [(1,)] * first.may_be_refused:
        round_ = new_round(first, second)
        answers: Answers = ["error", "error"]
        for index in order:
            answers[index] = round_.do((first, second)[index])
        found.append((answers, outcome_of(round_)))
    return found


def assert_serial(
    new_round: NewRound, first: Operation, second: Operation, most: int = MOST_HOLDS
) -> None:
    """Hold the first at each of its points in turn, and run the second there."""
    serial = serial_outcomes(new_round, first, second)
    for point in hold_points(new_round(first, second), first, most):
        round_ = new_round(first, second)
        with round_.host.armed("hold", at=point) as fired:
            call, where = held(round_, first, fired)
            overtaking = second.begin(round_) if where else None
        answers = [round_.answer(call), round_.answer(overtaking)]
        facts = outcome_of(round_, *(it for _, it in serial))
        if not where:
            continue
        schedule = f"when the first is held {where} (point {point})"
        nearest = min((it for _, it in serial), key=lambda it: sum(it[k] != facts[k] for k in it))
        assert_same(facts, nearest, f"the outcome is that of one after the other, {schedule}")
        for index, answer in enumerate(answers):
            fitting = {said[index] for said, it in serial if it == facts}
            assert answer is None or answer in fitting, f"each answer fits the outcome, {schedule}"
