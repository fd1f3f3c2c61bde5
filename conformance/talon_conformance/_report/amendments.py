"""What a report says of a project's own clauses and cases, and of its waivers."""

from talon_conformance._report.model import Report, Waiver
from talon_conformance._report.text import counted


def sentence(report: Report) -> str:
    """For the end of every verdict. Empty if the contract is the kit's own."""
    clauses = [it for it in report.waivers if it.clause]
    cases = {case for it in report.waivers if it.case for case in it.cases}
    waived = [counted(len(it), noun) for it, noun in ((clauses, "clause"), (cases, "case")) if it]
    changes = [f"waives {' and '.join(waived)}"] if waived else []
    if report.project_clauses:
        changes.append(f"adds {counted(len(report.project_clauses), 'clause')}")
    return f"The contract is amended: the project {', and '.join(changes)}." if changes else ""


def notes(report: Report) -> list[str]:
    lines = [_account_of(it) for it in report.waivers]
    if report.project_clauses:
        lines.append(f"The project's clauses: {', '.join(it.id for it in report.project_clauses)}.")
    return lines + [f"Needless waiver: {it}" for it in report.needless_waivers()]


def _account_of(waiver: Waiver) -> str:
    named = f"the clause {waiver.clause}" if waiver.clause else waiver.case
    replaced = f", replaced by {waiver.replaced_by}" if waiver.replaced_by else ""
    harm = f", although its harm is {waiver.harm}" if waiver.harm else ""
    return f"Waived: {named}{replaced}{harm}. {' '.join(waiver.reason.split())}"
