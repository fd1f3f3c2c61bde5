"""`run`: run the suite on a target."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from talon_conformance import _files, catalogue
from talon_conformance._extending import settings
from talon_conformance._report import coverage_files, text
from talon_conformance._report.outputs import Outputs
from talon_conformance._run import bug_index, last_failed, runner
from talon_conformance._run.baseline import Baseline
from talon_conformance._run.options import RunOptions
from talon_conformance._run.standby import Standby
from talon_conformance._selection import Selection, parse_shard
from talon_conformance.cli import common, watching
from talon_conformance.cli.judging import Judging
from talon_conformance.errors import BadInput, unknown
from talon_simulator.simulator import DEFAULT_WATCHDOG_S


def run(
    target: common.TargetOption = "reference",
    host: common.HostOption = "simulated",
    sovereign: common.SovereignOption = None,
    profile: common.ProfileOption = None,
    clause: common.ClauseOption = None,
    case: common.CaseOption = None,
    bug: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID",
            help="Run only the cases of this bug, as the baseline or a report made on this "
            "machine lists them. For a report from CI, run `merge` on it first. "
            "Repeatable.",
        ),
    ] = None,
    contract: Annotated[
        str,
        typer.Option(
            metavar="|".join(catalogue.CONTRACTS),
            help="Skip the clauses that were added after this release of the feature.",
        ),
    ] = catalogue.LATEST_CONTRACT,
    strict: Annotated[
        bool,
        typer.Option(
            "--strict",
            help="Exit 1 on any failed case, unless the baseline records it or is older than "
            "the case.",
        ),
    ] = False,
    baseline: common.BaselineOption = None,
    write_baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="F", help="Create or update this baseline file, and judge the run against it."
        ),
    ] = None,
    accept_regressions: Annotated[
        bool,
        typer.Option(
            "--accept-regressions", help="Let --write-baseline record cases that got worse."
        ),
    ] = False,
    everything: common.AllOption = False,
    json: common.JsonOption = None,
    junit: common.JunitOption = None,
    markdown: common.MarkdownOption = None,
    html: common.HtmlOption = None,
    workers: common.WorkersOption = None,
    tx: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="Add a remote worker, given as a pytest-xdist spec. Each worker installs the "
            "target itself, and the run stops if one gets different code.",
        ),
    ] = None,
    shard: Annotated[
        str, typer.Option(metavar="I/N", help="Split the cases into N parts, and run part I.")
    ] = "1/1",
    seed: common.SeedOption = 0,
    watchdog: common.WatchdogOption = DEFAULT_WATCHDOG_S,
    coverage: Annotated[
        bool, typer.Option("--coverage", help="Measure which of the target's code the cases run.")
    ] = False,
    coverage_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="D", help="Measure coverage, and write it here instead of to talon-coverage."
        ),
    ] = None,
    record: Annotated[
        Path | None,
        typer.Option(
            metavar=common.REPORT_FILE,
            help="Save the target's behaviour as a recording for `diff`.",
        ),
    ] = None,
    exit_first: Annotated[
        bool,
        typer.Option(
            "-x",
            "--exitfirst",
            help="Stop at the first failure that makes the run fail. Known failures do not "
            "stop it.",
        ),
    ] = False,
    only_last_failed: Annotated[
        bool,
        typer.Option(
            "--last-failed",
            "--lf",
            help="Run only the selected cases that failed last time on this target, or all of "
            "them if none did.",
        ),
    ] = False,
    changed: Annotated[
        bool,
        typer.Option(
            "--changed",
            help="Run only the cases that reach code edited since the last full run, and those"
            " that failed.",
        ),
    ] = False,
    watch: Annotated[
        bool,
        typer.Option(
            "--watch",
            help="Repeat --changed whenever a file of the target or its local dependencies is "
            "saved.",
        ),
    ] = False,
    echo: Annotated[
        bool, typer.Option("-s", help="Show the target's output and log live. Uses one worker.")
    ] = False,
    keep_world: Annotated[
        bool,
        typer.Option(
            "--keep-world",
            help="Keep the files and the trace of each failed case, or of every case if at "
            "most 30 are selected.",
        ),
    ] = False,
) -> None:
    """Run the suite on a target, and say whether it conforms.

    A case runs if any --profile, --clause or --case selects it. With none of them, every case runs.

    Exits 0 if the target conforms. Exits 1 if it breaks a promise, is unsafe or is worse than the
    baseline, or if an entry of the baseline is stale.
    """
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
        raise BadInput("-s and --keep-world need the workers on this machine; leave out --tx")
    if exit_first and write_baseline:
        raise BadInput("--write-baseline needs every failure, so it cannot be used with -x")
    if accept_regressions and not write_baseline:
        raise BadInput("--accept-regressions needs --write-baseline")
    if write_baseline:
        _files.check_writable(write_baseline)
    elif not baseline:
        baseline = _baseline_of_the_settings()
    if changed or watch:
        _check_for_changes(
            tx=tx,
            shard=part != (1, 1),
            write_baseline=write_baseline,
            record=record,
            last_failed=only_last_failed,
        )
    paths = {"json": json, "junit": junit, "markdown": markdown, "html": html}
    outputs = Outputs(paths | {"recording": record}, [baseline, write_baseline])
    known = _read_baseline(baseline, write_baseline)
    all_cases = runner.all_cases()
    waivers = runner.waivers()
    selection = selection.resolved(all_cases)
    if bug:
        cases = {it for name in bug for it in _cases_of_bug(name, known, all_cases)}
        selection = Selection(cases=sorted(cases))
    if only_last_failed:
        selection = _last_failed(selection.among(all_cases), target, host) or selection
    if part[0] > (count := len(selection.among(all_cases))):
        raise BadInput(f"shard {shard} is empty: only {count} cases are selected")
    standby = Standby() if watch else None
    judging = Judging(
        outputs,
        workers=tx or workers,
        write_baseline=write_baseline,
        accepts_regressions=accept_regressions,
        read_baseline=lambda: _read_baseline(baseline, write_baseline),
        shows_everything=everything,
        coverage_dir=coverage_dir,
        exit_first=exit_first,
        keep_world=keep_world,
        only_changed=changed or watch,
        standby=standby,
    )

    def ready() -> RunOptions:
        return RunOptions(
            target=common.ready(target, host, sovereign),
            host=host,
            seed=seed,
            contract=contract,
            strict=strict,
            selection=selection,
            shard=part,
            watchdog_s=watchdog,
            baseline=baseline or write_baseline,
            echoes=echo,
            waivers=waivers,
        )

    if coverage_dir:
        coverage_files.clear(coverage_dir)
    if standby:
        with standby:
            watching.until_the_project_changes(ready, judging.judge, standby.prepare, outputs)
        os.execv(sys.executable, sys.orig_argv)  # since its modules cannot be unloaded
    with outputs.pending():
        code = judging.judge(ready())
    raise typer.Exit(code)


def _baseline_of_the_settings() -> Path | None:
    if (named := settings.in_force().baseline) and not os.path.exists(named):
        remedy = f"`run --write-baseline {named}` creates it"
        raise BadInput(f"{settings.PLACE}: baseline: there is no file {named}; {remedy}")
    return Path(named) if named else None


def _check_for_changes(**given: object) -> None:
    for name in filter(given.get, given):
        flag = f"--{name.replace('_', '-')}"
        raise BadInput(f"{flag} cannot be used with --changed or --watch")


def _cases_of_bug(name: str, known: Baseline, all_cases: list[str]) -> list[str]:
    found = re.fullmatch(r"([^:]+):([0-9a-f]{6})", name.strip().lower())
    if not found:
        raise BadInput(f"{name!r} is not a bug id; reports show ids like job.status:3fa2c1")
    clause = catalogue.find(found[1])
    if cases := bug_index.cases_of(found[2], known.reasons, all_cases):
        return cases
    text.say(
        common.console(stderr=True),
        f"No report made on this machine has the bug {name}, so all of {clause.id} runs. To "
        "select exactly its cases, first give the JSON report that has it to `merge`.",
    )
    return Selection(clauses=[clause.id]).among(all_cases)


def _last_failed(selected: list[str], target: str, host: str) -> Selection | None:
    if failed := sorted(last_failed.read(target, host).intersection(selected)):
        return Selection(cases=failed)
    text.say(common.console(stderr=True), "No selected case failed last time, so all run.")
    return None


def _read_baseline(given: Path | None, rewritten: Path | None) -> Baseline:
    if rewritten and rewritten.exists():
        if given and not (given.exists() and given.samefile(rewritten)):
            raise BadInput(f"--write-baseline would replace {rewritten} with an update of {given}")
        return Baseline.read(rewritten)
    return Baseline.read(given) if given else Baseline.empty()
