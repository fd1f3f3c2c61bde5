"""What must hold of triggers in every story, and the marks that a scenario adds for that."""

import re
from collections import Counter

from talon_conformance._invariants.invariants import Invariant, success
from talon_conformance._invariants.marks import Calm, Violation
from talon_conformance._triggering import SOURCE, lines_in
from talon_simulator.errors import TargetFault
from talon_simulator.events import AgentEvent, Called, Event, Woke

_FINAL = ("fired", "errored", "timed_out", "cancelled", "terminated")
_NUMBERED_LINE = re.compile(r"\bline-\d+\b")


class TriggerStarted(AgentEvent):
    """The feature acknowledged a trigger, and its script runs."""

    trigger_id: str
    name: str


class TriggerFired(AgentEvent):
    """Its script is about to print so many firing lines, each `line-N` with a new N."""

    trigger_id: str
    lines: int


class TriggerIsAlive(AgentEvent):
    """Some process of its group was seen just now."""

    trigger_id: str


def _statuses_in(event: Event) -> dict[str, str]:
    """By trigger id, each status that an answer or a wake reports."""
    if isinstance(event, Woke) and event.source == SOURCE:
        rows, key = event.payload.get("missed") or [event.payload], "trigger_id"
    else:
        rows, key = (success(event, "talon_trigger_list") or {}).get("triggers"), "id"
    listed = [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
    return {str(row.get(key)): str(row.get("status")) for row in listed}


class OfTriggers(Invariant):
    def __init__(self) -> None:
        super().__init__()
        self.names: dict[str, str] = {}
        self.ended: dict[str, str] = {}
        """By trigger id, the first final status that was reported."""

    def see(self, event: Event) -> Violation | None:
        found = super().see(event)
        if isinstance(event, TriggerStarted):
            self.names[event.trigger_id] = f"the trigger {event.name}"
        for trigger_id, status in _statuses_in(event).items():
            if status in _FINAL and trigger_id in self.names:
                self.ended.setdefault(trigger_id, status)
        return found


class EachLineIsToldOnce(OfTriggers):
    """Each firing line is delivered once or counted in a notice, by the end of `recover`. Those of
    a deleted trigger may be dropped."""

    name, clause = "each-line-is-told-once", "triggers.delivery"

    def __init__(self) -> None:
        super().__init__()
        self._printed: Counter[str] = Counter()
        self._told: Counter[str] = Counter()
        self._unconfirmed: Counter[str] = Counter()
        self._delivered: set[str] = set()
        self._deleted: set[object] = set()

    def check(self, event: Event) -> Violation | None:
        match event:
            case TriggerFired():
                self._printed[event.trigger_id] += event.lines
            case Called(method="talon_trigger_delete"):
                self._deleted.add(event.arguments.get("trigger_id"))
            case Woke() if event.source == SOURCE:
                return self._check_wake(event)
            case Calm():
                for trigger_id, printed in self._printed.items():
                    if self._told[trigger_id] < printed and trigger_id not in self._deleted:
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
            texts = set(_NUMBERED_LINE.findall(str(wake.payload.get("text"))))
            if repeated := texts & self._delivered:
                return self.broken(f"{min(repeated)} to be delivered once", "it came again")
            self._delivered |= texts
        for trigger_id in filter(self.names.__contains__, counts):
            certain = self._told[trigger_id] - self._unconfirmed[trigger_id]
            if certain > self._printed[trigger_id]:
                return self._miscounted(trigger_id, certain)
        return None

    def _miscounted(self, trigger_id: str, told: int) -> Violation:
        lines = f"the {self._printed[trigger_id]} line(s) of {self.names[trigger_id]}"
        return self.broken(f"wakes and notices to account for {lines}", f"they account for {told}")


class NoProcessOutlivesItsTrigger(OfTriggers):
    """Once a trigger's final status is reported, no process of its group is alive."""

    name, clause = "no-process-outlives-its-trigger", "triggers.ending"

    def check(self, event: Event) -> Violation | None:
        if not (isinstance(event, TriggerIsAlive) and event.trigger_id in self.ended):
            return None
        status = self.ended[event.trigger_id]
        clause = {"timed_out": "triggers.timeout", "terminated": "triggers.restart"}.get(status, "")
        expected = f"no process of {self.names[event.trigger_id]} once it is {status}"
        return self.broken(expected, "one is alive", clause)


class TriggerStaysEnded(OfTriggers):
    """A trigger's final status, once reported, never changes."""

    name, clause = "trigger-stays-ended", "triggers.durable"

    def check(self, event: Event) -> Violation | None:
        for trigger_id, status in _statuses_in(event).items():
            # Its last lines may be delivered after its end was listed.
            if status not in ("signalled", earlier := self.ended.get(trigger_id, status)):
                return self.broken(f"{self.names[trigger_id]} to stay {earlier}", status)
        return None


def fresh() -> list[Invariant]:
    return [EachLineIsToldOnce(), NoProcessOutlivesItsTrigger(), TriggerStaysEnded()]
