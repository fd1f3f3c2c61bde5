"""A binary search that steps round what cannot be staged."""

from collections.abc import Callable
from dataclasses import dataclass

Judge = Callable[[int], str | None]
"""The outcome at a position, or None if there is none. It is asked once for each."""


@dataclass(frozen=True)
class Change:
    before: int
    first: int
    """All between these two was skipped."""


def first_change(count: int, judge: Judge) -> Change | None:
    """None if the oldest and the newest that can be judged agree."""
    outcomes: dict[int, str | None] = {}

    def first_judged(positions: list[int]) -> int | None:
        for position in positions:
            if position not in outcomes:
                outcomes[position] = judge(position)
            if outcomes[position] is not None:
                return position
        return None

    low, high = first_judged([*range(count)]), first_judged([*reversed(range(count))])
    if low is None or high is None or outcomes[low] == outcomes[high]:
        return None
    while True:
        centre = (low + high) / 2
        middle = first_judged(sorted(range(low + 1, high), key=lambda it: abs(it - centre)))
        if middle is None:
            return Change(low, high)
        low, high = (middle, high) if outcomes[middle] == outcomes[low] else (low, middle)
