"""Writes files so that a crash leaves the old content or the new, and reads their ends."""

import os
import tempfile
from pathlib import Path

BLOCK = 64 * 1024


def replace(path: Path, content: bytes, mode: int = 0o600) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(draft, path)
    except OSError:
        Path(draft).unlink(missing_ok=True)
        raise


def open_private(path: str, flags: int) -> int:
    """An `opener` for files that cannot be replaced, since a job keeps them open."""
    return os.open(path, flags, 0o600)


def last_bytes(path: Path, count: int) -> str:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - count))
        return file.read(count).decode(errors="replace")


def last_lines(path: Path, count: int) -> str:
    size, wanted = path.stat().st_size, BLOCK
    while True:
        lines = last_bytes(path, wanted).removesuffix("\n").split("\n")
        if len(lines) > count or wanted >= size:
            return "\n".join(lines[-count:])
        wanted *= 4
