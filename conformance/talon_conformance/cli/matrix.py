"""`matrix`: judge several targets, and show clause by target."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from talon_conformance import catalogue
from talon_conformance._report import pages, stored, text
from talon_conformance._report.matrix import Matrix, ScenarioRow
from talon_conformance._report.merge import check_selection, merge
from talon_conformance._report.model import ExitCode, Report
from talon_conformance._report.outputs import Outputs
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._scenario.file import Scenario
from talon_conformance._scenario.replay import Outcome
from talon_conformance._selection import Selection, case_behind
from talon_conformance.cli import common, stories
from talon_conformance.cli.progress import progress
from talon_conformance.errors import BadInput
from talon_conformance.targets.resolve import Target

_WIDEST_CELL = len("100 of 100 fail, partial")


def matrix(
    targets: Annotated[
        list[str], typer.Argument(metavar="T...", help="Targets, or saved *.json reports.")
    ],
    profile: common.ProfileOption = None,
    clause: common.ClauseOption = None,
    json: common.JsonOption = None,
    markdown: common.MarkdownOption = None,
    html: common.HtmlOption = None,
    workers: common.WorkersOption = None,
    seed: common.SeedOption = 0,
    case: common.CaseOption = None,
    scenario: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE",
            help="Add a row that says whether this incident or scenario shows on each target. "
            "Given alone, it runs no case.",
        ),
    ] = None,
) -> None:
    """Compare several targets in a table, with a row for each clause.

    If a saved report has only some cases of a clause, the cell says `partial` and does not count as
    passed. The command exits 0 even if targets fail clauses, so use `run` for a gate.
    """
    selection = Selection.of(profile, clause, case)
    saved = {name: _read(Path(name)) for name in targets if name.endswith(".json")}
    if saved and scenario:
        raise BadInput(f"--scenario plays on targets, and {min(saved)} is a saved report")
    scenarios = {name: stories.ready(name, "simulated") for name in scenario or []}
    inputs = map(Path, [*saved, *scenarios])
    outputs = Outputs({"json": json, "markdown": markdown, "html": html}, inputs)
    all_cases = runner.all_cases()
    selection = selection.resolved(all_cases)
    selected = selection.among(all_cases)
    count = workers or common.default_workers(len(selected), "simulated")

    def judge(options: RunOptions) -> Report:
        text.say(common.console(stderr=True), f"Judging {options.target.spec}", "dim")
        with progress(len(selected)) as on_result:
            return runner.run(options, selected, workers=count, strict=True, on_result=on_result)

    with outputs.pending():
        # Every target first, so that a mistyped one does not cost the runs before it.
        runs = {
            name: RunOptions(target=common.ready(name, "simulated"), seed=seed, selection=selection)
            for name in targets
            if name not in saved
        }
        if scenarios and selection == Selection():
            identities = [runs[name].target.identity for name in targets]
            reports, table = [], Matrix(targets=identities, sources=targets, clauses=[])
        else:
            reports = [
                _narrowed(saved.get(name) or judge(runs[name]), selection) for name in targets
            ]
            table = Matrix.of(reports, all_cases, targets)
        if scenarios:
            table.scenarios = _played(scenarios, [runs[name].target for name in targets], seed)
        if json:
            outputs.write("json", table.model_dump_json(indent=1) + "\n")
        for form, template in (("markdown", "matrix.md"), ("html", "matrix.html")):
            if form in outputs.paths:
                outputs.write(form, pages.render(template, matrix=table, reports=reports))
    _show(common.console(), table)
    raise typer.Exit(ExitCode.BROKEN if table.has_error() else ExitCode.CONFORMS)


def _narrowed(report: Report, selection: Selection) -> Report:
    report.clauses = [it for it in report.clauses if selection.has_clause_named(it.id)]
    for clause in report.clauses:
        if not selection.has_whole(catalogue.find(clause.id)):
            clause.cases = [it for it in clause.cases if selection.has_case(case_behind(it.id))]
    return report


def _played(scenarios: dict[str, Scenario], targets: list[Target], seed: int) -> list[ScenarioRow]:
    columns = [stories.outcomes([*scenarios.values()], it, "simulated", seed) for it in targets]
    return [
        ScenarioRow(
            name=name,
            title=story.title,
            outcomes=[it.word for it in row],
            details=[*map(_detail, row)],
        )
        for (name, story), row in zip(scenarios.items(), zip(*columns, strict=True), strict=True)
    ]


def _detail(outcome: Outcome) -> str:
    for first in outcome.violations:
        return f"{first.clause}: expected {first.expected}; observed {first.observed}"
    return outcome.not_staged


def _read(path: Path) -> Report:
    report = stored.read(path)
    if report.shard != (1, 1):
        raise BadInput(f"{path} is one shard of {report.shard[1]}; merge them first")
    try:
        report = merge([(path, report)])
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    check_selection(path, report)
    return report


def _show(console: Console, found: Matrix) -> None:
    titles = [Text(text.printable(title)) for title in found.titles]
    table = Table("clause" if found.clauses else "scenario", box=None, pad_edge=False)
    for title in titles:
        table.add_column(title)
    for extension, part in found.parts().items():
        if extension:
            table.add_row(Text(f"\nextension {extension}", "bold"))
        for row in part.clauses:
            cells = (Text(it.text, text.STYLES.get(it.status, "")) for it in row.cells)
            table.add_row(row.id, *cells)
        table.add_row("clauses passed", *part.totals)
    for story in found.scenarios:
        cells = (Text(it, "red" if it == "shows" else "") for it in story.outcomes)
        table.add_row(Text(text.printable(story.name)), *cells)
    console.width = max(
        console.width, 48 + sum(max(len(title), _WIDEST_CELL) + 2 for title in titles)
    )
    console.print(table)
    if found.clauses:
        text.say(console, found.text_legend, "dim")
