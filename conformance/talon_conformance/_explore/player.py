"""Plays a story in a fresh world, and keeps what it turns up."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from talon_conformance._invariants.marks import Violation
from talon_conformance._scenario.stage import Stage, Step
from talon_conformance._scenario.steps import NAMES
from talon_conformance._scenario.steps.machine import Recover
from talon_conformance.errors import NotStaged
from talon_simulator import events
from talon_simulator.errors import NotApplicable
from talon_simulator.world import World

NewWorld = Callable[[], contextlib.AbstractContextManager[World]]
Branch = tuple[str, int, int]
"""A file of the target, and a line of it that ran straight after another."""
Kind = tuple[str, str]
"""Two violations are distinct if they differ in clause or in invariant."""


def kind_of(violation: Violation) -> Kind:
    return violation.clause, violation.invariant or ""


@dataclass
class Finding:
    violation: Violation
    steps: list[Step]


@dataclass
class Harvest:
    stories: int = 0
    verbs: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    """Those that really fired."""
    findings: dict[Kind, Finding] = field(default_factory=dict)
    branches: set[Branch] = field(default_factory=set)

    def keep(self, finding: Finding) -> None:
        def size(candidate: Finding) -> tuple[int, str]:
            return len(candidate.steps), repr(candidate.steps)

        kind = kind_of(finding.violation)
        self.findings[kind] = min(finding, self.findings.get(kind, finding), key=size)

    def add(self, other: "Harvest") -> None:
        self.stories += other.stories
        self.verbs += other.verbs
        self.faults += other.faults
        self.branches |= other.branches
        for finding in other.findings.values():
            self.keep(finding)


def play(steps: list[Step], world: World, must_stop: Callable[[], bool]) -> Harvest:
    """It ends with `recover`, which is not counted, unless the target can go no further."""
    stage, harvest = Stage(world), Harvest(stories=1)
    played: list[Step] = []

    def goes_on_after(step: Step) -> bool:
        played.append(step)
        known = len(stage.violations)
        try:
            return stage.survives(functools.partial(stage.perform, step))
        except (NotStaged, NotApplicable):
            if len(played) == 1:
                raise
            return False
        finally:
            for violation in stage.violations[known:]:
                harvest.keep(Finding(violation, list(played)))

    for step in steps:
        harvest.verbs[NAMES[type(step)][1]] += 1
        if not goes_on_after(step):
            break
        if len(played) == len(steps) or must_stop():
            goes_on_after(Recover())
            break
    fired = world.trace.of(events.FaultFired)
    harvest.faults.update(event.fault.partition(" on ")[0] for event in fired)
    return harvest
