"""`clauses`: the catalogue, with each clause's cases."""

from collections import defaultdict
from typing import Annotated

import typer
from rich.table import Table

from talon_conformance import catalogue
from talon_conformance._report.text import say
from talon_conformance._run import runner
from talon_conformance._run.marks import Marks
from talon_conformance._selection import clause_of
from talon_conformance.cli import common


def clauses(
    clause_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
) -> None:
    """List the clauses, or show one with its cases."""
    console = common.console()
    chosen = catalogue.find(clause_id) if clause_id else None
    cases = defaultdict(list)
    marks = runner.marks_of_all_cases()
    for case_id in marks:
        cases[clause_of(case_id)].append(case_id)
    if chosen:
        say(console, f"{chosen.id} ({chosen.profile}, {chosen.level}, from {chosen.since})", "bold")
        say(console, f"{chosen.requirement}\n")
        for grounds, ids in _by_grounds({it: marks[it] for it in cases[chosen.id]}).items():
            say(console, "\n".join([*filter(None, [grounds]), *ids, ""]))
        return
    table = Table("clause", "profile", "level", "since", "cases", box=None, pad_edge=False)
    for it in catalogue.CLAUSES.values():
        table.add_row(it.id, it.profile, it.level, it.since, str(len(cases[it.id]) or "untested"))
    console.print(table)


def _by_grounds(marks: dict[str, Marks]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for case_id, it in marks.items():
        promise = catalogue.PROMISES.get(it.promise or "")
        grounds = {"Promise": promise and promise.text, "Guess": it.guess, "Opinion": it.opinion}
        said = "\n".join(f"{kind}: {text}" for kind, text in grounds.items() if text)
        groups[said].append(f"  {case_id}")
    return groups
