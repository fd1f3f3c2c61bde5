"""The one clock of a world. Host processes only mirror it."""

import heapq
import itertools
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

__all__ = ["DAY", "EPOCH", "HOUR", "MINUTE", "Clock", "microseconds"]

# Far from the real date, so that a real timestamp stands out wherever it leaks.
EPOCH = datetime(2035, 1, 1, tzinfo=UTC)
"""When every world begins."""

MINUTE = 60
"""In seconds, as `advance` takes them."""
HOUR = 60 * MINUTE
"""In seconds."""
DAY = 24 * HOUR
"""In seconds."""


def microseconds(seconds: float) -> int:
    """Seconds in the clock's own unit."""
    return round(seconds * 1_000_000)


class Clock:
    """Virtual time: `world.clock`. `world.advance` moves it."""

    def __init__(self) -> None:
        self.us = 0
        """Whole microseconds since `EPOCH`: sums of floats would drift from run to run."""
        self.date_offset_us = 0
        """How far `World.step_clock` has set the date ahead of the time that has passed."""
        self._timers: list[tuple[int, int, Callable[[], object]]] = []
        self._order = itertools.count()

    @property
    def seconds(self) -> float:
        """Since the world began."""
        return self.us / 1e6

    @property
    def now(self) -> datetime:
        """The date and time that the target sees."""
        return EPOCH + timedelta(microseconds=self.us + self.date_offset_us)

    @property
    def next_timer_us(self) -> int | None:
        """Internal: when the earliest scripted action is due."""
        return self._timers[0][0] if self._timers else None

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        """Script `action` to happen once that much virtual time has passed."""
        heapq.heappush(self._timers, (self.us + microseconds(seconds), next(self._order), action))

    def fire_one(self) -> bool:
        """Internal: run the earliest action that is due, if any."""
        if not self._timers or self._timers[0][0] > self.us:
            return False
        heapq.heappop(self._timers)[2]()
        return True
