"""`clauses`: the catalogue, with each clause's cases."""

from collections import defaultdict
from typing import Annotated

import typer
from rich.table import Table

from talon_conformance import catalogue
from talon_conformance._report.text import say
from talon_conformance._run import runner
from talon_conformance._selection import clause_of
from talon_conformance.cli import common


def clauses(
    clause_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
) -> None:
    """List the clauses, or show one clause with its cases."""
    console = common.console()
    chosen = catalogue.find(clause_id) if clause_id else None
    cases = defaultdict(list)
    for case_id in runner.all_cases():
        cases[clause_of(case_id)].append(case_id)
    if chosen:
        about = f"{_profile_of(chosen)}, {chosen.level}, {chosen.harm}, from {chosen.since}"
        say(console, f"{chosen.id} ({about})", "bold")
        say(console, f"{chosen.requirement}\n")
        say(console, "\n".join(cases[chosen.id]) or "untested")
        return
    table = Table("clause", "profile", "level", "harm", "since", "cases", box=None, pad_edge=False)
    for it in catalogue.CLAUSES.values():
        count = str(len(cases[it.id]) or "untested")
        table.add_row(it.id, _profile_of(it), it.level, it.harm, it.since, count)
    console.width = max(console.width, 100)  # or a narrow terminal would cut the ids
    console.print(table)


def _profile_of(clause: catalogue.Clause) -> str:
    is_extension = clause.profile in catalogue.EXTENSIONS
    return f"{clause.profile} extension" if is_extension else clause.profile
