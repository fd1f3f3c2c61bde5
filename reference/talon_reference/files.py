"""Private, atomic and bounded file access."""

import contextlib
import errno
import fcntl
import logging
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PRIVATE = 0o600
# A writer needs a lock for milliseconds. One that keeps it this long is stopped or stuck.
LOCK_TIMEOUT_S, _LOCK_POLL_S = 30, 0.05
logger = logging.getLogger(__name__)


def write_atomically(path: Path, content: bytes, mode: int = PRIVATE) -> None:
    """Raises only if the file is unchanged, so that a caller can undo its other steps."""
    _replace(path, content, mode)
    try:
        sync_directory(path.parent)
    except OSError as error:
        # Every reader sees the new content by now. Only a power cut could still take it back.
        logger.warning("%s is written, but may not survive a power cut: %s", path, error)


def write_durably(path: Path, content: bytes) -> None:
    """For a caller that goes on to delete something. If it raises, the file may have changed."""
    _replace(path, content, PRIVATE)
    sync_directory(path.parent)


def _replace(path: Path, content: bytes, mode: int) -> None:
    descriptor, staged = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(staged, path)
    except BaseException:
        Path(staged).unlink(missing_ok=True)
        raise


def sync_directory(path: Path) -> None:
    """A rename is durable only once its directory is."""
    directory = os.open(path, os.O_RDONLY)
    try:
        os.fsync(directory)
    except OSError as error:
        # Some network and shared file systems cannot sync a directory at all.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(directory)


def create_private(path: Path) -> BinaryIO:
    return open(path, "ab", opener=lambda name, flags: os.open(name, flags, PRIVATE))


def open_regular(path: str | Path) -> BinaryIO:
    """A run chooses what lies at some of these paths, and reading a pipe would never end."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(f"{path} is not a regular file")
    return open(descriptor, "rb")


def raise_shortage(error: Exception) -> None:
    """For those who take an unreadable file for an absent one. This one will soon be readable."""
    if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
        raise error


def head(path: str | Path, size: int) -> bytes:
    with open_regular(path) as file:
        return file.read(size)


def head_text(path: str | Path, size: int) -> str:
    return head(path, size).decode("utf-8-sig", errors="replace")


def line_in(path: Path) -> str:
    """What one of git's small files says, or nothing if it cannot be read."""
    try:
        return os.fsdecode(head(path, 8192)).strip()
    except OSError as error:
        raise_shortage(error)
        return ""


def tail(path: str | Path, size: int) -> bytes:
    with open_regular(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return file.read(size)


def take_lock(descriptor: int, name: Path, deadline: float | None = None) -> None:
    """By polling, since `flock` has no timeout."""
    deadline = deadline or time.monotonic() + LOCK_TIMEOUT_S
    while True:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        if time.monotonic() >= deadline:
            raise TimeoutError(f"another process has held {name} for {LOCK_TIMEOUT_S} s")
        time.sleep(_LOCK_POLL_S)


@contextlib.contextmanager
def locked_directory(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        take_lock(descriptor, path)
        yield
    finally:
        os.close(descriptor)


def make_private_directory(path: Path) -> None:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
