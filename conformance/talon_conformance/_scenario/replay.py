"""Plays a scenario in a world."""

import functools

from talon_conformance._invariants.marks import StepEnded, Violation
from talon_conformance._scenario.file import Scenario
from talon_conformance._scenario.stage import Stage
from talon_conformance.errors import BadInput
from talon_simulator.world import World


def replay(scenario: Scenario, world: World) -> list[Violation]:
    """Everything that went wrong; the story is in the world's trace."""
    stage = Stage(world, next(iter(scenario.clauses), ""))
    for number, step in enumerate(scenario.steps, start=1):
        try:
            if not stage.survives(functools.partial(stage.perform, step)):
                return stage.violations
        except BadInput as error:
            raise BadInput(f"{scenario.source}: step {number}: {error}") from None
    times = (it.at for it in world.trace if not isinstance(it, StepEnded | Violation))
    if world.clock.seconds > max(times, default=0):
        stage.narrate("The story ends.")  # or its timeline would lack the last wait
    for fault in world.github.faults:
        if not fault.fired:
            stage.narrate(f"No request ever met this fault: {fault.name}.")
    stage.survives(world.verify)
    return stage.violations
