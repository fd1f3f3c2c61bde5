"""`run`: judge a target."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from talon_conformance import catalogue, files, runner
from talon_conformance.baseline import Baseline
from talon_conformance.cli import common
from talon_conformance.errors import BadInput, unknown
from talon_conformance.options import RunOptions
from talon_conformance.plugin import rerun_command
from talon_conformance.report import text
from talon_conformance.report.model import CaseResult, Report
from talon_conformance.selection import Selection
from talon_simulator.simulator import DEFAULT_WATCHDOG_S

_CASES_PER_PROGRESS_LINE = 50


def run(
    target: common.TargetOption = "reference",
    host: common.HostOption = "simulated",
    profile: Annotated[list[str] | None, typer.Option(metavar="P", help="Add a profile.")] = None,
    clause: Annotated[list[str] | None, typer.Option(metavar="ID", help="Add a clause.")] = None,
    case: Annotated[list[str] | None, typer.Option(metavar="ID", help="Add one case.")] = None,
    contract: Annotated[
        str, typer.Option(metavar="|".join(catalogue.CONTRACTS), help="Leave out later clauses.")
    ] = catalogue.LATEST_CONTRACT,
    strict: Annotated[
        bool, typer.Option("--strict", help="Let `should` clauses and guesses decide too.")
    ] = False,
    baseline: Annotated[Path | None, typer.Option(metavar="F", help="Known failures.")] = None,
    write_baseline: Annotated[
        Path | None, typer.Option(metavar="F", help="Create or update a baseline, and apply it.")
    ] = None,
    json: Annotated[Path | None, typer.Option(metavar="F", help="Write the report.")] = None,
    workers: Annotated[int, typer.Option("-n", min=1, metavar="N", help="Worker processes.")] = 1,
    seed: common.SeedOption = 0,
    watchdog: common.WatchdogOption = DEFAULT_WATCHDOG_S,
) -> None:
    """Judge a target. With no profile, clause or case given, everything runs."""
    selection = Selection(profiles=profile or [], clauses=clause or [], cases=case or [])
    selection.check_names()
    if contract not in catalogue.CONTRACTS:
        raise unknown("contract", contract, catalogue.CONTRACTS)
    for output in filter(None, (json, write_baseline)):
        files.check_writable(output)
    known = _read_baseline(baseline, write_baseline)
    all_cases = runner.all_cases()
    selection.check_cases(all_cases)
    cases = [case_id for case_id in all_cases if selection.has_case(case_id)]
    if not cases:
        raise BadInput("the selected clauses are untested: the suite has no case for them yet")

    options = RunOptions(
        target=common.ready(target, host),
        host=host,
        seed=seed,
        contract=contract,
        selection=selection,
        watchdog_s=watchdog,
    )
    with _progress(common.console(stderr=True), len(cases)) as on_result:
        report = runner.run(options, cases, workers=workers, strict=strict, on_result=on_result)
    if write_baseline:
        known.update(report, all_cases)
        known.write(write_baseline)
    known.apply(report, all_cases)
    if json:
        json.write_text(report.model_dump_json(indent=1) + "\n", encoding="utf-8")
    _show(report, options)
    raise typer.Exit(report.exit_code())


def _read_baseline(given: Path | None, rewritten: Path | None) -> Baseline:
    if rewritten and rewritten.exists():
        if given and not (given.exists() and given.samefile(rewritten)):
            raise BadInput(f"--write-baseline would replace {rewritten} with an update of {given}")
        return Baseline.read(rewritten)
    return Baseline.read(given) if given else Baseline.empty()


@contextlib.contextmanager
def _progress(console: Console, total: int) -> Iterator[runner.OnResult]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
    task = bar.add_task("Judging", total=total)
    statuses: list[str] = []

    def on_result(result: CaseResult) -> None:
        statuses.append(result.status)
        tally = f"{statuses.count('failed')} failed"
        bar.update(task, advance=1, description=f"Judging ({tally})")
        if bar.disable and len(statuses) % _CASES_PER_PROGRESS_LINE == 0:
            text.say(console, f"{len(statuses)}/{total} cases, {tally}")

    with bar if console.is_terminal else contextlib.nullcontext():
        yield on_result


def _show(report: Report, options: RunOptions) -> None:
    console = common.console()
    for case in report.cases():
        if case.status in ("failed", "error"):
            text.say(console, f"{case.status.upper()} {case.id}", "bold red")
            text.say(console, text.explain(case, rerun_command(options, case.id)) + "\n")
    text.summarise(console, report)
