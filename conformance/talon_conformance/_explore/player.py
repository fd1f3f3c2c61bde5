"""Plays a story in a fresh world, and keeps what it turns up."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from talon_conformance._invariants.story_events import Violation, WorkWaited
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.agents import AddAgent, Boot
from talon_conformance._scenario.steps.base import Step
from talon_conformance._scenario.steps.machine import Recover
from talon_conformance._scenario.steps.repository import AddRepository
from talon_conformance.errors import NotStaged
from talon_simulator import events
from talon_simulator.errors import NotApplicable
from talon_simulator.world import World

NewWorld = Callable[[], contextlib.AbstractContextManager[World]]
Branch = int
"""The number of a block in one of the target's functions."""
Kind = tuple[str, str]
"""Two violations are distinct if they differ in clause or in invariant."""
_BOOT = Boot(mode="autonomous")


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
    stalls: int = 0
    """How often work waited two days for a dispatch."""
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
        self.stalls += other.stalls
        self.branches |= other.branches
        for finding in other.findings.values():
            self.keep(finding)


def play(steps: Iterable[Step], limit: int, world: World, must_stop: Callable[[], bool]) -> Harvest:
    """At most `limit` steps. Then comes `recover`, unless the target can go no further."""
    stage, harvest = Stage(world), Harvest(stories=1)
    played: list[Step] = []

    def goes_on_after(step: Step) -> bool:
        played.append(step)
        known = len(stage.violations)
        try:
            return stage.survives(functools.partial(step.perform, stage))
        except (NotStaged, NotApplicable):
            if len(played) == 1:
                raise
            return False
        finally:
            for violation in stage.violations[known:]:
                harvest.keep(Finding(violation, list(played)))

    story = (it for step in (_BOOT, *steps) for it in _with_preconditions(step, stage))
    for step in itertools.islice(story, limit):
        harvest.verbs[step.verb] += 1
        if not (goes_on := goes_on_after(step)) or must_stop():
            break
    if goes_on:
        goes_on_after(Recover())
    fired = world.trace.of(events.FaultFired)
    harvest.faults.update(event.fault.partition(" on ")[0] for event in fired)
    harvest.stalls = len(world.trace.of(WorkWaited, was_dispatched=False))
    return harvest


def _with_preconditions(step: Step, stage: Stage) -> Iterator[Step]:
    """Each step must be played before the next is asked for."""
    agent, repo = step.agent_and_repo
    boot = _BOOT.model_copy(update={"agent": agent})
    if repo not in stage.repos:
        yield AddRepository(name=repo)
    if agent not in stage.actors:
        yield from (AddAgent(name=agent), boot)
    if earlier := step.precondition(stage):
        yield from _with_preconditions(earlier, stage)
    if step.needs_agent and not stage.actors[agent].talon.agent.running:
        yield boot
    yield step
