"""The triggers that a story has made."""

from typing import Any

from talon_conformance._invariants import triggers as marks
from talon_conformance._triggering import (
    EXTENSION,
    FIRE,
    LONGEST_BACKOFF_S,
    SETTLED_S,
    Directed,
    Script,
    Triggers,
)
from talon_conformance.vocabulary import Talon
from talon_simulator import calls
from talon_simulator.clock import MINUTE
from talon_simulator.errors import NotApplicable
from talon_simulator.events import AgentEvent


class StagedTriggers:
    def __init__(self, talon: Talon) -> None:
        self.session = Triggers(talon)
        self.latest: dict[str, Directed] = {}
        """By name."""
        self.refusals: dict[str, str] = {}
        self.has_failing_wakes = False
        self._talon, self._world = talon, talon.world
        self._all: list[Directed] = []
        self._lines_printed = 0

    def require(self) -> None:
        """Turn them on. A story about triggers says nothing of a target that has none."""
        self.session.allow()
        if not EXTENSION.is_among(self._talon.agent.ask(calls.Contributions())["tools"]):
            raise NotApplicable(EXTENSION.why_not_applicable)

    def add(self, name: str, trigger_id: str, script: Script) -> None:
        self.latest[name] = trigger = Directed(self.session, trigger_id, script)
        self._all.append(trigger)
        self._mark(marks.TriggerStarted, trigger_id=trigger_id, name=name)

    def fire(self, trigger: Directed, lines: int) -> None:
        first, self._lines_printed = self._lines_printed + 1, self._lines_printed + lines
        self._mark(marks.TriggerFired, trigger_id=trigger.id, lines=lines)
        trigger.script.run(f"printf '{FIRE}line-%d\\n' {{{first}..{self._lines_printed}}}")

    def survey(self) -> None:
        for trigger in self._all:
            if trigger.script.processes:
                self._mark(marks.TriggerIsAlive, trigger_id=trigger.id)

    def recover(self) -> None:
        """Give each wake its chance: no pause, a model that answers, and the longest backoff."""
        if self.has_failing_wakes:
            self._talon.agent.ask(calls.FailWakes(0))
        if self._all:
            self._talon.tool("talon_resume")
            self._world.advance(LONGEST_BACKOFF_S, stride=MINUTE)
            self._world.advance(SETTLED_S)
            self.session.call("list")
            self.survey()

    def _mark(self, kind: type[AgentEvent], **fields: Any) -> None:
        self._world.trace.record(kind(agent=self._talon.agent.name, **fields))
