"""Cases by clause and by cause, as the pages list them."""

from collections.abc import Iterable
from dataclasses import dataclass

from talon_conformance import catalogue
from talon_conformance._report.model import WORST_FIRST, CaseResult, ClauseResult, Report
from talon_conformance._report.text import by_cause
from talon_conformance._selection import clause_of
from talon_conformance._timeline.moments import clip

_REASON_WIDTH, _WIDESPREAD_CLAUSES = 400, 5


@dataclass(frozen=True)
class Cause:
    cases: list[CaseResult]

    @property
    def reason(self) -> str:
        said = self.cases[0].fails_otherwise or self.cases[0].message or "No reason is recorded."
        return clip(" ".join(said.split()), _REASON_WIDTH)

    @property
    def known_because(self) -> str | None:
        return self.cases[0].known_because

    @property
    def promises(self) -> list[str]:
        named = dict.fromkeys(case.promise for case in self.cases)
        return [catalogue.PROMISES[it].text for it in named if it in catalogue.PROMISES]


def by_clause(cases: Iterable[CaseResult]) -> dict[str, list[CaseResult]]:
    groups: dict[str, list[CaseResult]] = {}
    for case in cases:
        groups.setdefault(clause_of(case.id), []).append(case)
    return groups


def causes_of(cases: Iterable[CaseResult]) -> list[Cause]:
    """Of those that failed. Cases that a baseline knows for different reasons stay apart."""
    by_reason: dict[tuple[str, str | None], list[CaseResult]] = {}
    for case in cases:
        if case.status not in ("passed", "not-applicable"):
            by_reason.setdefault((case.status, case.known_because), []).append(case)
    return [Cause(alike) for each in by_reason.values() for alike in by_cause(each)]


def widespread_causes(report: Report) -> list[Cause]:
    """A list by clause would hide that these are one fault, such as a feature that cannot boot."""
    causes = causes_of(case for case in report.cases() if case.status != "known-failure")
    return [it for it in causes if len(by_clause(it.cases)) >= _WIDESPREAD_CLAUSES]


def worst_first(report: Report) -> list[ClauseResult]:
    deciding, order = by_clause(report.deciding_failures()), (*WORST_FIRST, "untested")
    return sorted(report.clauses, key=lambda it: (it.id not in deciding, order.index(it.status)))
