"""Decides when a trigger's firing lines are due a wake. Times are of the steady clock."""

import math

QUIET_S, LONGEST_HOLD_S = 10, 60


class Pace:
    def __init__(self, count: int) -> None:
        self.count = count
        """Of the lines that have been noticed."""
        self._last_line_at = self._held_since = -math.inf
        self._opener = 0

    def notice(self, count: int, now: float) -> None:
        if count <= self.count:
            return
        if now - self._last_line_at >= QUIET_S:
            self._opener, self._held_since = self.count + 1, now
        self.count, self._last_line_at = count, now

    def note_wake(self, now: float) -> None:
        self._held_since = now

    def opens_a_burst(self, number: int) -> bool:
        return number == self._opener

    def seconds_until_due(self, now: float) -> float:
        """For the lines that do not open a burst."""
        return min(self._last_line_at + QUIET_S, self._held_since + LONGEST_HOLD_S) - now
