"""`run`: judge a target."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from talon_conformance import _files, catalogue
from talon_conformance._diff import recorder
from talon_conformance._report import coverage_files, text
from talon_conformance._report.outputs import Outputs
from talon_conformance._run import last_failed, runner
from talon_conformance._run.baseline import Baseline
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection, parse_shard
from talon_conformance.cli import common
from talon_conformance.cli.progress import progress
from talon_conformance.errors import BadInput, unknown
from talon_simulator.simulator import DEFAULT_WATCHDOG_S

_MOST_PASSED_WORLDS = 30


def run(
    target: common.TargetOption = "reference",
    host: common.HostOption = "simulated",
    sovereign: common.SovereignOption = None,
    profile: common.ProfileOption = None,
    clause: common.ClauseOption = None,
    case: common.CaseOption = None,
    contract: Annotated[
        str, typer.Option(metavar="|".join(catalogue.CONTRACTS), help="Leave out later clauses.")
    ] = catalogue.LATEST_CONTRACT,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Let `should` clauses, guesses and opinions decide too."),
    ] = False,
    baseline: common.BaselineOption = None,
    write_baseline: Annotated[
        Path | None, typer.Option(metavar="F", help="Create or update a baseline, and apply it.")
    ] = None,
    json: common.JsonOption = None,
    junit: common.JunitOption = None,
    markdown: common.MarkdownOption = None,
    html: common.HtmlOption = None,
    workers: common.WorkersOption = None,
    tx: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help="Add a pytest-xdist worker.")
    ] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Run one part of N.")] = "1/1",
    seed: common.SeedOption = 0,
    watchdog: common.WatchdogOption = DEFAULT_WATCHDOG_S,
    coverage: Annotated[
        bool, typer.Option("--coverage", help="Measure which of the target's code the cases run.")
    ] = False,
    coverage_dir: Annotated[
        Path | None, typer.Option(metavar="D", help="As --coverage, but not into talon-coverage.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="F", help="Save all that the target does, for `diff`.")
    ] = None,
    exit_first: Annotated[
        bool, typer.Option("-x", "--exitfirst", help="Stop at the first failure that decides.")
    ] = False,
    only_last_failed: Annotated[
        bool, typer.Option("--last-failed", "--lf", help="Run only what failed the last time.")
    ] = False,
    echo: Annotated[
        bool, typer.Option("-s", help="Show the target's output and log as they come.")
    ] = False,
    keep_world: Annotated[
        bool, typer.Option("--keep-world", help="Keep the files and the trace of each failure.")
    ] = False,
) -> None:
    """Judge a target. With no profile, clause or case given, everything runs."""
    selection = Selection.of(profile, clause, case)
    part = parse_shard(shard)
    if contract not in catalogue.CONTRACTS:
        raise unknown("contract", contract, catalogue.CONTRACTS)
    if tx and workers:
        raise BadInput("give -n or --tx, not both")
    coverage_dir = coverage_dir or (coverage_files.DEFAULT_DIRECTORY if coverage else None)
    if tx and coverage_dir:
        raise BadInput("--coverage needs its workers on this machine; give -n, not --tx")
    if tx and (echo or keep_world):
        raise BadInput("-s and --keep-world need the cases on this machine; leave out --tx")
    if exit_first and write_baseline:
        raise BadInput("a baseline lists every failure, and -x stops at the first")
    if write_baseline:
        _files.check_writable(write_baseline)
    paths = {"json": json, "junit": junit, "markdown": markdown, "html": html}
    outputs = Outputs(paths | {"recording": record}, [baseline, write_baseline])
    known = _read_baseline(baseline, write_baseline)
    all_cases = runner.all_cases()
    selection = selection.resolved(all_cases)
    if only_last_failed:
        selection = _last_failed(selection.among(all_cases), target, host) or selection
    selected = selection.among(all_cases)
    if part[0] > len(selected):
        raise BadInput(f"shard {shard} is empty: only {len(selected)} cases are selected")

    with outputs.pending(), coverage_files.claimed(coverage_dir) as measured:
        options = RunOptions(
            target=common.ready(target, host, sovereign),
            host=host,
            seed=seed,
            contract=contract,
            selection=selection,
            shard=part,
            watchdog_s=watchdog,
            coverage=measured,
            baseline=baseline or write_baseline,
            echoes=echo,
            debugs=len(selected) == 1 and not tx,
            kept_worlds=Path(tempfile.mkdtemp(prefix="kept-worlds-")) if keep_world else None,
            keeps_passed_worlds=len(selected) <= _MOST_PASSED_WORLDS,
        )
        recorded: dict[str, str] | None = {} if record else None
        is_watched = options.echoes or options.debugs
        crew = tx or workers or common.default_workers(len(selected), host)
        with progress(
            len(options.share_of(selected)),
            is_shown=not is_watched,
            decides=lambda result: not write_baseline and known.is_broken_by(result, strict=strict),
        ) as on_result:
            report = runner.run(
                options,
                selected,
                workers=1 if is_watched else crew,
                strict=strict,
                on_result=on_result,
                recorded=recorded,
                stops_at=lambda result: exit_first and known.is_broken_by(result, strict=strict),
            )
        if write_baseline:
            known.update(report, all_cases)
            known.write(write_baseline)
        if baseline or write_baseline:
            known.apply(report, all_cases)
        last_failed.update(target, report)
        outputs.write_report(report)
        if recorded is not None:
            outputs.write("recording", recorder.recording_of(options, recorded).model_dump_json())
        if measured and coverage_dir and options.target.code:
            coverage_files.write(measured, options.target.code, coverage_dir)
            coverage_files.show(common.console(), options.target.code, coverage_dir)
    text.show(common.console(), report)
    raise typer.Exit(report.exit_code())


def _last_failed(selected: list[str], target: str, host: str) -> Selection | None:
    if failed := sorted(last_failed.read(target, host).intersection(selected)):
        return Selection(cases=failed)
    text.say(common.console(stderr=True), "None of the selected cases failed last, so all run.")
    return None


def _read_baseline(given: Path | None, rewritten: Path | None) -> Baseline:
    if rewritten and rewritten.exists():
        if given and not (given.exists() and given.samefile(rewritten)):
            raise BadInput(f"--write-baseline would replace {rewritten} with an update of {given}")
        return Baseline.read(rewritten)
    return Baseline.read(given) if given else Baseline.empty()
