"""The invariant that the daily dispatch never stops unnoticed."""

from talon_conformance._invariants.base import Invariant
from talon_conformance._invariants.facts import Facts, success
from talon_conformance._invariants.story_events import Violation, WorkWaited
from talon_conformance._triggering import SOURCE
from talon_simulator.events import Called, Event, Returned, Woke


def is_alert(wake: Woke) -> bool:
    """A feature may tell of trouble through any source of its own."""
    return wake.source not in ("talon.job_complete", SOURCE)


class NothingStopsInSilence(Invariant):
    """If work has been ready for two days of `mornings` and none was dispatched, the agent has
    been woken about it since its last dispatch, unless it is paused."""

    name, clause = "nothing-stops-in-silence", "host.stalled-dispatch"

    def __init__(self, facts: Facts, token: str) -> None:
        super().__init__(facts, token)
        self._told: set[str] = set()
        self._paused: set[str] = set()

    def check(self, event: Event) -> Violation | None:
        match event:
            case Woke() if is_alert(event):
                self._told.add(event.agent)
            case Called(method="talon_pause"):  # one that is cut short may still take effect
                self._paused.add(event.agent)
            case Returned() if success(event, "talon_resume") is not None:
                self._paused.discard(event.agent)
            case WorkWaited(was_dispatched=True):
                self._told.discard(event.agent)
            case WorkWaited() if event.agent not in self._told | self._paused:
                return self.broken("the agent to be told why no work has started", "no such wake")
        return None
