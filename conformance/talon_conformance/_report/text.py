"""Results as a person reads them. A target's words are only ever plain text here."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from talon_conformance import catalogue
from talon_conformance._report.model import (
    KNOWN_FAILURES,
    WORST_FIRST,
    CaseResult,
    ClauseResult,
    ExitCode,
    Report,
)
from talon_conformance._selection import Selection, clause_of, parts_of_violation

STYLES = {"passed": "green", "failed": "red", "error": "bold red", "known-failure": "yellow"}
_LAST_LINES, _MOST_ROWS, _MOST_NAMED, _TELLING_WIDTH = 6, 20, 4, 80
_VARYING = re.compile(r"\S*[\d/]\S*")
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spells out what a terminal would obey, or XML cannot hold."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def deciding_text(count: int) -> str:
    return f"{count or 'none'} decide{'s' * (count <= 1)} the verdict"


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style), soft_wrap=True)


def explain(case: CaseResult, alike: int = 0) -> str:
    """`alike` is how many more cases fail for the same cause."""
    clause, failure = catalogue.find(clause_of(case.id)), case.failure
    promise = catalogue.PROMISES.get(case.promise or "")
    beyond = {"guess": case.guess, "opinion": case.opinion}
    rows = {
        "clause": f"{clause.id}: {clause.requirement}",
        "promise": promise and promise.text,
        **{k: v and f"{v} (decides only under --strict)" for k, v in beyond.items()},
        "case": case.stages,
    }
    # What the target raised in case after case has nothing to do with this one's subject.
    is_bare = bool(alike and failure and failure.raised_at)
    rows = ({} if is_bare else rows) | {"changed": case.fails_otherwise}
    if failure:
        rows |= {
            "with": None if is_bare else "\n".join(failure.given),
            "checking": None if failure.checking == failure.expected else failure.checking,
            "expected": failure.expected,
            "observed": failure.observed,
            "at": None if is_bare else failure.where,
            "traceback": failure.traceback,
            "stacks": failure.stacks,
            "last events": None if is_bare else "\n".join(failure.events),
            "log": "\n".join(failure.log[-_LAST_LINES:]),
            "output": "\n".join(failure.output[-_LAST_LINES:]),
            "kept in": case.kept_world,
            "rerun": failure.rerun,
        }
    else:
        rows["message"] = case.message
    rows["also in"] = f"{alike} more case{'s' * (alike > 1)}" if alike else None
    return "\n".join(
        f"  {name + ':':13}{textwrap.indent(printable(text), ' ' * 15).lstrip()}"
        for name, text in rows.items()
        if text
    )


def by_cause(cases: Iterable[CaseResult]) -> list[list[CaseResult]]:
    """The commonest cause first."""
    groups: dict[object, list[CaseResult]] = {}
    for case in cases:
        groups.setdefault(_cause_of(case), []).append(case)
    return sorted(groups.values(), key=len, reverse=True)


def _cause_of(case: CaseResult) -> object:
    if parts := parts_of_violation(case.id):
        return parts[0]
    if not (failure := case.failure) or not failure.signature or case.fails_otherwise:
        return case.id
    if failure.raised_at:
        return failure.raised_at
    # The same thing seen by the same check, which may be that of a helper that many cases call.
    check = failure.signature.at.split()[-1:]
    return failure.signature.fails, *check, _VARYING.sub("0", failure.observed)[:_TELLING_WIDTH]


def heading(report: Report) -> str:
    """What was judged, and how. A partial run says so."""
    chosen = report.selection
    few = len(chosen.clauses) <= _MOST_NAMED
    clauses = chosen.clauses if few else [f"{len(chosen.clauses)} clauses"]
    named = [*chosen.profiles, *clauses, *["single cases"] * bool(chosen.cases)]
    parts = [
        f"{report.target.name} {report.target.version}",
        f"{report.host} host, contract {report.contract}, seed {report.seed}",
        "strict" if report.strict else "",
        f"only {' + '.join(named)}" if named else "",
        "" if report.shard == (1, 1) else "shard {} of {}".format(*report.shard),
        f"stopped with {report.not_run} cases not run" if report.not_run else "",
        f"partial: {report.unaffected} cases cannot see the change" if report.unaffected else "",
    ]
    return ", ".join(filter(None, parts))


def show(console: Console, report: Report) -> None:
    sections = [it for it in report.sections() if it[0] != KNOWN_FAILURES]
    causes = by_cause(case for _, cases in sections for case in cases)
    for number, (title, cases) in enumerate(sections):
        # A cause is told in the first section that has it.
        ids = {case.id for case in cases}
        if shown := [group for group in causes if group[0].id in ids]:
            say(console, f"{title} ({len(cases)})\n", "bold")
        for case, *alike in shown:
            say(console, f"{case.status.upper()} {case.id}", "bold red")
            say(console, explain(case, len(alike)) + "\n")
        for case_id, problem in report.stale_baseline.items() if number == 0 else ():
            say(console, f"STALE baseline entry: {case_id} {problem}", "bold red")
    if not (len(causes) == 1 and len({clause_of(it.id) for it in causes[0]}) > _MOST_NAMED):
        _show_clauses(console, report)
    _summarise(console, report)


def _show_clauses(console: Console, report: Report) -> None:
    """In a long run only those that did not pass, and none if even those would fill a screen."""
    clauses = [clause for clause in report.clauses if clause.cases]
    if len(clauses) > _MOST_ROWS:
        clauses = [clause for clause in clauses if clause.status in ("failed", "error")]
    table = Table("clause", "status", "cases", box=None, pad_edge=False)
    for clause in clauses:
        status = Text(clause.status, STYLES.get(clause.status, "dim"))
        table.add_row(clause.id, status, tally(clause.cases))
    if 0 < len(clauses) <= _MOST_ROWS:
        console.print(table)


def _summarise(console: Console, report: Report) -> None:
    for case in report.cases():
        if case.kept_world and case.status in ("passed", "known-failure"):
            say(console, f"{case.id} is kept in {case.kept_world}")
    skipped = Counter(case.message for case in report.cases() if case.status == "not-applicable")
    for reason, count in skipped.items():
        say(console, f"not applicable ({count}): {reason}", "dim")
    for note in baseline_notes(report):
        say(console, f"\n{note}", "yellow")
    say(console, f"\n{heading(report)}")
    for name, counts in counts_of(report):
        say(console, f"{name}: {counts}")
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


def tally(results: Iterable[CaseResult | ClauseResult], of_the_failed: str = "") -> str:
    counts: Counter[str] = Counter(result.status for result in results)
    asides = {"failed": f" ({of_the_failed})" if of_the_failed else ""}
    statuses = [it for it in (*WORST_FIRST, "untested") if counts[it]]
    return ", ".join(f"{counts[it]} {it}{asides.get(it, '')}" for it in statuses)


def counts_of(report: Report, *, cases_first: bool = False) -> list[tuple[str, str]]:
    """Each with its name. An extension is counted apart, so that targets stay comparable."""
    lines: list[tuple[str, str]] = []
    for extension, part in report.parts().items():
        clauses, cases = clause_counts(part), case_counts(part)
        if extension is None:
            own = [("clauses", clauses), ("cases", cases)]
            lines += reversed(own) if cases_first else own
            continue
        reasons = {case.message for case in part.cases()}
        is_lacked = reasons == {catalogue.EXTENSIONS[extension].why_not_applicable}
        counts = "not offered" if is_lacked else f"clauses: {clauses}. Cases: {cases}"
        lines.append((f"extension {extension}", counts))
    return lines


def case_counts(report: Report) -> str:
    cases, deciding = list(report.cases()), len(report.deciding_failures())
    failed = [case for case in cases if case.status == "failed"]
    new = sum(case.new_to_baseline for case in failed)
    others = {"new to the baseline": new, "only under --strict": len(failed) - deciding - new}
    parts = [deciding_text(deciding), *(f"{n} {what}" for what, n in others.items() if n)]
    return f"{tally(cases, ', '.join(parts))}; {len(cases)} in all"


def clause_counts(report: Report) -> str:
    deciding = {clause_of(case.id) for case in report.deciding_failures()}
    count = sum(it.status == "failed" and it.id in deciding for it in report.clauses)
    return f"{tally(report.clauses, deciding_text(count))}; {len(report.clauses)} in all"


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
            deciding = report.deciding_failures()
            cases = counted(len(deciding), "failed case")
            clauses = counted(len({clause_of(case.id) for case in deciding}), "clause")
            decide = "decides" if len(deciding) == 1 else "decide"
            return f"Does not conform: {cases} in {clauses} {decide} the verdict."
    is_whole = report.shard == (1, 1) and report.selection == Selection()
    conforms = "Conforms" if is_whole else "Conforms in the selected cases"
    if new := sum(case.status == "failed" and case.new_to_baseline for case in report.cases()):
        return f"{conforms}, as far as the baseline knows; {counted(new, 'case')} new to it failed."
    if "failed" in statuses:
        return f"{conforms}; its failures decide only under --strict."
    return f"{conforms}, bar its known failures." if "known-failure" in statuses else f"{conforms}."
