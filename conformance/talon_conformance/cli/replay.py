"""`replay`: play an incident or a scenario file against a target."""

from typing import Annotated

import typer

from talon_conformance.cli import common
from talon_conformance.report.model import ExitCode
from talon_conformance.report.text import say
from talon_conformance.scenario import file
from talon_conformance.scenario.replay import replay as play
from talon_simulator.simulator import DEFAULT_WATCHDOG_S, Simulator


def replay(
    name: Annotated[str | None, typer.Argument(metavar="[NAME|FILE]")] = None,
    target: common.TargetOption = "reference",
    host: common.HostOption = "simulated",
    seed: common.SeedOption = 0,
    watchdog: common.WatchdogOption = DEFAULT_WATCHDOG_S,
) -> None:
    """Replay an incident; exit 1 if it shows. With no name, list the incidents."""
    console = common.console()
    if name is None:
        for incident, path in file.incidents().items():
            say(console, f"{incident}  {file.read(path).title}")
        return
    scenario, resolved = file.find(name), common.ready(target, host)
    who = f"{resolved.identity.name} {resolved.identity.version}"
    with Simulator(host, watchdog_s=watchdog) as simulator:
        simulator.warm_up(resolved.installation)
        say(console, f"{scenario.title}\n{who}, {host} host\n", "bold")
        with simulator.world(resolved.installation, seed=seed) as world:
            failures = play(scenario, world, lambda line: say(console, line))
    if not failures:
        say(console, f"\nThe incident does not show on {who}.", "green")
        return
    wrong = f"{len(failures)} expectation{'s' * (len(failures) > 1)} failed"
    say(console, f"\nThe incident shows on {who}: {wrong}.", "red")
    say(console, f"Clauses: {', '.join(scenario.clauses) or 'none named'}")
    raise typer.Exit(ExitCode.DOES_NOT_CONFORM)
