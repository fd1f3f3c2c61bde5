"""Injects the faults that `HostProcess.armed` lists.

An effect is a write, a lock, a launch or a signal. A write is an open for writing, a rename or
a link. The points come from the target's own run, so a sweep over `at` fits any target.
"""

import errno
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from talon_simulator._host.channel import Channel
from talon_simulator._host.taps import diagnostics
from talon_simulator._protocol import messages
from talon_simulator.events import FaultFired

COMMIT_EVENT = "talon_simulator.commit"
"""The audit event of a simulated service that stores something for the target."""
SYNC_EVENT = "talon_simulator.sync"
"""The audit event of an `fsync` or `fdatasync`, of a file or a directory."""
_OF_SYNCS = ("sync_fails", "syncs_fail", "slow_disk")
_FAULTS = ("writes_fail", "no_inodes", "locks_fail", "crash", "stall", "disk_full", *_OF_SYNCS)
# Their first argument is a path. Python has no event for `stat`.
_PATH_EVENTS = ("open", "os.rename", "os.link", "os.remove", "os.mkdir", "os.listdir", "os.scandir")


class Faults:
    def __init__(self, channel: Channel, root: str, before_dying: Callable[[], None]) -> None:
        """`root` holds every file of the world."""
        self._channel = channel
        self._root = root
        self._delay_s = 0
        self._before_dying = before_dying
        self._armed = ""
        self._file_size_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        self._write_failed = False
        self._points_left = 0
        self._is_listening = False

    def arm(self, fault: str, *, limit: int = 0, at: int = 1, seconds: int = 1) -> None:
        if fault not in _FAULTS:
            raise ValueError(f"there is no fault called {fault!r}")
        if not self._is_listening:  # a hook slows the whole process, and most never need this one
            self._is_listening = True
            sys.addaudithook(self._audit)
            # The points are the host's own.
            os.register_at_fork(after_in_child=lambda: setattr(self, "_armed", ""))
        self._armed, self._points_left, self._delay_s = fault, at, seconds
        if fault == "writes_fail":
            # The kernel's signal is the proof that a write really failed.
            signal.signal(signal.SIGXFSZ, lambda *_: setattr(self, "_write_failed", True))
            self._limit_files(limit)

    def disarm(self) -> None:
        self._limit_files(None)
        if self._write_failed and self._armed == "writes_fail":
            self._channel.emit(FaultFired(fault="writes_fail"))
        self._armed, self._write_failed = "", False

    def _limit_files(self, size: int | None) -> None:
        soft, hard = self._file_size_limits
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft if size is None else size, hard))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._armed in ("", "writes_fail"):
            return
        if self._armed == "locks_fail":
            if event == "fcntl.flock":
                self._refuse(errno.ENOLCK)
            return
        if self._armed == "no_inodes":
            if event == "open" and _creates_a_file(arguments[0], flags=arguments[2]):
                self._refuse(errno.ENOSPC)
            return
        if self._armed == "slow_disk":
            uses_a_path = event in _PATH_EVENTS and self._is_in_world(arguments[0])
            if (uses_a_path or event == SYNC_EVENT) and not _is_host_code_on_the_loop():
                self._channel.emit(FaultFired(fault=self._armed))
                time.sleep(self._delay_s)
            return
        if self._armed in _OF_SYNCS:
            if event == SYNC_EVENT:
                self._count_sync()
            return
        is_write = _is_write(event, arguments)
        if self._armed == "disk_full" and (is_write or event == "subprocess.Popen"):
            self._limit_files(None)  # the write that was to fail is over; a child would inherit it
        if is_write or (self._armed != "disk_full" and _is_other_effect(event, arguments)):
            self._points_left -= 1
            if self._points_left == 0:
                self._fire(event)

    def _count_sync(self) -> None:
        self._points_left -= 1
        if self._points_left == 0 or (self._points_left < 0 and self._armed == "syncs_fail"):
            self._refuse(errno.EIO)

    def _is_in_world(self, path: Any) -> bool:
        is_path = isinstance(path, str | bytes | os.PathLike)
        return is_path and os.fsdecode(path).startswith(self._root + os.sep)

    def _refuse(self, number: int) -> None:
        self._channel.emit(FaultFired(fault=self._armed))
        raise OSError(number, os.strerror(number))

    def _fire(self, event: str) -> None:
        self._channel.emit(FaultFired(fault=self._armed))
        if self._armed == "crash":
            self._before_dying()
            self._channel.send(messages.Dying())
            signal.raise_signal(signal.SIGKILL)
        elif self._armed == "stall":
            time.sleep(1)
        elif event == "open":
            self._limit_files(0)
        else:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def sync(fd: Any) -> None:
    """Stands for `fsync`. Only processes are killed here, so the page cache is enough."""
    sys.audit(SYNC_EVENT)


def _is_host_code_on_the_loop() -> bool:
    """A real host that held up its own loop would be taken for the target doing so."""
    return (
        threading.current_thread() is threading.main_thread()
        and not diagnostics.is_in_target_code()
    )


def _creates_a_file(path: Any, flags: int) -> bool:
    if isinstance(path, int) or not flags & os.O_CREAT:
        return False
    # The event leaves out the directory that a relative path starts from.
    return bool(flags & os.O_EXCL) or (os.path.isabs(path) and not os.path.exists(path))


def _is_write(event: str, arguments: tuple[Any, ...]) -> bool:
    if event == "open":
        return bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
    return event in ("os.link", "os.rename")


def _is_other_effect(event: str, arguments: tuple[Any, ...]) -> bool:
    if event in ("os.kill", "os.killpg"):
        return bool(arguments[1])
    return event in ("fcntl.flock", "subprocess.Popen", COMMIT_EVENT)
