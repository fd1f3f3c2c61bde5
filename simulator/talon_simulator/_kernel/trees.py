"""Work on whole directories that every case pays for, with as few system calls as it takes."""

import os
import stat
from pathlib import Path


class Snapshot:
    """A small directory of plain files, held in memory."""

    def __init__(self, directory: Path) -> None:
        self._entries = [
            (str(path.relative_to(directory)), None if path.is_dir() else path.read_bytes())
            for path in sorted(directory.rglob("*"))
        ]

    def write(self, directory: Path) -> None:
        directory.mkdir(parents=True)
        for name, content in self._entries:
            if content is None:
                os.mkdir(f"{directory}/{name}")
            else:
                with open(f"{directory}/{name}", "xb", buffering=0) as file:
                    file.write(content)


def retime(directory: Path, span: tuple[float, float], mtime: float) -> None:
    """Give `mtime` to all that was last changed within `span`. Leaves out `.git`."""
    earliest, latest = span
    pending = [str(directory)]
    while pending:
        try:
            parent = os.open(path := pending.pop(), os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            continue
        # Names relative to an open directory spare the kernel a walk from the root for each file.
        try:
            for name in (".", *os.listdir(parent)):
                try:
                    found = os.lstat(name, dir_fd=parent)
                    if name != "." and stat.S_ISDIR(found.st_mode):
                        pending += [] if name == ".git" else [f"{path}/{name}"]
                    elif earliest <= found.st_mtime <= latest:
                        os.utime(name, (mtime, mtime), dir_fd=parent, follow_symlinks=False)
                except FileNotFoundError:
                    continue
        finally:
            os.close(parent)
