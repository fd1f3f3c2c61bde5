"""Gives the cases of a bug's id, from the baseline or from the reports made on this machine."""

import contextlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path

from talon_conformance._report.bugs import bugs_of, digest_of_reason
from talon_conformance._report.model import Report
from talon_conformance._selection import case_behind
from talon_conformance.targets._cache import cache_entry
from talon_simulator.errors import MachineUnfit

_MOST_BUGS = 2000


def remember(report: Report) -> None:
    if not (bugs := bugs_of(report)):
        return
    ran = {case.id for case in report.cases()}
    # `merge` needs no cache for anything else, and must not fail for the lack of one.
    with contextlib.suppress(MachineUnfit, OSError), cache_entry("bugs") as path:
        index = _read(path)
        for bug in bugs:
            digest = bug.id.partition(":")[2]
            index[digest] = sorted(set(index.pop(digest, [])) - ran | set(bug.cases))
        path.write_text(json.dumps(dict(list(index.items())[-_MOST_BUGS:])), encoding="utf-8")


def cases_of(digest: str, reasons: Mapping[str, str], all_cases: Collection[str]) -> list[str]:
    """Empty if it knows no such bug. `reasons` are the baseline's."""
    found = [case for case, reason in reasons.items() if digest_of_reason(reason) == digest]
    if not found:
        with cache_entry("bugs") as path:
            found = _read(path).get(digest, [])
    return sorted(set(map(case_behind, found)).intersection(all_cases))


def _read(path: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}
