"""A report in the terminal: the worst bugs, the details of as many as fit, and the verdict."""

import itertools
from collections import Counter
from collections.abc import Callable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from talon_conformance._report import grouping, summary
from talon_conformance._report.model import Bug, Report
from talon_conformance._report.text import STYLES, explain, say
from talon_conformance.catalogue import UNSAFE

_MOST_BUGS, _FEWEST_PER_SECTION, _SAFE_HARM_SPACING = 20, 4, 6
_MOST_UNSAFE_BUGS, _MOST_DETAIL_LINES, _MOST_IDS = 60, 60, 10
_MOST_ROWS, _MOST_ROWS_BELOW_BUGS = 20, 4


def show(
    console: Console,
    report: Report,
    *,
    everything: bool = False,
    saved: Callable[[], str] = lambda: "REPORT.json",
) -> None:
    """`saved` gives the JSON report's path, quoted for a shell. Only a cut list asks for it."""
    sections = summary.sections_of(report)
    bugs = [bug for section in sections.values() for bug in section]
    # Known failures would bury what has changed, unless they were asked for by name.
    is_by_name = bool(report.selection.cases) and not (report.unaffected or report.not_run)
    fresh = [bug for bug in bugs if bug.standing != "known" or is_by_name or everything]
    listed = bugs if everything else _worst(fresh or bugs)
    for title, section in sections.items():
        if shown := [bug for bug in section if bug in listed]:
            part = f"the worst {len(shown)} of " * (len(shown) < len(section))
            say(console, f"{title} ({part}{len(section)})", "bold")
            for bug in shown:
                _show_line(console, bug)
            say(console, "")
    is_cut = len(listed) < len(fresh or bugs)
    explained = 0 if is_cut else _show_details(console, report, fresh, everything)
    stale = [f"STALE baseline entry: {it} {why}" for it, why in report.stale_baseline.items()]
    is_cut |= _show_some(console, stale, everything, "bold red")
    for title, ids in summary.baseline_changes(report).items():
        say(console, f"{title} ({len(ids)})", "bold")
        is_cut |= _show_some(console, [f"  {it}" for it in ids], everything)
    cases = grouping.by_id(report)
    reruns = (grouping.rerun_of(bug, cases[bug.cases[0]]) for bug in fresh[explained:])
    if rerun := next(filter(None, reruns), None):
        say(console, f"To rerun one bug and see its details: {rerun}", "dim")
    if is_cut:
        rest = f"talon-conformance merge {saved()}"
        say(console, f"To see everything: {rest} --all (or --html FILE, for a page)", "dim")
    elif not bugs or len(report.clauses) <= _MOST_ROWS_BELOW_BUGS:
        _show_clauses(console, report)
    _summarise(console, report)


def _worst(bugs: list[Bug]) -> list[Bug]:
    """The unsafe bugs that fail the run, and some of each section. There the harms take turns, so
    that a long list of one hides no other."""
    chosen: list[Bug] = []
    for _, section in itertools.groupby(bugs, lambda bug: bug.standing):
        turns, waits = [], Counter[str]()
        for bug in section:
            turns.append((waits[bug.harm], bug))
            waits[bug.harm] += 1 if bug.harm in UNSAFE else _SAFE_HARM_SPACING
        room = max(_MOST_BUGS - len(chosen), _FEWEST_PER_SECTION)
        chosen += [bug for _, bug in sorted(turns, key=lambda it: it[0])[:room]]
    unsafe = [bug for bug in bugs if bug.grounds and bug.harm in UNSAFE]
    return chosen + [bug for bug in unsafe[:_MOST_UNSAFE_BUGS] if bug not in chosen]


def _show_line(console: Console, bug: Bug) -> None:
    line = Text.assemble(
        (f"{bug.harm:13}", "red" if bug.harm in UNSAFE else "yellow"),
        (bug.id, "bold"),
        (f" ({summary.extent_of(bug)}) ", "dim"),
        bug.title,
    )
    console.print(line, soft_wrap=True)


def _show_details(console: Console, report: Report, bugs: list[Bug], everything: bool) -> int:
    """Gives how many it showed."""
    cases, lines = grouping.by_id(report), 0
    for count, bug in enumerate(bugs):
        case = cases[bug.cases[0]]
        account = explain(case, bug.cases[1:], lists_them=everything)
        lines += account.count("\n") + 3
        if count and lines > _MOST_DETAIL_LINES and not everything:
            return count
        say(console, f"{case.status.upper()} {case.id}", "bold red")
        say(console, account + "\n")
    return len(bugs)


def _show_some(console: Console, lines: list[str], everything: bool, style: str = "") -> bool:
    """Gives whether it left some out."""
    left_out = 0 if everything else max(0, len(lines) - _MOST_IDS)
    for line in lines[: len(lines) - left_out]:
        say(console, line, style)
    if left_out:
        say(console, f"  and {left_out} more")
    return bool(left_out)


def _show_clauses(console: Console, report: Report) -> None:
    clauses = [clause for clause in report.clauses if clause.cases]
    table = Table("clause", "status", "cases", box=None, pad_edge=False)
    for clause in clauses:
        status = Text(clause.status, STYLES.get(clause.status, "dim"))
        table.add_row(clause.id, status, summary.tally(clause.cases))
    if 0 < len(clauses) <= _MOST_ROWS:
        console.print(table)


def _summarise(console: Console, report: Report) -> None:
    for case in report.cases():
        if case.kept_world:
            say(console, f"{case.id} is kept in {case.kept_world}")
    skipped = Counter(
        it.message for it in report.cases() if it.status == "not-applicable" and not it.waived
    )
    for reason, count in skipped.items():
        say(console, f"not applicable ({count}): {reason}", "dim")
    for note in summary.notes(report):
        say(console, f"\n{note}", "yellow")
    say(console, f"\n{summary.heading(report)}")
    for name, counts in summary.counts_of(report):
        say(console, f"{name}: {counts}")
    say(console, summary.verdict(report), "green" if report.exit_code() == 0 else "red")
