"""Remembers which cases the suite has and where, so that a run collects only what it needs."""

import contextlib
import functools
import json
import os
from collections.abc import Callable
from pathlib import Path

import talon_simulator
from talon_conformance import _files
from talon_conformance._selection import digest_of
from talon_conformance.targets._cache import cache_entry
from talon_simulator.errors import MachineUnfit

Index = dict[str, str]
"""The module of each case, by the case's id. For a project's case, the path of its file."""


@functools.cache
def kit_stamp() -> str:
    """Changes with any of the kit's own files."""
    stamps = []
    for root in (_files.SUITE.parent, _files.FIXTURES, Path(talon_simulator.__file__).parent):
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = set(subfolders) - {"__pycache__", "baselines", "bundled"}
            for path in (os.path.join(folder, name) for name in names):
                found = os.stat(path)
                stamps.append(f"{path} {found.st_size} {found.st_mtime_ns}")
    return digest_of(stamps)


def remembered(collect: Callable[[], Index], folder: Path = _files.SUITE, stamp: str = "") -> Index:
    """`stamp` is that of a project's `folder`."""
    stamp += kit_stamp()
    # A command that needs the cache for more than this says what is wrong with it.
    with contextlib.suppress(MachineUnfit, OSError), cache_entry("cases", folder) as path:
        with contextlib.suppress(FileNotFoundError, ValueError):
            stored, index = json.loads(path.read_bytes())
            if stored == stamp:
                return dict(index)
        index = collect()
        path.write_text(json.dumps([stamp, index]))
        return index
    return collect()
