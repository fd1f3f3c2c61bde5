"""Joins the shards of one run into its report."""

from collections import Counter, defaultdict
from pathlib import Path

from talon_conformance import catalogue
from talon_conformance._report.model import CaseResult, Report
from talon_conformance._selection import case_behind, digest_of, first_cases, parts_of_violation
from talon_conformance.errors import BadInput

_SHARED = ("target", "kit", "host", "seed", "contract", "strict", "selection", "baseline_digest")
_AMENDMENTS = ("project_clauses", "waivers")


def merge(shards: list[tuple[Path, Report]]) -> Report:
    _check_one_run(shards)
    _check_each_shard_once(shards)
    first = shards[0][1]
    cases: dict[str, list[CaseResult]] = defaultdict(list)
    stale: dict[str, str] = {}
    for _, shard in shards:
        stale |= shard.stale_baseline
        for clause in shard.clauses:
            cases[clause.id] += clause.cases
    # A shard also holds the clause of any invariant that it saw broken.
    held = {clause.id: clause for _, shard in shards for clause in shard.clauses}
    clauses = [
        held[name].model_copy(update={"cases": sorted(cases[name], key=lambda case: case.id)})
        for name in catalogue.CLAUSES
        if name in held
    ]
    changes = {"shard": (1, 1), "clauses": clauses, "stale_baseline": dict(sorted(stale.items()))}
    whole = first.model_copy(update=changes)
    ids = Counter(case.id for case in whole.cases())
    if twice := [case_id for case_id, count in ids.items() if count > 1]:
        raise BadInput(f"the shards overlap: {twice[0]} is in two of them")
    if digest_of(it for it in ids if not parts_of_violation(it)) != whole.cases_digest:
        raise BadInput("the shards leave a gap: some selected cases are in none of them")
    return whole


def check_selection(path: Path, whole: Report) -> None:
    """A verdict speaks of the cases that `selection` names, so a report must hold just those."""
    held = {case.id for case in whole.cases()}
    if whole.unaffected and not held:
        raise BadInput(f"{path} comes from a --changed run in which no case ran")
    for case_id in (*filter(whole.selection.has_case, first_cases()), *whole.selection.cases):
        if case_id not in held:
            raise BadInput(f"{path} lacks {case_id}, although its selection includes that case")
    for case_id in sorted(map(case_behind, held)):
        if not whole.selection.has_case(case_id):
            raise BadInput(f"{path} holds {case_id}, which its selection leaves out")


def _check_one_run(shards: list[tuple[Path, Report]]) -> None:
    first_path, first = shards[0]
    for path, shard in shards[1:]:
        for key in (*_SHARED, "cases_digest"):
            if (ours := getattr(first, key)) != (theirs := getattr(shard, key)):
                what = "judge different code" if key == "target" else f"differ in {key}"
                raise BadInput(f"{first_path} and {path} {what}: {ours} against {theirs}")
        if any(getattr(first, key) != getattr(shard, key) for key in _AMENDMENTS):
            raise BadInput(f"{first_path} and {path} differ in the project's clauses or waivers")
        if first.shard[1] != shard.shard[1]:
            counts = f"{first.shard[1]} and {shard.shard[1]}"
            raise BadInput(
                f"{first_path} and {path} come from runs that were split into {counts} shards"
            )


def _check_each_shard_once(shards: list[tuple[Path, Report]]) -> None:
    count = shards[0][1].shard[1]
    seen: dict[int, Path] = {}
    for path, shard in shards:
        if (index := shard.shard[0]) in seen:
            raise BadInput(f"the shards overlap: {seen[index]} and {path} are both {index}/{count}")
        seen[index] = path
    if missing := next((index for index in range(1, count + 1) if index not in seen), None):
        raise BadInput(f"the shards leave a gap: shard {missing}/{count} is missing")
