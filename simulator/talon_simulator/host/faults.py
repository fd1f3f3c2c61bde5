"""Faults that hit a target from outside its code.

`writes_fail`  no file may grow past `limit` bytes; opens, locks and signals still work
`locks_fail`   `flock` raises ENOLCK, as on a network file system without a lock daemon
`crash`        the process dies just before its `at`-th write, rename, link, lock or launch
"""

import errno
import os
import resource
import signal
import sys
from typing import Any

from talon_simulator.events import FaultFired
from talon_simulator.host.channel import Channel

COMMIT_EVENT = "talon_simulator.commit"
"""The audit event of a simulated service that stores something for the target."""
_EFFECTS = ("os.link", "os.rename", "fcntl.flock", "subprocess.Popen", COMMIT_EVENT)


class Faults:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._armed: str | None = None
        self._file_size_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        self._write_failed = False
        self._effects_left = 0
        sys.addaudithook(self._audit)

    def arm(self, fault: str, *, limit: int = 0, at: int = 1) -> None:
        if fault not in ("writes_fail", "locks_fail", "crash"):
            raise ValueError(f"there is no fault called {fault!r}")
        self._armed, self._effects_left = fault, at
        if fault == "writes_fail":
            # The kernel's signal is the proof that a write really failed.
            signal.signal(signal.SIGXFSZ, lambda *_: setattr(self, "_write_failed", True))
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, self._file_size_limits[1]))

    def disarm(self) -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, self._file_size_limits)
        if self._write_failed:
            self._channel.emit(FaultFired, fault="writes_fail")
        self._armed, self._write_failed = None, False

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._armed == "locks_fail" and event == "fcntl.flock":
            self._channel.emit(FaultFired, fault="locks_fail")
            raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))
        if self._armed == "crash" and (event in _EFFECTS or _opens_to_write(event, arguments)):
            self._effects_left -= 1
            if self._effects_left == 0:
                self._channel.emit(FaultFired, fault="crash")
                self._channel.send("dying")
                signal.raise_signal(signal.SIGKILL)


def _opens_to_write(event: str, arguments: tuple[Any, ...]) -> bool:
    return event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
