"""Counts what a host process holds, so that a test can see whether that grows."""

import asyncio
import contextlib
import gc
import os
import threading
from pathlib import Path

from talon_simulator._host.time.loop import EXECUTOR_THREAD


def count() -> dict[str, int]:
    gc.collect()  # what it frees is no leak
    # The loop's own pool is bounded, and when it adds a thread depends on the kernel.
    threads = [it for it in threading.enumerate() if not it.name.startswith(EXECUTOR_THREAD)]
    return {
        "descriptors": len(os.listdir("/proc/self/fd")),
        "tasks": len(asyncio.all_tasks()),
        "threads": len(threads),
        "zombies": sum(map(_is_zombie, _children())),
        "temporary files": len(os.listdir(os.environ["TMPDIR"])) if "TMPDIR" in os.environ else 0,
    }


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
