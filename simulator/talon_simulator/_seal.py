"""Tells a cached directory that is as it was made from one that was cut short or damaged."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_FILE = "seal.json"
_SECOND_NS = 10**9


class Seal:
    """The size, mode and time of each file. To read them all would take seconds on every run.

    Files that come later are no damage: Python adds byte code, and some libraries a cache.
    """

    def __init__(self, directory: Path, stamps: dict[str, list[int]]) -> None:
        self._directory = directory
        self.stamps = stamps

    @classmethod
    def of(cls, directory: Path) -> "Seal":
        seal = cls(directory, {})
        seal.note(it for it in files_below(directory, directory) if it != _FILE)
        return seal

    @classmethod
    def read(cls, directory: Path) -> "Seal | None":
        try:
            stamps = json.loads((directory / _FILE).read_bytes())
        except (OSError, ValueError):
            return None
        return cls(directory, stamps) if stamps and isinstance(stamps, dict) else None

    def note(self, names: Iterable[str]) -> None:
        """These files are as they should be."""
        self.stamps |= {name: self._stamp(name) for name in names}

    def write(self) -> None:
        (self._directory / _FILE).write_text(json.dumps(self.stamps))

    def remove(self) -> None:
        """Before a change, so that one which is cut short does not pass for whole."""
        (self._directory / _FILE).unlink()

    def damaged(self) -> list[str]:
        return [name for name, then in self.stamps.items() if not self._is_as(then, name)]

    def _is_as(self, then: list[int], name: str) -> bool:
        now = self._stamp(name)
        # An archive or an image layer may keep only whole seconds.
        return now == then or now == [*then[:-1], then[-1] - then[-1] % _SECOND_NS]

    def _stamp(self, name: str) -> list[int]:
        try:
            found = os.stat(f"{self._directory}/{name}")
        except OSError:
            return [0]
        return [found.st_size, found.st_mode, found.st_mtime_ns]


def is_intact(directory: Path) -> bool:
    return (seal := Seal.read(directory)) is not None and not seal.damaged()


def files_below(directory: Path, root: Path) -> Iterator[str]:
    """By their paths from `root`, less byte code."""
    for parent, folders, names in os.walk(directory):
        folders[:] = set(folders) - {"__pycache__"}
        yield from (f"{parent}/{name}".removeprefix(f"{root}/") for name in names)
