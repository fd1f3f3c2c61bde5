"""What the commands that play scenarios share."""

from talon_conformance._report.text import say
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import Outcome, outcome_of
from talon_conformance.cli import common
from talon_conformance.targets.resolve import Target
from talon_simulator.installation import HostKind
from talon_simulator.simulator import Simulator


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


def outcomes(
    scenarios: list[file.Scenario], target: Target, host: HostKind, seed: int
) -> list[Outcome]:
    found = []
    with Simulator(host) as simulator:
        simulator.warm_up(target.installation)
        for scenario in scenarios:
            with simulator.world(target.installation, seed=seed) as world:
                found.append(outcome_of(scenario, world))
    return found
