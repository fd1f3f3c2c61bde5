"""Counts what a host process holds, so that a test can see whether that grows."""

import asyncio
import contextlib
import gc
import os
import sys
import threading
from pathlib import Path

from talon_simulator._host.time.loop import EXECUTOR_THREAD

_MADE = "tempfile.mkstemp"


class Census:
    def __init__(self) -> None:
        self._temporary: list[str] | None = None

    def count(self) -> dict[str, int]:
        gc.collect()  # what it frees is no leak
        # The loop's own pool is bounded, and when it adds a thread depends on the kernel.
        threads = [it for it in threading.enumerate() if not it.name.startswith(EXECUTOR_THREAD)]
        children = _children()
        zombies = sum(map(_is_zombie, children))
        return {
            "descriptors": len(os.listdir("/proc/self/fd")),
            "tasks": len(asyncio.all_tasks()),
            "threads": len(threads),
            "children": len(children) - zombies,
            "zombies": zombies,
            "temporary files": len(self._temporary_files()),
        }

    def _temporary_files(self) -> set[str]:
        """Those in TMPDIR, and those that `tempfile` has made anywhere since the first count."""
        if self._temporary is None:  # a hook slows the whole process, and most never count
            made = self._temporary = []
            sys.addaudithook(lambda it, path: made.extend(path) if it == _MADE else None)
        directory = os.environ.get("TMPDIR")
        listed = [it.path for it in os.scandir(directory)] if directory else []
        return {*listed, *filter(os.path.lexists, self._temporary)}


def _children() -> list[str]:
    found = []
    for listed in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(OSError):  # the thread has ended
            found += listed.read_text().split()
    return found


def _is_zombie(pid: str) -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    return False
