"""Results as a person reads them. A target's words are only ever plain text here."""

import re
import textwrap
from collections import Counter

from rich.console import Console
from rich.table import Table
from rich.text import Text

from talon_conformance import catalogue
from talon_conformance.report.model import WORST_FIRST, CaseResult, ExitCode, Report
from talon_conformance.selection import clause_of

_STYLES = {"passed": "green", "failed": "red", "error": "bold red", "known-failure": "yellow"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Shows terminal escapes instead of obeying them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style), soft_wrap=True)


def explain(case: CaseResult, rerun: str) -> str:
    clause = catalogue.find(clause_of(case.id))
    rows = {"clause": f"{clause.id}: {clause.requirement}"}
    if case.guess:
        rows["guess"] = f"{case.guess} (decides only under --strict)"
    if failure := case.failure:
        rows |= {"expected": failure.expected, "observed": failure.observed, "at": failure.where}
        rows["last events"] = "\n".join(failure.events)
    rows["rerun"] = rerun
    return "\n".join(
        f"  {name + ':':13}{textwrap.indent(printable(text), ' ' * 15).lstrip()}"
        for name, text in rows.items()
        if text
    )


def summarise(console: Console, report: Report) -> None:
    table = Table("clause", "status", "cases", box=None, pad_edge=False)
    for clause in report.clauses:
        if clause.cases:
            status = Text(clause.status, _STYLES.get(clause.status, "dim"))
            table.add_row(clause.id, status, _tally([case.status for case in clause.cases]))
    console.print(table)
    skipped = Counter(case.message for case in report.cases() if case.status == "not-applicable")
    for reason, count in skipped.items():
        say(console, f"not applicable ({count}): {reason}", "dim")
    for case_id, problem in report.stale_baseline.items():
        say(console, f"stale baseline entry: {case_id} {problem}", "red")
    target = f"{report.target.name} {report.target.version}"
    say(console, f"\n{target}, {report.host} host, contract {report.contract}, seed {report.seed}")
    say(console, f"clauses: {_tally([clause.status for clause in report.clauses])}")
    say(console, f"cases: {_tally([case.status for case in report.cases()])}")
    say(console, _verdict(report), "green" if report.exit_code() == 0 else "red")


def _tally(statuses: list[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(f"{counts[s]} {s}" for s in (*WORST_FIRST, "untested") if counts[s])


def _verdict(report: Report) -> str:
    statuses = [case.status for case in report.cases()]
    match report.exit_code():
        case ExitCode.BROKEN:
            return "No verdict: the kit broke in some cases."
        case ExitCode.BAD_INPUT:
            return "No verdict: none of the selected cases applies."
        case ExitCode.DOES_NOT_CONFORM if not report.deciding_failures():
            return "The baseline is out of date; --write-baseline updates it."
        case ExitCode.DOES_NOT_CONFORM:
            return "Does not conform."
    if "failed" in statuses:
        return "Conforms; the failures above decide only under --strict."
    return "Conforms, bar its known failures." if "known-failure" in statuses else "Conforms."
