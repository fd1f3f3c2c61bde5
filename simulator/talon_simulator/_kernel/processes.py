"""Looks at real processes, through /proc."""

import contextlib
import os
import re
import resource
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil

from talon_simulator._threads import Thread, read, thread_of

_HAS_CHILD_LISTS = Path(f"/proc/self/task/{os.getpid()}/children").exists()
_STATUS_BY_LETTER = {
    b"S": psutil.STATUS_SLEEPING,
    b"T": psutil.STATUS_STOPPED,
    b"Z": psutil.STATUS_ZOMBIE,
    b"X": psutil.STATUS_DEAD,
}
_PARENT = re.compile(rb"\nPPid:\t(\d+)")
# A host's pid is handed down as this resource limit, which Linux has not enforced since 2.4.25.
# Unlike a parent or a variable, it survives a double fork, `setsid` and an emptied environment.
_RLIMIT_LOCKS = 10


@dataclass(frozen=True)
class Process:
    """One look at a process. Two that are equal show that it did not run between them."""

    pid: int
    parent: int
    group: int
    status: str
    children: tuple[int, ...]
    threads: tuple[Thread, ...] = ()

    @property
    def resting(self) -> bool:
        return not self.zombie and not self.busy

    @property
    def busy(self) -> bool:
        """Whether some thread will go on by itself: it runs, or waits for the disk."""
        return any(thread.state not in b"STZ" for thread in self.threads)

    @property
    def stopped(self) -> bool:
        return self.status == psutil.STATUS_STOPPED

    @property
    def zombie(self) -> bool:
        return self.status == psutil.STATUS_ZOMBIE


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    cwd: Path
    environment: dict[str, str]
    host_pid: int
    """Of the host that it descends from, which may be dead by now."""


def mark_as_host(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        resource.prlimit(pid, _RLIMIT_LOCKS, (pid, resource.getrlimit(_RLIMIT_LOCKS)[1]))


def _words(pid: int, name: str) -> list[str]:
    # psutil reads these files as text, which turns a carriage return into a newline.
    return os.fsdecode(read(f"/proc/{pid}/{name}")).split("\0")[:-1]


def launch_of(pid: int) -> Launch:
    """How a process was started. Raises `ProcessLookupError` if it is gone."""
    try:
        pairs = (variable.partition("=") for variable in _words(pid, "environ"))
        environment = {name: value for name, _, value in pairs}
        cwd, host_pid = os.readlink(f"/proc/{pid}/cwd"), resource.prlimit(pid, _RLIMIT_LOCKS)[0]
        return Launch(_words(pid, "cmdline"), Path(cwd), environment, host_pid)
    except OSError:
        raise ProcessLookupError(pid) from None


def command_of(pid: int) -> str:
    try:
        return " ".join(_words(pid, "cmdline"))
    except OSError:
        return ""


def children(pid: int) -> tuple[int, ...]:
    try:
        return _children(pid, os.listdir(f"/proc/{pid}/task"))
    except (OSError, psutil.Error):
        return ()


def _children(pid: int, thread_ids: list[str]) -> tuple[int, ...]:
    if not _HAS_CHILD_LISTS:
        # This reads every process of the machine, so it is only for kernels without the lists.
        return tuple(child.pid for child in psutil.Process(pid).children())
    found: list[int] = []
    for thread_id in thread_ids:
        with contextlib.suppress(OSError):
            found += map(int, read(f"/proc/{pid}/task/{thread_id}/children").split())
    return tuple(found)


def inspect(pid: int) -> Process | None:
    """None if it is gone."""
    try:
        thread_ids = os.listdir(f"/proc/{pid}/task")
        offspring = _children(pid, thread_ids)
        status = read(f"/proc/{pid}/task/{pid}/status")
        threads = [thread_of(pid, status)]
        group = 0 if threads[0].state == b"Z" else os.getpgid(pid)
    except (OSError, psutil.Error):
        return None
    for thread_id in map(int, thread_ids):
        if thread_id != pid:
            threads.append(_other_thread(pid, thread_id))
    parent = _PARENT.search(status)
    word = _STATUS_BY_LETTER.get(threads[0].state, psutil.STATUS_RUNNING)
    return Process(pid, int(parent[1]) if parent else 0, group, word, offspring, tuple(threads))


def _other_thread(pid: int, thread_id: int) -> Thread:
    try:
        return thread_of(thread_id, read(f"/proc/{pid}/task/{thread_id}/status"))
    except OSError:
        return Thread(thread_id, b"R", b"")  # it has just ended, so it was running


def state_of(pid: int) -> bytes:
    """The kernel's letter for its first thread. Far cheaper than `inspect`."""
    try:
        return read(f"/proc/{pid}/stat").rpartition(b") ")[2][:1] or b"X"
    except OSError:
        return b"X"


def alive(pid: int) -> bool:
    return state_of(pid) not in (b"Z", b"X")


def tree(roots: Iterable[int]) -> dict[int, Process]:
    found: dict[int, Process] = {}
    pending = list(roots)
    while pending:
        pid = pending.pop()
        if pid not in found and (process := inspect(pid)):
            found[pid] = process
            pending += process.children
    return found
