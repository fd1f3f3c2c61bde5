"""`explore`: look for violations in random stories."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from talon_conformance import _files, catalogue
from talon_conformance._explore.player import Harvest
from talon_conformance._explore.search import Search
from talon_conformance._report.model import ExitCode
from talon_conformance._report.text import say
from talon_conformance._run.baseline import Baseline
from talon_conformance._run.extensions import is_offered
from talon_conformance._scenario import file
from talon_conformance._selection import clause_of
from talon_conformance.cli import common
from talon_conformance.errors import BadInput, unknown
from talon_simulator.installation import Installation
from talon_simulator.simulator import DEFAULT_WATCHDOG_S, Simulator

_DEFAULT_SECONDS = 60


def explore(
    target: common.TargetOption = "reference",
    seed: common.SeedOption = 0,
    seconds: Annotated[
        float | None,
        typer.Option(min=1, metavar="N", help="Search for this many seconds; 60 by default."),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Search for this many steps instead. The same seed then repeats the search "
            "exactly, unless the target has a real race. Keeps at most 8 workers busy.",
        ),
    ] = None,
    baseline: common.BaselineOption = None,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Save each violation here as a scenario file for `replay`."
        ),
    ] = None,
    workers: common.WorkersOption = None,
    watchdog: common.WatchdogOption = DEFAULT_WATCHDOG_S,
    extension: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Also use the steps of this extension: triggers. Exits 2 if the target lacks it.",
        ),
    ] = None,
    exitfirst: Annotated[
        bool,
        typer.Option("-x", "--exitfirst", help="Stop at the first violation that is not known."),
    ] = False,
) -> None:
    """Search for bugs by playing random scenarios on a target.

    The steps include claims, runs, cancels, pauses, CI results, crashes, damaged state, faults of
    GitHub and of the machine, a second agent and an operator. The invariants are checked after
    every step.

    Exits 1 if it finds a violation, unless --baseline lists a case of that violation's clause.
    """
    console = common.console()
    if seconds and steps:
        raise BadInput("give --seconds or --steps, not both")
    if extension is not None and extension not in catalogue.EXTENSIONS:
        raise unknown("extension", extension, catalogue.EXTENSIONS)
    known = set(map(clause_of, Baseline.read(baseline).reasons)) if baseline else set()
    if save:
        _files.make_writable_directory(save)
    say(console, f"seed {seed}")
    resolved = common.ready(target, "simulated")
    if extension:
        _refuse_unless_offered(catalogue.EXTENSIONS[extension], resolved.installation)
    who = f"{resolved.identity.name} {resolved.identity.version}"

    def on_searched(harvest: Harvest) -> None:
        say(console, f"{who}: {harvest.verbs.total()} steps in {harvest.stories} scenarios")
        say(console, f"branches of the target that ran: {len(harvest.branches)}")
        say(console, f"verbs: {_tally(harvest.verbs)}\nfaults fired: {_tally(harvest.faults)}")
        say(console, f"times that work waited two days for a dispatch: {harvest.stalls}")
        if harvest.findings:
            say(common.console(stderr=True), "Reducing each violation to the steps it needs", "dim")

    limit_s = float("inf") if steps else seconds or _DEFAULT_SECONDS
    workers = workers or os.cpu_count() or 1
    search = Search(resolved.installation, seed, steps, limit_s, workers, watchdog, extension)
    harvest = search.run(on_searched, lambda kind: exitfirst and kind[0] not in known)
    for (clause, invariant), finding in sorted(harvest.findings.items()):
        seen = f"expected {finding.violation.expected}; observed {finding.violation.observed}"
        account = f"Found by exploring {who} with seed {seed}: {seen}."
        text = file.dumps(file.Scenario(f"{invariant} is broken", [clause], finding.steps, account))
        word, style = ("KNOWN", "yellow") if clause in known else ("VIOLATION", "bold red")
        say(console, f"\n{word} {clause} ({invariant})", style)
        say(console, f"  {seen}\n" + text.partition("step = [\n")[2].removesuffix("\n]\n"))
        if save:
            say(console, f"  saved as {_save(save, f'{clause}-{invariant}', text)}")
    new = sum(clause not in known for clause, _ in harvest.findings)
    tally = f"\nViolations: {new} new, {len(harvest.findings) - new} known."
    say(console, tally, "red" if new else "green")
    raise typer.Exit(ExitCode.DOES_NOT_CONFORM if new else ExitCode.CONFORMS)


def _refuse_unless_offered(extension: catalogue.Extension, installation: Installation) -> None:
    with Simulator() as simulator, simulator.world(installation) as world:
        if not is_offered(extension, world):
            raise BadInput(extension.why_not_applicable)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "none"


def _save(directory: Path, name: str, text: str) -> Path:
    """Never over another story: someone may have edited that one."""
    path, number = directory / f"{name}.toml", 1
    while path.exists() and path.read_bytes() != text.encode():
        number += 1
        path = directory / f"{name}-{number}.toml"
    path.write_text(text, encoding="utf-8")
    return path
