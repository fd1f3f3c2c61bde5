"""Directories that last for one task, and are cleared up later if their process dies."""

import asyncio
import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

_PREFIX = ".talon-scratch-"


@contextlib.asynccontextmanager
async def scratch_directory(parent: Path | None = None) -> AsyncIterator[Path]:
    """In `parent`, or else among the temporary files."""
    stack = contextlib.ExitStack()
    held = _held_directory(parent or Path(tempfile.gettempdir()))
    making = asyncio.ensure_future(asyncio.to_thread(stack.enter_context, held))

    async def remove() -> None:
        await asyncio.wait([making])
        await asyncio.to_thread(stack.close)

    try:
        yield await asyncio.shield(making)
    finally:
        await asyncio.shield(remove())


@contextlib.contextmanager
def _held_directory(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    for other in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), _locked(other):
            # One that is empty may be so new that its maker has yet to lock it.
            if other.stat().st_uid == os.geteuid() and any(other.iterdir()):
                _remove(other)
    directory = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with _locked(directory, fcntl.LOCK_EX):
        try:
            yield directory
        finally:
            _remove(directory)


@contextlib.contextmanager
def _locked(directory: Path, how: int = fcntl.LOCK_EX | fcntl.LOCK_NB) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def _remove(directory: Path) -> None:
    # Tests, and Go's module cache, leave directories that their owner may not write to.
    for parent, names, _ in os.walk(directory):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                with contextlib.suppress(OSError):
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(directory, ignore_errors=True)
