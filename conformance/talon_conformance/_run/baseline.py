"""A baseline: the cases that a target is known to fail, each with how and why."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

from talon_conformance import catalogue
from talon_conformance._invariants.in_cases import RULES
from talon_conformance._report.model import CaseResult, Report, Signature, Status
from talon_conformance._report.text import printable
from talon_conformance._run import checks
from talon_conformance._run.baseline_file import BaselineFile, Entry
from talon_conformance._selection import (
    Selection,
    case_behind,
    clause_of,
    digest_of,
    parts_of_violation,
)
from talon_conformance._timeline.moments import clip

_UNTRACED = "Not yet traced"
_MESSAGE_WIDTH = 300


class Baseline:
    def __init__(self, file: BaselineFile) -> None:
        self._file = file

    @classmethod
    def empty(cls) -> "Baseline":
        return cls(BaselineFile())

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        return cls(BaselineFile.read(path))

    @property
    def reasons(self) -> dict[str, str]:
        return {case_id: entry.reason for case_id, entry in self._file.entries.items()}

    def apply(self, report: Report, all_cases: Collection[str]) -> None:
        """Mark the known failures and the new cases, and note the entries that no longer hold."""
        entries, known = self._file.entries, self._file.known_cases
        for case in report.cases():
            self._mark(case)
        report.stale_baseline = self._stale(report, all_cases)
        report.baseline_format = self._file.format
        lines = [f"{case_id} {entry.signature}" for case_id, entry in entries.items()]
        report.baseline_digest = digest_of([*lines, *(known or ())])

    def is_broken_by(self, result: CaseResult, *, strict: bool) -> bool:
        """Whether this result alone makes a run fail."""
        self._mark(case := result.model_copy())
        is_stale = case.status == "passed" and case.id in self._file.entries
        level = catalogue.find(clause_of(case.id)).level
        return is_stale or case.status == "error" or case.decides(level, strict=strict)

    def knows_failure(self, result: CaseResult) -> bool:
        self._mark(case := result.model_copy())
        return case.status == "known-failure"

    def lists(self) -> list[str]:
        """The ids of its known failures."""
        return list(self._file.entries)

    def _mark(self, case: CaseResult) -> None:
        entries, known = self._file.entries, self._file.known_cases
        if case.id not in entries:
            is_unknown = known is not None and not _knows(known, case.id)
            case.new_to_baseline = is_unknown and case.status != "not-applicable"
        elif case.status == "failed":
            _hold_against(entries[case.id], case)

    def update(self, report: Report, all_cases: Collection[str]) -> None:
        """Drop what is stale, and record what fails and how. Reasons and comments are kept."""
        for case_id in self._stale(report, all_cases):
            self._file.remove(case_id)
        for case in report.cases():
            if case.status == "failed":
                reason = _reason_for(case, self._file.entries.get(case.id))
                self._file.put(case.id, Entry(reason, _signature_of(case)))
        # A new case that did not run stays new. A first baseline has no new cases, or one that
        # was written from a selection would excuse all the rest.
        judged = [case.id for case in report.cases() if case.status in ("passed", "failed")]
        if self._file.known_cases is None:
            self._file.know([*all_cases, *RULES.values()])
        else:
            self._file.know([*map(case_behind, judged), *_rules_checked(report)])

    def write(self, path: Path) -> None:
        self._file.write(path)

    def _stale(self, report: Report, all_cases: Collection[str]) -> dict[str, str]:
        statuses = {case.id: case.status for case in report.cases()}
        problems = {
            case_id: _problem_of(case_id, statuses, report.selection, all_cases)
            for case_id in sorted(self._file.entries)
        }
        return {case_id: problem for case_id, problem in problems.items() if problem}


def _problem_of(
    entry: str, statuses: Mapping[str, Status], selection: Selection, all_cases: Collection[str]
) -> str | None:
    rule, behind = parts_of_violation(entry) or (None, entry)
    if behind not in all_cases or rule not in (None, *RULES.values()):
        return "names no case"
    if rule is None:
        return "now passes" if statuses.get(entry) == "passed" else None
    was_judged = statuses.get(behind) in ("passed", "failed", "known-failure")
    is_gone = was_judged and selection.heeds_invariant(rule) and entry not in statuses
    return "now passes" if is_gone else None


def _knows(known: Collection[str], case_id: str) -> bool:
    """A violation is known if its case is, and its invariant was checked in that case."""
    if not (parts := parts_of_violation(case_id)):
        return case_id in known
    rule, behind = parts
    profile = catalogue.find(clause_of(behind)).profile
    return behind in known and (rule in known or f"{rule}[{profile}]" in known)


def _rules_checked(report: Report) -> list[str]:
    """The invariants that this run checked in every case, or in every case of a profile."""
    selection = report.selection
    rules = filter(selection.heeds_invariant, RULES.values()) if report.shard == (1, 1) else ()
    if selection == Selection():
        return list(rules)
    return [f"{rule}[{profile}]" for rule in rules for profile in selection.profiles]


def _hold_against(entry: Entry, case: CaseResult) -> None:
    match = _match(entry, case)
    if match == "other" and entry.signature:
        known, now = _account(entry.signature), _account(_signature_of(case))
        case.fails_otherwise = f"the baseline knows {known} ({entry.reason}); now it is {now}"
    else:
        case.status, case.known_because = "known-failure", entry.reason
        case.loosely_known = match == "loose"


def _match(entry: Entry, case: CaseResult) -> Literal["exact", "loose", "other"]:
    if entry.signature is None:
        return "loose"
    found = _signature_of(case)
    check = checks.compare(entry.signature.at.split(), found.at.split())
    if check == "other" or entry.signature.fails != found.fails:
        return "other"
    return "exact" if check == "same" else "loose"


def _reason_for(case: CaseResult, entry: Entry | None) -> str:
    untraced = f"{_UNTRACED}: {clip(printable(case.message or ''), _MESSAGE_WIDTH)}"
    if entry is None:
        return untraced
    if _match(entry, case) != "other":
        return entry.reason
    return f"{untraced} It failed in another way before: {entry.reason}"


def _signature_of(case: CaseResult) -> Signature:
    assert case.failure
    assert case.failure.signature
    return case.failure.signature


def _account(signature: Signature) -> str:
    return f"`{signature.fails}` at {checks.describe(signature.at.split())}"
