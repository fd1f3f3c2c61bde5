"""Plays a scenario in a world and tells the story as it goes."""

from collections.abc import Callable

from talon_conformance.scenario.file import Scenario
from talon_conformance.scenario.steps import Stage
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.clock import DAY
from talon_simulator.errors import TargetFault
from talon_simulator.world import World


def replay(scenario: Scenario, world: World, tell: Callable[[str], None]) -> list[TargetFault]:
    """Everything that went wrong. The incident showed if there is anything."""

    def narrate(sentence: str) -> None:
        tell(f"day {int(world.clock.seconds // DAY):2}  {world.clock.now:%H:%M}  {sentence}")

    world.git.provision(REPO)
    world.agent.setup.scan_repos = [REPO]
    stage = Stage(Talon(world), narrate)
    try:
        for step in scenario.steps:
            step.perform(stage)
        world.verify()
    except TargetFault as fault:
        stage.failures.append(fault)
        narrate(f"WRONG, and the story cannot go on: {fault}")
    errors = stage.talon.errors()
    tell(f"The feature logged {len(errors) or 'no'} error{'s' * (len(errors) > 1)}.")
    for error in dict.fromkeys(errors):
        tell(f"  {error}")
    return stage.failures
