"""Chooses how far the clock jumps at each step of one `advance`."""

# A sleep this short is work in progress, such as a lease being handed over.
_SHORT_SLEEP_US = 1_000_000
# After this many short sleeps in a row it is no such work, but a heartbeat that never stops.
_HEARTBEAT_STEPS = 100
# A heartbeat may then be late by this share of the time that has passed, up to a limit. Without
# that, a thread that wakes ten times a second would make each virtual hour take real seconds.
_HEARTBEAT_SHARE, _HEARTBEAT_LATEST_US = 1000, 5_000_000


class Stepping:
    def __init__(self, began_us: int, stride_us: int) -> None:
        self._began_us = began_us
        self._stride_us = stride_us
        self._short_steps = 0

    def next_stop(self, now_us: int, timer_us: int) -> int:
        """The earliest timer, or later if timers may fire late and together."""
        if timer_us - now_us > _SHORT_SLEEP_US:
            self._short_steps = 0
            return max(timer_us, now_us + self._stride_us)
        self._short_steps += 1
        if self._short_steps <= _HEARTBEAT_STEPS:
            return timer_us
        if self._stride_us:
            self._short_steps = 0
            return max(timer_us, now_us + self._stride_us)
        allowed_us = min((now_us - self._began_us) // _HEARTBEAT_SHARE, _HEARTBEAT_LATEST_US)
        return max(timer_us, now_us + allowed_us)
