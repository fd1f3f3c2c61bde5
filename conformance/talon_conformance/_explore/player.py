"""Plays the machine's stories, each in a fresh world, and keeps what they turn up."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from talon_conformance._invariants.marks import Violation
from talon_conformance._scenario.stage import Stage, Step
from talon_conformance._scenario.steps import NAMES
from talon_conformance._scenario.steps.machine import Recover
from talon_conformance.errors import NotStaged
from talon_simulator import events
from talon_simulator.errors import NotApplicable, SimulatorError
from talon_simulator.world import World

NewWorld = Callable[[], contextlib.AbstractContextManager[World]]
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

    def keep(self, finding: Finding) -> None:
        def size(candidate: Finding) -> tuple[int, str]:
            return len(candidate.steps), repr(candidate.steps)

        kind = kind_of(finding.violation)
        self.findings[kind] = min(finding, self.findings.get(kind, finding), key=size)

    def add(self, other: "Harvest") -> None:
        self.stories += other.stories
        self.verbs += other.verbs
        self.faults += other.faults
        for finding in other.findings.values():
            self.keep(finding)


class RoundPlayer:
    def __init__(
        self, new_world: NewWorld, harvest: Harvest, steps: int, must_stop: Callable[[], bool]
    ) -> None:
        self._new_world = new_world
        self._harvest = harvest
        self._steps_left = steps
        self._must_stop = must_stop
        self._closing = contextlib.ExitStack()
        self._stage: Stage | None = None
        self._steps: list[Step] = []
        self.error: Exception | None = None

    @property
    def is_done(self) -> bool:
        return self.error is not None or self._steps_left <= 0 or self._must_stop()

    def begin(self) -> None:
        if not self.is_done:
            with self._keeping_errors():
                world = self._closing.enter_context(self._new_world())
                self._stage, self._steps = Stage(world), []

    def play(self, step: Step) -> None:
        if self._stage and not self.is_done:
            self._steps_left -= 1
            with self._keeping_errors():
                self._perform(self._stage, step)

    def end(self) -> None:
        with self._keeping_errors(), self._closing:
            if self._stage and self._steps:
                self._perform(self._stage, Recover(), counted=False)
            self._leave()

    @contextlib.contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """Hypothesis would take one for a finding, tell the story again, and call it flaky."""
        try:
            yield
        except (SimulatorError, NotStaged, OSError) as error:
            self.error = self.error or error

    def _perform(self, stage: Stage, step: Step, *, counted: bool = True) -> None:
        self._steps.append(step)
        self._harvest.verbs[NAMES[type(step)][1]] += counted
        known, self._stage = len(stage.violations), None
        try:
            goes_on = stage.survives(functools.partial(stage.perform, step))
        except (NotStaged, NotApplicable):
            if len(self._steps) == 1:
                raise
            goes_on = False
        for violation in stage.violations[known:]:
            self._harvest.keep(Finding(violation, list(self._steps)))
        self._stage = stage
        if not goes_on:
            self._leave()

    def _leave(self) -> None:
        if self._stage:
            self._harvest.stories += 1
            fired = self._stage.world.trace.of(events.FaultFired)
            self._harvest.faults.update(event.fault.partition(" on ")[0] for event in fired)
        self._stage = None
