"""Shows each agent's invariants the events that concern that agent."""

from collections.abc import Iterator

from talon_conformance._invariants import invariants, marks, triggers
from talon_conformance._scenario.keys import FIRST_AGENT
from talon_simulator.events import AgentEvent, Booted, EngineStarted, Event
from talon_simulator.world import World


class Watch:
    def __init__(self, world: World) -> None:
        self._world = world
        self._invariants: dict[str, list[invariants.Invariant]] = {}
        self.add(FIRST_AGENT)
        self._hosts: set[str] = set()
        self._checked = 0

    def add(self, agent: str) -> None:
        self._invariants[agent] = invariants.fresh(self._world.github.token) + triggers.fresh()

    def violations(self, launcher: str | None) -> Iterator[marks.Violation]:
        """Of the events since the last look. No event says whose an engine is: `launcher` does."""
        events, first = self._world.trace.since(self._checked), self._checked + 1
        for number, event in enumerate(list(events), first):
            told = set()
            for agent in self._concerned(event, launcher):
                for invariant in self._invariants[agent]:
                    found = invariant.see(event)
                    if found and (said := (found.expected, found.observed)) not in told:
                        told.add(said)
                        found.invariant, found.broken_by = invariant.name, number
                        yield found
        self._checked = len(self._world.trace)

    def _concerned(self, event: Event, launcher: str | None) -> list[str]:
        everyone = list(self._invariants)
        if isinstance(event, Booted):
            self._hosts.add(event.agent)
        if isinstance(
            event, AgentEvent | marks.JobStarted | marks.RunStarted | marks.RegistryDamaged
        ):
            owners = {event.agent}
        elif isinstance(event, marks.Calm):
            owners = set(event.agents)
        elif isinstance(event, EngineStarted):
            owners = self._hosts if len(self._hosts) == 1 else {launcher or ""}
        else:
            return everyone
        return [agent for agent in everyone if agent in owners]
