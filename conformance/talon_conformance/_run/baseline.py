"""A baseline: the cases that a target is known to fail, each with how and why."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

from talon_conformance import catalogue
from talon_conformance._invariants.checker import RULES, rule_behind
from talon_conformance._report.bugs import UNTRACED, bugs_of
from talon_conformance._report.model import CaseResult, Change, Report, Signature
from talon_conformance._run import checks
from talon_conformance._run.baseline_file import BaselineFile, Entry
from talon_conformance._run.baseline_scope import Scope, State
from talon_conformance._selection import Selection, clause_of, digest_of, parts_of_violation

_JUDGED = ("passed", "failed", "known-failure")


class Baseline:
    def __init__(self, file: BaselineFile) -> None:
        self._file = file

    @classmethod
    def empty(cls) -> "Baseline":
        """It has run no case, so each is judged as if there were no baseline."""
        return cls(BaselineFile())

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        return cls(BaselineFile.read(path))

    @property
    def reasons(self) -> dict[str, str]:
        return {case_id: entry.reason for case_id, entry in self._file.entries.items()}

    def lists(self) -> list[str]:
        """The ids of its known failures."""
        return list(self._file.entries)

    def apply(self, report: Report, all_cases: Collection[str]) -> None:
        """Mark each case with what the baseline says of it, and note the stale entries."""
        entries, scope = self._file.entries, self._file.scope
        for case in report.cases():
            self._mark(case)
        further = {it.id: it.gets_further for it in report.cases() if it.gets_further}
        stale = self._obsolete(report, all_cases) | further
        report.stale_baseline = dict(sorted(stale.items()))
        report.baseline_format = self._file.format
        lines = [f"{case_id} {entry.signature}" for case_id, entry in entries.items()]
        report.baseline_digest = digest_of(
            [*lines, repr((scope.edition, sorted(scope.names.items())))]
        )

    def is_broken_by(self, result: CaseResult, *, strict: bool) -> bool:
        """Whether this result alone makes a run fail."""
        case = self._marked(result)
        is_stale = case.gets_further or (case.status == "passed" and case.id in self._file.entries)
        level = catalogue.find(clause_of(case.id)).level
        return bool(is_stale) or case.status == "error" or case.decides(level, strict=strict)

    def knows_failure(self, result: CaseResult) -> bool:
        """Whether it expects just this result from a case that did not pass."""
        case = self._marked(result)
        is_expected = case.status in ("known-failure", "not-applicable")
        return is_expected and not (case.gets_further or case.regression)

    def update(
        self, report: Report, all_cases: Collection[str], *, accepts_regressions: bool = False
    ) -> dict[str, Change]:
        """Record the run, bar its regressions, and say what changed. Reasons and comments stay."""
        changes: dict[str, Change] = dict.fromkeys(self._obsolete(report, all_cases), "dropped")
        for case_id in changes:
            self._file.remove(case_id)
        titles = {case_id: bug.title for bug in bugs_of(report) for case_id in bug.cases}
        states = {it: self._file.scope.state_of(it) for it in (*all_cases, *RULES.values())}
        for case in map(self._marked, report.cases()):
            if case.is_worse:
                changes[case.id] = "accepted" if accepts_regressions else "refused"
                if not accepts_regressions:
                    continue
            if case.status == "failed" or case.gets_further:
                changes.setdefault(case.id, "further" if case.gets_further else "added")
                self._put_untraced(case, titles[case.id])
            elif case.status == "known-failure":
                self._file.put(
                    case.id, Entry(self._file.entries[case.id].reason, _signature_of(case))
                )
            elif case.regression and case.id in self._file.entries:
                self._file.remove(case.id)
            if case.id in states:
                states[case.id] = _state_after(case, states[case.id])
        self._file.set_scope(Scope.of(_settled(states, report)))
        return changes

    def write(self, path: Path) -> None:
        self._file.write(path)

    def _put_untraced(self, case: CaseResult, title: str) -> None:
        reason, before = f"{UNTRACED}: {title}", self._file.entries.get(case.id)
        if before and not before.reason.startswith(UNTRACED):
            reason += f" Its earlier, different failure: {before.reason}"
        self._file.put(case.id, Entry(reason, _signature_of(case)))

    def _marked(self, result: CaseResult) -> CaseResult:
        self._mark(case := result.model_copy())
        return case

    def _mark(self, case: CaseResult) -> None:
        entry, state = self._file.entries.get(case.id), self._file.scope.state_of(case.id)
        if case.target_lacks:
            # A known failure may have failed for that very lack, before `--profile` excused it.
            is_extension = catalogue.find(clause_of(case.id)).profile in catalogue.EXTENSIONS
            if is_extension if entry else state == "ran":
                case.regression = (
                    "the case no longer applies, and did when the baseline was written"
                )
        elif entry and case.status == "failed":
            _compare_with(entry, case)
        elif not entry and case.status in _JUDGED:
            case.new_to_baseline, case.never_run = state == "new", state == "not_run"
            if case.status == "failed" and state in ("ran", "assumed"):
                case.regression = "the baseline does not list it as a failure"

    def _obsolete(self, report: Report, all_cases: Collection[str]) -> dict[str, str]:
        # A case that got worse may have ended before the point at which it broke an invariant.
        statuses = {
            case.id: "worse" if self._marked(case).is_worse else case.status
            for case in report.cases()
        } | {case.id: "waived" for case in report.cases() if case.waived}
        problems = {
            case_id: _problem_of(case_id, statuses, report.selection, all_cases)
            for case_id in sorted(self._file.entries)
        }
        return {case_id: problem for case_id, problem in problems.items() if problem}


def _state_after(case: CaseResult, before: State) -> State:
    if case.status in _JUDGED or case.waived:
        return "ran"
    # Another machine, host or contract may still run what this one could not.
    is_left_out = case.target_lacks or (case.status == "not-applicable" and before == "new")
    return "not_run" if is_left_out else before


def _settled(states: dict[str, State], report: Report) -> dict[str, State]:
    """Adds what follows for the invariants, and for new cases of profiles that are never run."""
    covered = {it for it, state in states.items() if state in ("ran", "assumed")}
    covered -= {*RULES.values()}
    profiles = {catalogue.find(clause_of(it)).profile for it in covered}
    is_whole = covered <= {case.id for case in report.cases()}
    for name, state in states.items():
        if name in RULES.values() and report.selection.heeds_invariant(name):
            # A case that did not run may break a new invariant, which would be no regression.
            states[name] = "ran" if is_whole or state != "new" else state
        elif state == "new" and catalogue.find(clause_of(name)).profile not in profiles:
            states[name] = "not_run"
    return states


def _problem_of(
    entry: str, statuses: Mapping[str, str], selection: Selection, all_cases: Collection[str]
) -> str | None:
    rule, behind = parts_of_violation(entry) or (None, entry)
    if behind not in all_cases or (rule and not rule_behind(rule)):
        return "is not a case of this kit"
    if statuses.get(entry) == "waived":
        return "is waived"
    if rule is None:
        return "now passes" if statuses.get(entry) == "passed" else None
    is_checked = statuses.get(behind) in (*_JUDGED, "waived") and selection.heeds_invariant(rule)
    return "now passes" if is_checked and entry not in statuses else None


def _compare_with(entry: Entry, case: CaseResult) -> None:
    match = _match(entry.signature, _signature_of(case)) if entry.signature else "loose"
    if entry.signature and match in ("other", "further"):
        known, now = _account(entry.signature), _account(_signature_of(case))
        both = f"the baseline records {known} ({entry.reason}); now it is {now}"
        if match == "other":
            case.fails_otherwise = both
            return
        case.gets_further = f"now fails at a later check: {both}"
    case.status, case.known_because = "known-failure", entry.reason
    case.loosely_known = match == "loose"


def _match(known: Signature, found: Signature) -> Literal["exact", "loose", "further", "other"]:
    check = checks.compare(known.at.split(), found.at.split())
    if check == "later":
        return "other" if "egress" in found.fails and "egress" not in known.fails else "further"
    if check == "other" or known.fails != found.fails or known.codes not in (None, found.codes):
        return "other"
    return "exact" if check == "same" and known.codes == found.codes else "loose"


def _signature_of(case: CaseResult) -> Signature:
    assert case.failure
    assert case.failure.signature
    return case.failure.signature


def _account(signature: Signature) -> str:
    codes = f" with the codes `{signature.codes}`" if signature.codes else ""
    return f"`{signature.fails}` at {checks.describe(signature.at.split())}{codes}"
