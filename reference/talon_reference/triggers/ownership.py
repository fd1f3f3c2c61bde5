"""Two processes can share an agent's state, as during an upgrade. Only one may own its triggers.

Otherwise each would terminate the other's ordinary triggers, and send each wake a second time.
"""

import fcntl
from pathlib import Path
from typing import BinaryIO

from talon_reference import files
from talon_reference.errors import Refusal


class Ownership:
    def __init__(self, directory: Path) -> None:
        self._path = directory / "owner.lock"
        self._lock: BinaryIO | None = None

    @property
    def is_ours(self) -> bool:
        return self._lock is not None

    def take(self) -> None:
        if self.is_ours:
            return
        files.make_private_directory(self._path.parent)
        lock = files.create_private(self._path)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            lock.close()
            if isinstance(error, BlockingIOError):
                raise Refusal(f"another process holds {self._path}, and so the triggers") from None
            raise
        self._lock = lock

    def give_up(self) -> None:
        if self._lock:
            self._lock.close()
        self._lock = None
