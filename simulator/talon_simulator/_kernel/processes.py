"""Looks at the real processes of a world."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil

_HAS_CHILD_LISTS = Path(f"/proc/self/task/{os.getpid()}/children").exists()
_RESTING = {psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED}
_STATUS_BY_LETTER = {
    b"S": psutil.STATUS_SLEEPING,
    b"T": psutil.STATUS_STOPPED,
    b"Z": psutil.STATUS_ZOMBIE,
    b"X": psutil.STATUS_DEAD,
}


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    group: int
    status: str
    children: tuple[int, ...]

    @property
    def resting(self) -> bool:
        return self.status in _RESTING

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


def launch_of(pid: int) -> Launch:
    """How a process was started. Raises `ProcessLookupError` if it is gone."""
    try:
        if not _HAS_CHILD_LISTS:
            process = psutil.Process(pid)
            return Launch(process.cmdline(), Path(process.cwd()), process.environ())
        # psutil reads these as text, which turns a carriage return into a newline.
        argv, variables = (
            os.fsdecode(_read(f"/proc/{pid}/{name}")).split("\0")[:-1]
            for name in ("cmdline", "environ")
        )
        environment = {name: value for name, _, value in (it.partition("=") for it in variables)}
        return Launch(argv, Path(os.readlink(f"/proc/{pid}/cwd")), environment)
    except (OSError, psutil.Error):
        raise ProcessLookupError(pid) from None


def children(pid: int) -> tuple[int, ...]:
    found: list[int] = []
    with contextlib.suppress(OSError, psutil.Error):
        if not _HAS_CHILD_LISTS:
            return tuple(child.pid for child in psutil.Process(pid).children())
        # psutil reads every process of the machine to answer this; the kernel's list is direct.
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
    return tuple(found)


def _read(path: str) -> bytes:
    descriptor, content = os.open(path, os.O_RDONLY), b""
    try:
        while chunk := os.read(descriptor, 4096):
            content += chunk
        return content
    finally:
        os.close(descriptor)


def inspect(pid: int) -> Process | None:
    try:
        offspring = children(pid)
        status, parent, group = _state(pid)
    except (OSError, ValueError, psutil.Error):
        return None
    return Process(pid, parent, 0 if status == psutil.STATUS_ZOMBIE else group, status, offspring)


def _state(pid: int) -> tuple[str, int, int]:
    return _from_proc(pid) if _HAS_CHILD_LISTS else _from_psutil(pid)


def _from_proc(pid: int) -> tuple[str, int, int]:
    """Several times faster than psutil, and the scheduler asks at every step."""
    letter, parent, group, _ = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split(maxsplit=3)
    return _STATUS_BY_LETTER.get(letter, psutil.STATUS_RUNNING), int(parent), int(group)


def _from_psutil(pid: int) -> tuple[str, int, int]:
    process = psutil.Process(pid)
    status = process.status()
    return status, process.ppid(), 0 if status == psutil.STATUS_ZOMBIE else os.getpgid(pid)


def alive(pid: int) -> bool:
    try:
        return _state(pid)[0] not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    except (OSError, ValueError, psutil.Error):
        return False


def tree(roots: Iterable[int]) -> dict[int, Process]:
    found: dict[int, Process] = {}
    pending = list(roots)
    while pending:
        pid = pending.pop()
        if pid not in found and (process := inspect(pid)):
            found[pid] = process
            pending += process.children
    return found
