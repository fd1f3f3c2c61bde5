"""How a thread waits on virtual time.

Every wait with a timeout comes down to one shape: try something that does not block, and keep
trying until it works or the clock reaches a deadline.
"""

import abc
import math
from collections.abc import Callable
from typing import TypeVar

from talon_simulator._host.patching import Real
from talon_simulator._host.time.clocks import Clocks

Result = TypeVar("Result")
Attempt = Callable[[], Result | None]
"""Never blocks, and gives something false if it would have had to."""

# A poll notices late by a millisecond, or by this share of the time that it has waited.
_FIRST_POLL_US, _POLL_SHARE = 1000, 50


class Waiting(abc.ABC):
    """Waits by polling. A host has something better: see `Timekeeper`."""

    def __init__(self, clocks: Clocks) -> None:
        self.clocks = clocks

    @abc.abstractmethod
    def sleep_until(self, deadline_us: int) -> None: ...

    def deadline_in(self, seconds: float) -> int:
        # Never early, or a caller that checks the clock afterwards would spin. The hundredth
        # keeps a float's error from rounding a whole number of microseconds up.
        return self.clocks.us + max(1, math.ceil(seconds * 1e6 - 0.01))

    def until(self, attempt: Attempt[Result], seconds: float) -> Result | None:
        """What `attempt` gives once it works, or None after `seconds`. Any thread may run it."""
        return self.poll(attempt, seconds)

    def poll(self, attempt: Attempt[Result], seconds: float) -> Result | None:
        """`until`, for an attempt that only the waiting thread itself can make."""
        began_us, deadline_us = self.clocks.us, self.deadline_in(seconds)
        while not (result := attempt()):
            now_us = self.clocks.us
            if now_us >= deadline_us:
                return None
            pause_us = max(_FIRST_POLL_US, (now_us - began_us) // _POLL_SHARE)
            self.sleep_until(min(now_us + pause_us, deadline_us))
        return result

    def set_alarm(self, seconds: float, interval_s: float) -> tuple[float, float] | None:
        """As `setitimer`, but None where the real timer must do."""
        return None

    def note_activity(self) -> None:  # noqa: B027
        """This process has started or signalled another, or has opened a connection."""


class WhileImporting(Waiting):
    """There is no world yet, so a wait passes on a clock of the zygote's own."""

    def sleep_until(self, deadline_us: int) -> None:
        Real.sleep(0.001)  # it may be waiting for a thread or a child
        self.clocks.set(max(deadline_us, self.clocks.us))


class InAFork(Waiting):
    """A process that the target forked asks the world to wake it."""

    def __init__(self, clocks: Clocks, wake_at: Callable[[int], object]) -> None:
        super().__init__(clocks)
        self._wake_at = wake_at

    def sleep_until(self, deadline_us: int) -> None:
        self._wake_at(deadline_us)
