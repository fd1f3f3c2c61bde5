"""Cases by clause and by bug, as the pages list them."""

import shlex
from collections.abc import Iterable

from talon_conformance import catalogue
from talon_conformance._report.bugs import bugs_of
from talon_conformance._report.model import WORST_FIRST, Bug, CaseResult, ClauseResult, Report
from talon_conformance._selection import clause_of


def by_id(report: Report) -> dict[str, CaseResult]:
    return {case.id: case for case in report.cases()}


def clauses_of(bug: Bug) -> list[catalogue.Clause]:
    return [catalogue.find(it) for it in dict.fromkeys(map(clause_of, bug.cases))]


def promises_of(cases: Iterable[CaseResult]) -> list[str]:
    named = dict.fromkeys(case.promise for case in cases)
    return [catalogue.PROMISES[it].text for it in named if it in catalogue.PROMISES]


def bugs_by_clause(report: Report) -> dict[str, list[Bug]]:
    """The clause of the worst bug first."""
    found: dict[str, list[Bug]] = {}
    for bug in bugs_of(report):
        for clause in clauses_of(bug):
            found.setdefault(clause.id, []).append(bug)
    return found


def bugs_within(report: Report, clause: ClauseResult) -> list[Bug]:
    """As if only this clause had run."""
    return bugs_of(report.model_copy(update={"clauses": [clause]}))


def worst_first(report: Report) -> list[ClauseResult]:
    ranks = {clause_id: rank for rank, clause_id in enumerate(bugs_by_clause(report))}
    order = (*WORST_FIRST, "untested")
    return sorted(
        report.clauses, key=lambda it: (ranks.get(it.id, len(ranks)), order.index(it.status))
    )


def rerun_of(bug: Bug, first: CaseResult) -> str:
    """The command for its first case, made into that for all of them."""
    command, found, _ = (first.failure.rerun if first.failure else "").rpartition(" --case ")
    return f"{command} --bug {shlex.quote(bug.id)}" if found else ""
