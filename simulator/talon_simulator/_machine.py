"""Scratch directories, and the checks that keep a machine's faults from passing for a target's."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from talon_simulator.errors import MachineUnfit

# More than a case writes at once, so that room runs low before any write is refused.
MIN_FREE_BYTES, MIN_FREE_FILES = 32 << 20, 256
_MEMORY, _ROOM_IN_MEMORY_BYTES = Path("/dev/shm"), 4 << 30
_PREFIX, _OWNER = "talon-", "owner.lock"
_REMEDY = "set TMPDIR to another directory"


def scratch_parent() -> Path:
    """`TMPDIR` if it is set. Otherwise memory, where that has room and may hold programs."""
    if "TMPDIR" not in os.environ and os.access(_MEMORY, os.W_OK):
        found = os.statvfs(_MEMORY)
        has_room = found.f_bavail * found.f_frsize >= _ROOM_IN_MEMORY_BYTES
        if has_room and not found.f_flag & os.ST_NOEXEC:
            return _MEMORY
    # Not `tempfile`'s choice, which passes over a full disk and may end in the working directory.
    for name in (*(os.environ.get(it) for it in ("TMPDIR", "TEMP", "TMP")), "/tmp", "/var/tmp"):
        if name and os.path.isdir(name) and os.access(name, os.W_OK):
            return Path(name).absolute()
    raise MachineUnfit(f"there is no directory for temporary files to write to; {_REMEDY}")


@contextlib.contextmanager
def scratch_directory(parent: Path | None = None) -> Iterator[Path]:
    """A directory that can hold worlds. If this process is killed, the next one removes it."""
    parent = parent or scratch_parent()
    _remove_abandoned(parent)
    check_room(parent)
    directory = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
    # The kernel drops the lock however its holder ends, and unlike a pid it is never reused.
    # The file gets its name only once it is locked, so no one sees a live run's file unlocked.
    with (directory / "unclaimed").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (directory / "unclaimed").rename(directory / _OWNER)
            check_programs_run(directory)
            yield directory
        finally:
            _remove(directory)


def check_room(directory: Path, remedy: str = _REMEDY) -> None:
    found = os.statvfs(directory)
    free_bytes = found.f_bavail * found.f_frsize
    # A file system with no fixed size, or no fixed number of files, gives a total of 0.
    if found.f_blocks and free_bytes < MIN_FREE_BYTES:
        lack = f"{free_bytes >> 20} MiB are free, and the kit needs {MIN_FREE_BYTES >> 20} to spare"
    elif found.f_files and found.f_favail < MIN_FREE_FILES:
        lack = f"it has room for only {found.f_favail} more files"
    else:
        return
    raise MachineUnfit(f"the disk of {directory} is full: {lack}. Make room, or {remedy}")


def check_programs_run(directory: Path, remedy: str = _REMEDY) -> None:
    """By trying, since a mount option is only one of the ways to forbid it."""
    try:
        with tempfile.TemporaryDirectory(dir=directory) as place:
            (program := Path(place, "probe")).write_text("#!/bin/sh\n")
            program.chmod(0o700)
            subprocess.run([program], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "strerror", error)
        problem = f"cannot write and run a program in {directory} ({cause})"
        raise MachineUnfit(f"{problem}. If it is mounted noexec, {remedy}") from None


class RoomWatch:
    """Remembers that the disk was full, as it may no longer be when a story ends."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._lack: MachineUnfit | None = None

    def check(self) -> None:
        if self._lack is None:
            try:
                check_room(self._directory)
            except MachineUnfit as lack:
                self._lack = lack
        if self._lack:
            raise self._lack

    @contextlib.contextmanager
    def deciding(self) -> Iterator[None]:
        """On a full disk, neither a story's failure nor its success says anything."""
        try:
            yield
        except Exception:
            self.check()
            raise
        self.check()


def _remove_abandoned(parent: Path) -> None:
    for owner in parent.glob(f"{_PREFIX}*/{_OWNER}"):
        # Locking fails while the directory's run is alive.
        with contextlib.suppress(OSError):
            if not owner.parent.is_symlink() and owner.parent.stat().st_uid == os.getuid():
                with owner.open("r+") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(owner.parent)


def _remove(directory: Path) -> None:
    """The lock goes last, so that a removal that is cut short is taken up by the next run."""
    for parent, names, _ in os.walk(directory):
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path):  # a story may have made a directory read-only
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    for child in directory.glob("*"):
        shutil.rmtree(child, ignore_errors=True)
    shutil.rmtree(directory, ignore_errors=True)


def library_path() -> dict[str, str]:
    """For an otherwise empty environment. Some Pythons cannot start without it."""
    return {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
