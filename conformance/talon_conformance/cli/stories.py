"""What the commands that play scenarios share."""

from pathlib import Path

from talon_conformance._report.text import say
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import Outcome, outcome_of
from talon_conformance.cli import common
from talon_conformance.errors import BadInput
from talon_conformance.targets.resolve import Target
from talon_simulator.installation import HostKind
from talon_simulator.simulator import DEFAULT_WATCHDOG_S, Simulator


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        say(common.console(stderr=True), f"warning: {warning}", "yellow")


def ready(name: str, host: HostKind) -> file.Scenario:
    """Read it, and install the releases that it names."""
    scenario = file.find(name)
    warn(scenario.warnings)
    for release in scenario.releases:
        common.ready(release, host)
    return scenario


def all_in(folder: Path, host: HostKind) -> list[file.Scenario]:
    if paths := sorted(filter(file.is_scenario, folder.rglob("*"))):
        return [ready(str(path), host) for path in paths]
    raise BadInput(f"{folder} holds no scenario file (*.toml)")


def outcomes(
    scenarios: list[file.Scenario],
    target: Target,
    host: HostKind,
    seed: int,
    watchdog_s: float = DEFAULT_WATCHDOG_S,
) -> list[Outcome]:
    found = []
    with Simulator(host, watchdog_s=watchdog_s) as simulator:
        simulator.warm_up(target.installation)
        for scenario in scenarios:
            with simulator.world(target.installation, seed=seed) as world:
                found.append(outcome_of(scenario, world))
    return found
