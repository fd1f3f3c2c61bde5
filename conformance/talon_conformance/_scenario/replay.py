"""Plays a scenario in a world."""

import functools
from dataclasses import dataclass
from typing import Literal

from talon_conformance._invariants.story_events import Violation
from talon_conformance._scenario.file import Scenario
from talon_conformance._scenario.stage import Stage
from talon_conformance.errors import BadInput, NotStaged
from talon_simulator.errors import NotApplicable
from talon_simulator.events import FaultFired
from talon_simulator.world import World


@dataclass(frozen=True)
class Outcome:
    violations: list[Violation]
    not_staged: str = ""
    """Why the story says nothing of the target. There are no violations then."""

    @property
    def word(self) -> Literal["shows", "does not show", "cannot be staged"]:
        if self.not_staged:
            return "cannot be staged"
        return "shows" if self.violations else "does not show"


def outcome_of(scenario: Scenario, world: World) -> Outcome:
    try:
        return Outcome(replay(scenario, world))
    except NotStaged as why:
        return Outcome([], str(why))


def replay(scenario: Scenario, world: World) -> list[Violation]:
    """Everything that went wrong; the story is in the world's trace. Raises `NotStaged`."""
    stage = Stage(world, next(iter(scenario.clauses), ""))
    unplayed = ""
    for number, step in enumerate(scenario.steps, start=1):
        try:
            if not stage.survives(functools.partial(step.perform, stage)):
                return stage.violations
        except BadInput as error:
            raise BadInput(f"{scenario.source}: step {number}: {error}") from None
        except (NotStaged, NotApplicable) as why:
            if not stage.violations:
                raise NotStaged(f"step {number}: {why}") from None
            stage.narrate(f"The rest cannot be staged: {why}")
            return stage.violations
        if stage.unplayed and not unplayed:
            unplayed = f"step {number}: {stage.unplayed[0]}"
            stage.obstacles.append(f"it follows a step that did nothing ({unplayed})")
    times = (it.at for it in world.trace if not isinstance(it, Violation))
    if world.clock.seconds > max(times, default=0):
        stage.narrate("The story ends.")  # or its timeline would lack the last wait
    _note_unmet_faults(stage)
    if scenario.faults_must_fire and stage.unfired:
        raise NotStaged(f"the file demands that its faults fire. {stage.unfired[0]}")
    stage.survives(world.verify)
    if unplayed and not stage.violations:
        raise NotStaged(unplayed)
    return stage.violations


def _note_unmet_faults(stage: Stage) -> None:
    for fault in stage.world.github.faults:
        if not fault.fired:
            stage.miss(f"No request ever met this fault: {fault.name}.")
    fired = [it for it in stage.world.trace.of(FaultFired) if it.fault.startswith("sync")]
    if len(fired) < stage.armed_syncs:
        stage.miss("An fsync that was to fail was never made.")
