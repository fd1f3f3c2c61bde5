"""Invariants of the extension `triggers`."""

import re
from collections import Counter

from talon_conformance._invariants.base import Invariant
from talon_conformance._invariants.facts import Facts, statuses, success
from talon_conformance._invariants.story_events import Recovered, Violation
from talon_conformance._triggering import SOURCE, ScriptIsAlive, ScriptOrdered, lines_in
from talon_simulator.errors import TargetFault
from talon_simulator.events import Called, Event, Returned, Woke

_FINAL = ("fired", "errored", "timed_out", "cancelled", "terminated")
_NUMBERED_LINE = re.compile(r"\bline-\d+\b")


def _statuses_in(event: Event) -> dict[str, str]:
    """By trigger id, each status that an answer or a wake reports."""
    if isinstance(event, Woke) and event.source == SOURCE:
        return statuses(event.payload.get("missed") or [event.payload], "trigger_id")
    return statuses((success(event, "talon_trigger_list") or {}).get("triggers"))


class _OfTriggers(Invariant):
    def __init__(self, facts: Facts, token: str) -> None:
        super().__init__(facts, token)
        self.names: dict[str, str] = {}
        self.ended: dict[str, str] = {}
        """By trigger id, the first final status that was reported."""

    def check(self, event: Event) -> Violation | None:
        if isinstance(event, Returned) and (made := success(event, "talon_trigger_create")):
            name = self.facts.arguments_of(event).get("name")
            self.names[str(made.get("trigger_id"))] = f"the trigger {name}"
        for trigger_id, status in _statuses_in(event).items():
            if status in _FINAL and trigger_id in self.names:
                self.ended.setdefault(trigger_id, status)
        return self.check_triggers(event)

    def check_triggers(self, event: Event) -> Violation | None:
        raise NotImplementedError


class EachLineIsToldOnce(_OfTriggers):
    """Each firing line is delivered once or counted in a notice, by the end of `recover`. Those of
    a deleted trigger may be dropped."""

    name, clause = "each-line-is-told-once", "triggers.delivery"

    def __init__(self, facts: Facts, token: str) -> None:
        super().__init__(facts, token)
        self._printed: Counter[str] = Counter()
        self._uncounted: set[str] = set()
        """The triggers whose scripts may have printed more than that."""
        self._told: Counter[str] = Counter()
        self._unconfirmed: Counter[str] = Counter()
        self._delivered: set[tuple[str, str]] = set()
        self._owed_by: dict[str, str] = {}
        """The agent of each trigger that has not been deleted."""

    def check_triggers(self, event: Event) -> Violation | None:
        match event:
            case ScriptOrdered(firing_lines=int(lines)):
                if event.trigger_id not in self._printed:
                    self._owed_by[event.trigger_id] = event.agent
                self._printed[event.trigger_id] += lines
            case ScriptOrdered():
                self._uncounted.add(event.trigger_id)
            case Called(method="talon_trigger_delete"):
                self._owed_by.pop(str(event.arguments.get("trigger_id")), None)
            case Woke() if event.source == SOURCE:
                return self._check_wake(event)
            case Recovered():
                for trigger_id, agent in self._owed_by.items():
                    if agent == event.agent and self._told[trigger_id] < self._printed[trigger_id]:
                        return self._miscounted(trigger_id, self._told[trigger_id])
        return None

    def _check_wake(self, wake: Woke) -> Violation | None:
        try:
            counts = lines_in(wake)
        except TargetFault as fault:
            return self.broken(fault.expected, fault.observed)
        for trigger_id, (lines, unconfirmed) in counts.items():
            self._told[trigger_id] += lines
            self._unconfirmed[trigger_id] += unconfirmed
        if wake.payload.get("status") == "signalled":
            numbered = _NUMBERED_LINE.findall(str(wake.payload.get("text")))
            texts = {(wake.payload["trigger_id"], line) for line in numbered}
            if repeated := texts & self._delivered:
                return self.broken(f"{min(repeated)[1]} to be delivered once", "it came again")
            self._delivered |= texts
        for trigger_id in sorted(counts.keys() & self._printed.keys() - self._uncounted):
            certain = self._told[trigger_id] - self._unconfirmed[trigger_id]
            if certain > self._printed[trigger_id]:
                return self._miscounted(trigger_id, certain)
        return None

    def _miscounted(self, trigger_id: str, told: int) -> Violation:
        lines = f"the {self._printed[trigger_id]} line(s) of {self.names[trigger_id]}"
        return self.broken(f"wakes and notices to account for {lines}", f"they account for {told}")


class NoProcessOutlivesItsTrigger(_OfTriggers):
    """Once a trigger's final status is reported, no process of its group is alive."""

    name, clause = "no-process-outlives-its-trigger", "triggers.ending"

    def check_triggers(self, event: Event) -> Violation | None:
        if not (isinstance(event, ScriptIsAlive) and event.trigger_id in self.ended):
            return None
        status = self.ended[event.trigger_id]
        clause = {"timed_out": "triggers.timeout", "terminated": "triggers.restart"}.get(status, "")
        expected = f"no process of {self.names[event.trigger_id]} once it is {status}"
        return self.broken(expected, "one is alive", clause)


class TriggerStaysEnded(_OfTriggers):
    """A trigger's final status, once reported, never changes."""

    name, clause = "trigger-stays-ended", "triggers.durable"

    def check_triggers(self, event: Event) -> Violation | None:
        for trigger_id, status in _statuses_in(event).items():
            # Its last lines may be delivered after its end was listed.
            if status not in ("signalled", earlier := self.ended.get(trigger_id, status)):
                return self.broken(f"{self.names[trigger_id]} to stay {earlier}", status)
        return None
