"""Work on whole directories that every case pays for, with as few system calls as it takes."""

import contextlib
import os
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
    # Names relative to an open directory spare the kernel a walk from the root for each file.
    for _, directories, files, parent in os.fwalk(directory):
        directories[:] = [name for name in directories if name != ".git"]
        for name in (".", *files):
            with contextlib.suppress(FileNotFoundError):
                if earliest <= os.lstat(name, dir_fd=parent).st_mtime <= latest:
                    os.utime(name, (mtime, mtime), dir_fd=parent, follow_symlinks=False)
