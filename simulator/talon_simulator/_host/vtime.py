"""Makes every clock of this process read the world's. Install before importing the target."""

import fcntl
import functools
import os
import subprocess
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import time_machine

from talon_simulator.clock import EPOCH

real_sleep = time.sleep

_UPTIME_AT_EPOCH_US = 1000 * 1_000_000
# Code that spins on the clock must see it move: 5 µs a reading, about what a real one costs.
_READS_PER_CREEP, _CREEP_S = 20_000, 0.1


class VirtualTime:
    def __init__(self) -> None:
        self.us = 0
        self.sleep: Callable[[float], None] = lambda seconds: None
        """How to wait. Until there is a loop, during imports, nothing waits."""
        self._reads = 0
        self._traveller = time_machine.travel(EPOCH.timestamp(), tick=False).start()

    def install(self) -> None:
        time.monotonic = time.perf_counter = lambda: self._read_us() / 1e6
        time.monotonic_ns = time.perf_counter_ns = lambda: self._read_us() * 1000
        time.sleep = lambda seconds: self.sleep(float(seconds))
        # `Popen.wait` polls a real process with tiny sleeps. Their number is chance.
        subprocess.time = SimpleNamespace(sleep=real_sleep)  # type: ignore[attr-defined]
        # Only processes are killed here, never the machine, so the page cache is enough.
        os.fsync = lambda fd: None
        fcntl.flock = functools.partial(self._flock, fcntl.flock)

    def _flock(self, flock: Callable[[Any, int], None], file: Any, operation: int) -> None:
        """Waiting for a lock takes virtual time too, or its holder could never run."""
        while True:
            try:
                return flock(file, operation | fcntl.LOCK_NB)
            except BlockingIOError:
                if operation & fcntl.LOCK_NB:
                    raise
            self.sleep(_CREEP_S)

    @property
    def uptime(self) -> float:
        return (_UPTIME_AT_EPOCH_US + self.us) / 1e6

    def set(self, us: int) -> None:
        self._reads = 0
        if us != self.us:
            self.us = us
            self._traveller.move_to(EPOCH.timestamp() + us / 1e6)

    def _read_us(self) -> int:
        self._reads += 1
        if self._reads == _READS_PER_CREEP:
            self.sleep(_CREEP_S)
        return _UPTIME_AT_EPOCH_US + self.us
