"""Places in the cache, and the locks that keep runs out of each other's way."""

import contextlib
import fcntl
import hashlib
import os
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from talon_conformance._files import cache_directory
from talon_simulator import _machine
from talon_simulator.errors import MachineUnfit

_REMEDY = "set TALON_CONFORMANCE_CACHE to another directory"
_leases: dict[int, IO[str]] = {}
"""By the id of what holds each."""


@contextlib.contextmanager
def cache_entry(kind: str, *key: object) -> Iterator[Path]:
    """A place in the cache, to be used by one process at a time. It may not exist yet."""
    entry = cache_directory() / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    with _lock_file_of(entry) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # If this process is killed, a uv that it started goes on writing, and so keeps the lock.
        os.set_inheritable(lock.fileno(), True)
        try:
            yield entry
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # or a build's daemon would keep it too


def check_cache(*, holds_programs: bool) -> None:
    """Before anything is added to it."""
    _machine.check_room(cache_directory(), _REMEDY)
    if holds_programs:
        _machine.check_programs_run(cache_directory(), _REMEDY)


def lease(place: Path, holder: object) -> None:
    """Mark it as in use until `holder` is released or collected, or the process ends."""
    fcntl.flock(lock := _lock_file_of(place), fcntl.LOCK_SH)
    _hold(lock, holder)


def hand_over(holder: object, successor: object) -> None:
    if lock := _leases.pop(id(holder), None):
        _hold(lock, successor)


def release(holder: object) -> None:
    _end_lease(id(holder))


def is_leased(place: Path) -> bool:
    """Ask only within the entry's `cache_entry`, where nobody else can take a lease."""
    with _lock_file_of(place) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _hold(lock: IO[str], holder: object) -> None:
    _leases[id(holder)] = lock
    weakref.finalize(holder, _end_lease, id(holder))


def _end_lease(holder_id: int) -> None:
    if lock := _leases.pop(holder_id, None):
        lock.close()


def _lock_file_of(place: Path) -> IO[str]:
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        return place.with_suffix(".lock").open("w+")
    except OSError as error:
        problem = f"cannot write to the cache {cache_directory()}: {error.strerror}"
        raise MachineUnfit(f"{problem}; {_REMEDY}") from None
