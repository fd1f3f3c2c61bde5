"""Injects the faults that `HostProcess.armed` lists.

An effect is a write, a lock, a launch or a signal. A write is an open for writing, a rename or
a link. The points come from the target's own run, so a sweep over `at` fits any target.
"""

import asyncio
import errno
import os
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from talon_simulator._host.channel import Channel
from talon_simulator._host.faults.holds import Holds
from talon_simulator._host.taps import diagnostics
from talon_simulator._protocol import messages
from talon_simulator._unsynced import Journal
from talon_simulator.events import FaultFired

COMMIT_EVENT = "talon_simulator.commit"
"""The audit event of a simulated service that stores something for the target."""
SYNC_EVENT = "talon_simulator.sync"
"""The audit event of an `fsync` or `fdatasync`, of a file or a directory."""
_OF_SYNCS = ("sync_fails", "syncs_fail", "slow_disk")
_FAULTS = (
    *("writes_fail", "no_inodes", "no_descriptors", "locks_fail", "disk_full", *_OF_SYNCS),
    *("crash", "power_cut", "stall", "hold", "program_fails"),
)
_NEW_DESCRIPTOR_EVENTS = ("open", "os.listdir", "os.scandir", "subprocess.Popen", "socket.__new__")
# Below the target's frames, the simulator looks at threads as often as real time allows. What an
# import opens depends on what happens to be loaded already.
_OPEN_UNPREDICTABLY = ("talon_simulator.", "importlib._bootstrap")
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
        self._points_left = self._refusals_left = 0
        self._is_listening = False
        self._holds: Holds | None = None
        self.services: list[object] = []
        """Those of the host whose calls the target awaits. A real one may be slow."""
        self._journal = Journal(os.path.realpath(root))
        self._seen: set[tuple[str, str]] = set()
        self._own_work = threading.local()

    def arm(self, fault: str, *, limit: int = 0, at: int = 1, seconds: int = 1) -> None:
        if fault not in _FAULTS:
            raise ValueError(f"there is no fault called {fault!r}")
        if not self._is_listening:  # a hook slows the whole process, and most never need this one
            self._is_listening = True
            sys.addaudithook(self._audit)
            self._watch_launches(subprocess.Popen)
            # The points are the host's own.
            os.register_at_fork(after_in_child=lambda: setattr(self, "_armed", ""))
        self._armed, self._points_left, self._delay_s = fault, at, seconds
        self._seen.clear()
        self._refusals_left = limit or -1
        if fault == "hold":
            self._holds = self._holds or Holds(
                asyncio.get_running_loop(), self.services, self._report
            )
            self._holds.arm(at, seconds, limit)
        if fault == "writes_fail":
            # The kernel's signal is the proof that a write really failed.
            signal.signal(signal.SIGXFSZ, lambda *_: setattr(self, "_write_failed", True))
            self._limit_files(limit)

    @property
    def hold_points(self) -> int:
        return self._holds.passed if self._holds else 0

    def disarm(self) -> None:
        self._limit_files(None)
        if self._holds:
            self._holds.disarm()
        if self._write_failed and self._armed == "writes_fail":
            self._channel.emit(FaultFired(fault="writes_fail"))
        self._armed, self._write_failed = "", False

    def _limit_files(self, size: int | None) -> None:
        soft, hard = self._file_size_limits
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft if size is None else size, hard))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._armed in ("", "writes_fail", "program_fails") or vars(self._own_work):
            return
        if self._armed == "hold":
            if self._holds and (what := self._shared_use(event, arguments)):
                self._holds.in_thread(what)
            return
        if self._armed == "no_descriptors":
            if event in _NEW_DESCRIPTOR_EVENTS and not _is_called_from(_OPEN_UNPREDICTABLY):
                self._count_descriptor(arguments[0])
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
        if self._armed == "power_cut" and event in (*_PATH_EVENTS, SYNC_EVENT):
            self._keep_journal(event, arguments)

    def _watch_launches(self, popen: Any) -> None:
        """An audit hook could refuse a launch, but not replace the program."""
        execute = popen._execute_child

        def launch(process: Any, words: Any, program: Any, *rest: Any) -> None:
            if self._armed == "program_fails":
                self._points_left -= 1
                if self._points_left == 0:
                    self._channel.emit(FaultFired(fault=self._armed))
                    words, program = ["/bin/false"], None
            execute(process, words, program, *rest)

        popen._execute_child = launch

    def _keep_journal(self, event: str, arguments: tuple[Any, ...]) -> None:
        self._own_work.is_under_way = True  # or the journal's own files would count as points
        try:
            if event == SYNC_EVENT:
                self._journal.note_sync(*arguments)
            elif diagnostics.target_stack():
                self._journal.note(event, arguments)
        finally:
            del self._own_work.is_under_way

    def _shared_use(self, event: str, arguments: tuple[Any, ...]) -> str | None:
        """In words, if another operation could see it or change its result."""
        if event in _PATH_EVENTS and event != "os.mkdir" and self._is_in_world(arguments[0]):
            path = os.fsdecode(arguments[1 if event in ("os.rename", "os.link") else 0])
            # Only a file with this name matters to others, not a directory or a temporary file.
            is_private = event == "open" and (arguments[2] & os.O_EXCL or os.path.isdir(path))
            return None if is_private else f"{event.removeprefix('os.')} of {_kind_of(path)}"
        return event.rpartition(".")[2] if _is_other_effect(event, arguments) else None

    def _count_descriptor(self, subject: Any) -> None:
        name = subject if isinstance(subject, str) else str(getattr(subject, "name", ""))
        # Source is read for a traceback, unless an earlier one has cached it.
        if isinstance(subject, int) or name.endswith(".py"):
            return
        if stack := diagnostics.target_stack():
            self._points_left -= (stack[0], _kind_of(name)) not in self._seen
            self._seen.add((stack[0], _kind_of(name)))
            if self._points_left <= 0 and self._refusals_left:
                self._refusals_left -= 1
                self._refuse(errno.EMFILE)

    def _report(self, where: str) -> None:
        self._channel.emit(FaultFired(fault=self._armed, detail=where))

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
        if self._armed in ("crash", "power_cut"):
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
    """Stands for `fsync`. A power cut is simulated too, so the page cache is enough."""
    sys.audit(SYNC_EVENT, fd if isinstance(fd, int) else fd.fileno())


def _kind_of(path: str) -> str:
    """A file's name without its ids, so that the files of all jobs count as one."""
    return re.sub(r"[^.]*\d[^.]*", "*", os.path.basename(path))


def _is_called_from(packages: tuple[str, ...]) -> bool:
    """For the audit hook: whether code in one of these raised the event."""
    caller = sys._getframe(1).f_back
    return caller is not None and str(caller.f_globals.get("__name__")).startswith(packages)


def _is_host_code_on_the_loop() -> bool:
    """A real host that held up its own loop would be taken for the target doing so."""
    return threading.current_thread() is threading.main_thread() and not diagnostics.target_stack()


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
