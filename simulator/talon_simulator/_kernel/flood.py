"""Stops a target that writes without end, before it fills the machine's disk or memory."""

import contextlib
import os
import shutil
import time
from pathlib import Path

MOST_OUTPUT_BYTES, MOST_STORED_BYTES = 64 << 20, 1 << 30
# What the trace needs to keep a log record, besides its text.
_RECORD_BYTES = 400
_LOOK_S, _WALK_S = 0.02, 0.25


class Flood:
    """Measures what one world's target writes."""

    def __init__(self, root: Path) -> None:
        self.outputs: set[Path] = set()
        """The files that get its standard output and error."""
        self._root = root
        self._logged_bytes = 0
        self._most_free_bytes = shutil.disk_usage(root).free
        self._next_look = self._next_walk = time.monotonic() + _LOOK_S

    def note_record(self, text: str) -> None:
        self._logged_bytes += len(text) + _RECORD_BYTES

    def excess(self) -> str | None:
        """What it has done too much of. Cheap enough to ask at any time."""
        if (now := time.monotonic()) < self._next_look:
            return None
        self._next_look = now + _LOOK_S
        if self._logged_bytes + sum(map(_size_of, self.outputs)) > MOST_OUTPUT_BYTES:
            return f"more than {MOST_OUTPUT_BYTES >> 20} MiB of output and log records"
        # A walk is slow, and needless while the whole disk has not lost that much.
        free_bytes = shutil.disk_usage(self._root).free
        self._most_free_bytes = max(self._most_free_bytes, free_bytes)
        if self._most_free_bytes - free_bytes > MOST_STORED_BYTES and now >= self._next_walk:
            self._next_walk = now + _WALK_S
            paths = (Path(parent, it) for parent, _, names in os.walk(self._root) for it in names)
            sizes = {path: _size_of(path) for path in paths}
            if sum(sizes.values()) > MOST_STORED_BYTES:
                largest = max(sizes, key=sizes.__getitem__).relative_to(self._root)
                return f"more than {MOST_STORED_BYTES >> 20} MiB of files, the largest {largest}"
        return None


def _size_of(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.lstat().st_blocks * 512
    return 0
