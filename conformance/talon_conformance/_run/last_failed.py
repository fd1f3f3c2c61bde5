"""Remembers, for each target, the cases that failed when they last ran."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from talon_conformance._report.model import Report
from talon_conformance._selection import case_behind
from talon_conformance.targets._cache import cache_entry


def read(target: str, host: str) -> set[str]:
    with _file_of(target, host) as path:
        return _ids_in(path)


def update(target: str, report: Report) -> None:
    ran = {case.id for case in report.cases()}
    failed = {
        case_behind(it.id)
        for it in report.cases()
        if it.status in ("failed", "error") or it.regression or it.gets_further
    }
    with _file_of(target, report.host) as path:
        path.write_text("\n".join(sorted(_ids_in(path) - ran | failed)), encoding="utf-8")


def name_of(target: str) -> str:
    """The same from every directory."""
    return os.path.abspath(target) if os.path.exists(target) else target


@contextlib.contextmanager
def _file_of(target: str, host: str) -> Iterator[Path]:
    with cache_entry("last-failed", name_of(target), host) as path:
        yield path


def _ids_in(path: Path) -> set[str]:
    return set(path.read_text("utf-8", "replace").splitlines()) if path.exists() else set()
