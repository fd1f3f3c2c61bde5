"""The one clock of a world. Host processes only mirror it."""

import heapq
import itertools
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

# Far from the real date, so that a real timestamp stands out wherever it leaks.
EPOCH = datetime(2035, 1, 1, tzinfo=UTC)

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def microseconds(seconds: float) -> int:
    return round(seconds * 1_000_000)


class Clock:
    """Whole microseconds since `EPOCH`: sums of floats would drift from run to run."""

    def __init__(self) -> None:
        self.us = 0
        self._timers: list[tuple[int, int, Callable[[], object]]] = []
        self._order = itertools.count()

    @property
    def seconds(self) -> float:
        return self.us / 1e6

    @property
    def now(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.us)

    @property
    def next_timer_us(self) -> int | None:
        return self._timers[0][0] if self._timers else None

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        """Script `action` to happen once that much virtual time has passed."""
        heapq.heappush(self._timers, (self.us + microseconds(seconds), next(self._order), action))

    def fire_one(self) -> bool:
        """Run the earliest action that is due, if any."""
        if not self._timers or self._timers[0][0] > self.us:
            return False
        heapq.heappop(self._timers)[2]()
        return True
