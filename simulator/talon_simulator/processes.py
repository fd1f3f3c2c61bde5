"""Looks at the real processes of a world."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil

_HAS_CHILD_LISTS = Path(f"/proc/self/task/{os.getpid()}/children").exists()
_RESTING = {psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED}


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


def children(pid: int) -> tuple[int, ...]:
    found: list[int] = []
    with contextlib.suppress(OSError, psutil.Error):
        if not _HAS_CHILD_LISTS:
            return tuple(child.pid for child in psutil.Process(pid).children())
        # psutil reads every process of the machine to answer this; the kernel's list is direct.
        for thread in os.listdir(f"/proc/{pid}/task"):
            with (
                contextlib.suppress(OSError),
                open(f"/proc/{pid}/task/{thread}/children") as listed,
            ):
                found += map(int, listed.read().split())
    return tuple(found)


def inspect(pid: int) -> Process | None:
    try:
        offspring = children(pid)
        process = psutil.Process(pid)
        with process.oneshot():
            status, parent = process.status(), process.ppid()
        group = 0 if status == psutil.STATUS_ZOMBIE else os.getpgid(pid)
    except (OSError, psutil.Error):
        return None
    return Process(pid, parent, group, status, offspring)


def alive(pid: int) -> bool:
    process = inspect(pid)
    return process is not None and not process.zombie and process.status != psutil.STATUS_DEAD


def tree(roots: Iterable[int]) -> dict[int, Process]:
    found: dict[int, Process] = {}
    pending = list(roots)
    while pending:
        pid = pending.pop()
        if pid not in found and (process := inspect(pid)):
            found[pid] = process
            pending += process.children
    return found
