"""Makes every clock of this process read the world's. Install before importing the target."""

import time
from collections.abc import Callable

import time_machine

from talon_simulator._host.patching import replace_functions
from talon_simulator.clock import EPOCH, microseconds

_UPTIME_AT_EPOCH_US = 1000 * 1_000_000
_EPOCH_US = microseconds(EPOCH.timestamp())
# A real clock is never read twice at the same time, and some code loops until it is strictly past
# a deadline, as `multiprocessing` does even for a timeout of 0. Such a loop gets nanoseconds.
_READS_BEFORE_TICKING = 100
# Code that spins on the clock, waiting for a deadline, must see it move. So after this many
# readings at one instant the reader sleeps a little, and then again after each few more.
_READS_BEFORE_CREEP, _READS_PER_CREEP, _CREEP_S = 20_000, 2000, 0.1
# Ordinary code reads the date far more often, for each log record and timestamp.
_DATE_READ_WEIGHT = 0.1


class Clocks:
    def __init__(self) -> None:
        self.ask_the_world: Callable[[], int] | None = None
        """Set in a process that the target forked, which is not told when time moves."""
        self.on_date_step: list[Callable[[], None]] = []
        self._date_offset_us = 0
        self._us = 0
        self._reads = 0.0
        self._latest_ns = 0

    def install(self) -> None:
        def seconds() -> float:
            return nanoseconds() / 1e9

        def nanoseconds() -> int:
            now_ns = (_UPTIME_AT_EPOCH_US + self._read_us(1)) * 1000
            tick_ns = 1 if self._reads > _READS_BEFORE_TICKING else 0
            self._latest_ns = max(now_ns, self._latest_ns + tick_ns)
            return self._latest_ns

        def date_ns() -> int:
            return (_EPOCH_US + self._read_us(_DATE_READ_WEIGHT) + self._date_offset_us) * 1000

        # time-machine reaches `time.time` and `datetime.now` in C, and asks this for the time.
        traveller = time_machine.travel(EPOCH.timestamp(), tick=False).start()
        traveller.time_ns = date_ns  # type: ignore[method-assign]
        steady = dict.fromkeys((time.monotonic, time.perf_counter), seconds)
        replace_functions(steady)
        replace_functions(dict.fromkeys((time.monotonic_ns, time.perf_counter_ns), nanoseconds))

    @property
    def us(self) -> int:
        """Microseconds since the world began."""
        return self.ask_the_world() if self.ask_the_world else self._us

    @property
    def uptime(self) -> float:
        return (_UPTIME_AT_EPOCH_US + self.us) / 1e6

    def set(self, us: int) -> None:
        self._us, self._reads = us, 0

    def set_date_offset(self, us: int) -> None:
        if us != self._date_offset_us:
            self._date_offset_us = us
            for observer in self.on_date_step:
                observer()

    def begin(self, us: int) -> None:
        """`set`, for a host, whose clock may be behind where the zygote's got to."""
        self._latest_ns = 0
        self.set(us)

    def _read_us(self, weight: float) -> int:
        self._reads += weight
        if self._reads >= _READS_BEFORE_CREEP:
            self._reads = 0
            time.sleep(_CREEP_S)
            self._reads = _READS_BEFORE_CREEP - _READS_PER_CREEP
        return self.us
