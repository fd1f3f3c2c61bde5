"""Reads what the hosts saved while they ran under coverage.py."""

from collections.abc import Iterator
from pathlib import Path

import coverage


def saved_in(measured: Path, name: str = ".coverage") -> Iterator[coverage.CoverageData]:
    """One for each process."""
    for path in measured.glob(f"{name}.*"):
        if not path.name.endswith("-journal"):
            data = coverage.CoverageData(str(path))
            data.read()
            yield data
