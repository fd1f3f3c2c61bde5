"""What a power cut could take from the files that a target's Python has written.

POSIX keeps a file's bytes only once the file is synced, and its name only once its directory is.
The host keeps this journal, and the world applies it after every process has died. A write that
the host cannot see, such as SQLite's or a child's, counts as kept.
"""

import contextlib
import os
import pickle
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Keeps = Literal["nothing", "names", "everything"]
JOURNALS = "unsynced-*"
_replace = os.replace  # the real one, whatever a target puts in its place
_SQLITE = b"SQLite format 3"


@dataclass(eq=False)
class _File:
    synced: bytes
    mode: int | None = None
    is_open_for_writing: bool = False


@dataclass
class Journal:
    root: str
    now: dict[str, _File | None] = field(default_factory=dict)
    """By path, the file that has that name."""
    synced: dict[str, _File | None] = field(default_factory=dict)
    """The same, as of the directory's last sync."""

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit event, which comes just before its system call."""
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._note_open(self._track(arguments[0]), flags=arguments[2])
        elif event in ("os.rename", "os.link"):
            source = self._track(arguments[0], arguments[2])
            target = self._track(arguments[1], arguments[3])
            if source and target and (event == "os.rename" or not os.path.lexists(target)):
                file = self.now[source] or _found_at(source)
                self.now[target] = file or self.now[target]
                self.now[source] = None if event == "os.rename" else file
        elif event == "os.remove" and (path := self._track(*arguments)):
            self.now[path] = None
        else:
            return
        self._save()

    def note_sync(self, descriptor: int) -> None:
        path = os.readlink(f"/proc/self/fd/{descriptor}")
        if (file := self.now.get(path)) and (found := _found_at(path)):
            file.synced, file.mode = found.synced, found.mode
        self.synced |= {it: file for it, file in self.now.items() if os.path.dirname(it) == path}
        self._save()

    def lose(self, keeps: Keeps) -> list[Path]:
        """Take back what was not synced. Gives the files that have changed."""
        changed = []
        for path, file in (self.now if keeps == "names" else self.synced).items():
            found = _found_at(path)
            is_untouched = file is self.now[path] and not (file and file.is_open_for_writing)
            is_same = (file and file.synced) == (found and found.synced)
            if is_untouched or is_same or (found and found.synced.startswith(_SQLITE)):
                continue
            with contextlib.suppress(FileNotFoundError):  # its directory is gone
                Path(path).unlink(missing_ok=True)
                if file:
                    Path(path).write_bytes(file.synced)
                    os.chmod(path, file.mode or (found and found.mode) or 0o600)
                changed.append(Path(path))
        return changed

    def _note_open(self, path: str | None, flags: int) -> None:
        if not path or flags & os.O_DSYNC:
            return
        if self.now[path] is None and flags & os.O_CREAT:
            self.now[path] = _found_at(path) or _File(b"")
        if file := self.now[path]:
            file.is_open_for_writing = True

    def _track(self, name: Any, directory: int | None = None) -> str | None:
        """Its real path, if it is a file of the world. The event for `open` names no directory."""
        if isinstance(name, int):
            return None
        start = "" if directory is None else "." if directory < 0 else f"/proc/self/fd/{directory}"
        parent, last = os.path.split(os.path.join(start, os.fsdecode(name)))
        if not (start or os.path.isabs(parent)):
            return None
        path = os.path.join(os.path.realpath(parent), last)
        if not path.startswith(self.root + os.sep):
            return None
        if path not in self.now:
            found = _found_at(path)
            if not found and os.path.lexists(path):  # a directory, a link or a pipe
                return None
            self.now[path] = self.synced[path] = found
        return path

    def _save(self) -> None:
        staged = os.path.join(self.root, f"staged-{os.getpid()}")
        Path(staged).write_bytes(pickle.dumps(self))
        _replace(staged, os.path.join(self.root, JOURNALS.replace("*", str(os.getpid()))))


def _found_at(path: str) -> _File | None:
    with contextlib.suppress(OSError):
        if stat.S_ISREG(mode := os.lstat(path).st_mode):
            return _File(Path(path).read_bytes(), stat.S_IMODE(mode))
    return None


def lose_unsynced(root: Path, keeps: Keeps) -> list[Path]:
    changed = []
    for stored in sorted(root.glob(JOURNALS)):
        if keeps != "everything":
            changed += pickle.loads(stored.read_bytes()).lose(keeps)
        stored.unlink()
    return changed
