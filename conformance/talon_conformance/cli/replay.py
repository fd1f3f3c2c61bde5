"""`replay`: play an incident or a scenario file against a target."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from talon_conformance._invariants.story_events import Violation
from talon_conformance._report import pages, terminal
from talon_conformance._report.model import ExitCode
from talon_conformance._report.outputs import Outputs
from talon_conformance._report.text import counted, say
from talon_conformance._run.targets_side import hints_of, keep
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import Outcome, outcome_of
from talon_conformance._timeline.moments import Moment, moments_of
from talon_conformance._timeline.outage import outage_of
from talon_conformance.cli import common, stories
from talon_conformance.errors import BadInput
from talon_simulator.simulator import DEFAULT_WATCHDOG_S, Simulator


def replay(
    name: Annotated[str | None, typer.Argument(metavar="[NAME|FILE|DIR]")] = None,
    target: common.TargetOption = "reference",
    host: common.HostOption = "simulated",
    sovereign: common.SovereignOption = None,
    html: common.HtmlOption = None,
    seed: common.SeedOption = 0,
    watchdog: common.WatchdogOption = DEFAULT_WATCHDOG_S,
    keep_world: Annotated[
        bool, typer.Option("--keep-world", help="Keep the world's files and its trace.")
    ] = False,
) -> None:
    """Play an incident, a scenario file or a folder of them on a target.

    With no name, it lists the incidents. Exits 0 if the incident is not reproduced, 1 if it is, and
    125 if the scenario cannot be staged on this target.
    """
    console = common.console()
    if name is None:
        width = max(map(len, file.incidents()))
        for incident, path in file.incidents().items():
            say(console, f"{incident:{width}}  {file.read(path).title}")
        return
    if name not in file.incidents() and Path(name).is_dir():
        if html or keep_world:
            raise BadInput("--html and --keep-world need one scenario, not a folder")
        scenarios = stories.all_in(Path(name), host)
        resolved = common.ready(target, host, sovereign)
        raise typer.Exit(
            _show_all(scenarios, stories.outcomes(scenarios, resolved, host, seed, watchdog))
        )
    scenario = stories.ready(name, host)
    outputs = Outputs({"html": html}, [Path(scenario.source)])
    with outputs.pending():
        resolved = common.ready(target, host, sovereign)
        who = f"{resolved.identity.name} {resolved.identity.version}, {host} host"
        with Simulator(host, watchdog_s=watchdog) as simulator:
            simulator.warm_up(resolved.installation)
            say(console, f"{scenario.title}\n{who}\n", "bold")
            with simulator.world(resolved.installation, seed=seed) as world:
                outcome = outcome_of(scenario, world)
                violations, moments = outcome.violations, moments_of(world.trace)
                hints = hints_of(world) if violations or outcome.not_staged else []
                if keep_world:
                    kept = keep(world, Path(name).stem, Path(tempfile.gettempdir()))
                    say(console, f"The world is kept in {kept}\n")
        conclusion = _conclusion(violations, moments)
        if outcome.not_staged:
            conclusion = "The scenario cannot be staged on this target."
        named = [*scenario.clauses, *(violation.clause for violation in violations)]
        broken = list(dict.fromkeys(filter(None, named))) if violations else []
        if html:
            values = {"who": who, "moments": moments, "conclusion": conclusion, "broken": broken}
            values["not_staged"] = outcome.not_staged
            outputs.write("html", pages.render("replay.html", scenario=scenario, **values))
    terminal.show(console, moments)
    for hint in hints:
        say(console, f"\nhint: {hint}", "yellow")
    if outcome.not_staged:
        say(
            console,
            f"\n{conclusion} That is neither a pass nor a failure.\n{outcome.not_staged}",
            "yellow",
        )
        raise typer.Exit(ExitCode.NOT_STAGED)
    for violation in violations:
        if violation.stacks:
            say(console, f"\n{violation.stacks}")
    say(console, f"\n{conclusion}", "red" if violations else "green")
    if outage := outage_of(moments):
        say(console, outage.text)
    if broken:
        say(console, f"Clauses: {', '.join(broken)}")
    raise typer.Exit(ExitCode.DOES_NOT_CONFORM if violations else ExitCode.CONFORMS)


def _show_all(scenarios: list[file.Scenario], outcomes: list[Outcome]) -> ExitCode:
    console = common.console()
    for scenario, outcome in zip(scenarios, outcomes, strict=True):
        seen = [f"expected {it.expected}; observed {it.observed}" for it in outcome.violations]
        why = next(iter(seen), outcome.not_staged)
        say(console, f"{scenario.source}: {outcome.word}{f': {why}' if why else ''}")
    if any(it.violations for it in outcomes):
        return ExitCode.DOES_NOT_CONFORM
    return ExitCode.NOT_STAGED if any(it.not_staged for it in outcomes) else ExitCode.CONFORMS


def _conclusion(violations: list[Violation], moments: list[Moment]) -> str:
    if not violations:
        return "The incident is not reproduced."
    errors = sum(moment.is_logged_error for moment in moments)
    logged = counted(errors, "error") if errors else "no error"
    if warnings := sum(moment.is_warning for moment in moments):
        logged += f", and {counted(warnings, 'warning')}"
    found = counted(len(violations), "violation")
    return f"The incident is reproduced, with {found}. The feature logged {logged}."
