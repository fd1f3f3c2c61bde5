"""Results as a person reads them. A target's words are only ever plain text here."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from talon_conformance import catalogue
from talon_conformance._report.model import WORST_FIRST, CaseResult, ClauseResult, ExitCode, Report
from talon_conformance._selection import Selection, clause_of, parts_of_violation

STYLES = {"passed": "green", "failed": "red", "error": "bold red", "known-failure": "yellow"}
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spells out what a terminal would obey, or XML cannot hold."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style), soft_wrap=True)


def explain(case: CaseResult) -> str:
    clause = catalogue.find(clause_of(case.id))
    rows = {"clause": f"{clause.id}: {clause.requirement}"}
    if promise := catalogue.PROMISES.get(case.promise or ""):
        rows["promise"] = promise.text
    if case.opinion:
        rows["opinion"] = f"{case.opinion} (decides only under --strict)"
    if case.guess:
        rows["guess"] = f"{case.guess} (decides only under --strict)"
    if case.fails_otherwise:
        rows["changed"] = case.fails_otherwise
    if failure := case.failure:
        rows |= {"expected": failure.expected, "observed": failure.observed, "at": failure.where}
        rows |= {
            "stacks": failure.stacks,
            "last events": "\n".join(failure.events),
            "rerun": failure.rerun,
        }
    else:
        rows["message"] = case.message or ""
    return "\n".join(
        f"  {name + ':':13}{textwrap.indent(printable(text), ' ' * 15).lstrip()}"
        for name, text in rows.items()
        if text
    )


def heading(report: Report) -> str:
    """What was judged, and how. A partial run says so."""
    chosen = report.selection
    named = [*chosen.profiles, *chosen.clauses, *["single cases"] * bool(chosen.cases)]
    parts = [
        f"{report.target.name} {report.target.version}",
        f"{report.host} host, contract {report.contract}, seed {report.seed}",
        "strict" if report.strict else "",
        f"only {' + '.join(named)}" if named else "",
        "" if report.shard == (1, 1) else "shard {} of {}".format(*report.shard),
    ]
    return ", ".join(filter(None, parts))


def show(console: Console, report: Report) -> None:
    for number, (title, cases) in enumerate(report.sections()):
        if shown := [case for case in cases if case.status != "known-failure"]:
            say(console, f"{title} ({len(shown)})\n", "bold")
        for case, *alike in _by_invariant(shown):
            say(console, f"{case.status.upper()} {case.id}", "bold red")
            also = f"\n  {'also in:':13}{len(alike)} more cases" if alike else ""
            say(console, f"{explain(case)}{also}\n")
        for case_id, problem in report.stale_baseline.items() if number == 0 else ():
            say(console, f"STALE baseline entry: {case_id} {problem}", "bold red")
    _summarise(console, report)


def _by_invariant(cases: list[CaseResult]) -> Iterable[list[CaseResult]]:
    """One leak of a token may show in a thousand cases."""
    groups: dict[str, list[CaseResult]] = {}
    for case in cases:
        rule, _ = parts_of_violation(case.id) or (case.id, None)
        groups.setdefault(rule, []).append(case)
    return groups.values()


def _summarise(console: Console, report: Report) -> None:
    table = Table("clause", "status", "cases", box=None, pad_edge=False)
    for clause in report.clauses:
        if clause.cases:
            status = Text(clause.status, STYLES.get(clause.status, "dim"))
            table.add_row(clause.id, status, tally(clause.cases))
    console.print(table)
    skipped = Counter(case.message for case in report.cases() if case.status == "not-applicable")
    for reason, count in skipped.items():
        say(console, f"not applicable ({count}): {reason}", "dim")
    for note in baseline_notes(report):
        say(console, f"\n{note}", "yellow")
    say(console, f"\n{heading(report)}")
    say(console, f"clauses: {tally(report.clauses)}")
    say(console, f"cases: {tally(report.cases())}")
    say(console, verdict(report), "green" if report.exit_code() == 0 else "red")


def baseline_notes(report: Report) -> list[str]:
    """Where the baseline holds the target to less than a rewritten one would."""
    notes = []
    if report.baseline_format == 1:
        notes.append(
            "The baseline is in format 1, so each entry excuses any failure of its case. To "
            "upgrade it, run once with --write-baseline in place of --baseline. "
            "Reasons and comments stay."
        )
    elif loose := sum(case.loosely_known for case in report.cases()):
        notes.append(
            f"Known failures whose entry names no check of this kit: {loose}. Each may hide "
            "another failure of its case, until --write-baseline records the check."
        )
    if new := [case for case in report.cases() if case.new_to_baseline]:
        notes.append(
            f"Cases new to the baseline: {tally(new)}. They decide nothing until "
            "--write-baseline has added them."
        )
    return notes


def tally(results: Iterable[CaseResult | ClauseResult]) -> str:
    counts: Counter[str] = Counter(result.status for result in results)
    return ", ".join(f"{counts[s]} {s}" for s in (*WORST_FIRST, "untested") if counts[s])


def verdict(report: Report) -> str:
    statuses = [case.status for case in report.cases()]
    match report.exit_code():
        case ExitCode.BROKEN:
            return "No verdict: the kit broke in some cases."
        case ExitCode.BAD_INPUT:
            return "No verdict: none of the selected cases applies."
        case ExitCode.DOES_NOT_CONFORM if not report.deciding_failures():
            return "The baseline is out of date; --write-baseline updates it."
        case ExitCode.DOES_NOT_CONFORM:
            return f"Does not conform: {len(report.deciding_failures())} failed."
    is_whole = report.shard == (1, 1) and report.selection == Selection()
    conforms = "Conforms" if is_whole else "Conforms in the selected cases"
    if new := sum(case.status == "failed" and case.new_to_baseline for case in report.cases()):
        return f"{conforms}, as far as the baseline knows; {new} failed among cases new to it."
    if "failed" in statuses:
        return f"{conforms}; its failures decide only under --strict."
    return f"{conforms}, bar its known failures." if "known-failure" in statuses else f"{conforms}."
