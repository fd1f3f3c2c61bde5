"""Private, atomic and bounded file access."""

import os
import stat
import tempfile
from pathlib import Path
from typing import BinaryIO

PRIVATE = 0o600


def write_atomically(path: Path, content: bytes, mode: int = PRIVATE) -> None:
    descriptor, staged = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(staged, path)
    finally:
        Path(staged).unlink(missing_ok=True)
    # The rename itself is durable only once the directory is.
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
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


def head(path: str | Path, size: int) -> bytes:
    with open_regular(path) as file:
        return file.read(size)


def head_text(path: str | Path, size: int) -> str:
    return head(path, size).decode("utf-8-sig", errors="replace")


def tail(path: str | Path, size: int) -> str:
    with open_regular(path) as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        text = file.read(size).decode(errors="replace")
    # The cut may have split a character.
    return text.lstrip("\ufffd") if start else text


def make_private_directory(path: Path) -> None:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
