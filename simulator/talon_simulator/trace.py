"""The record of a world, which assertions and failure messages both read."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from talon_simulator._own_errors import owns_its_errors
from talon_simulator.clock import Clock
from talon_simulator.errors import SimulatorError, TargetFault
from talon_simulator.events import Event, HostBroke, Misshapen

__all__ = ["Trace"]

E = TypeVar("E", bound=Event)

_PID_KEYS = {"pid", "pgid"}
# `ps` and the kernel answer in real time, whatever the world's clock says.
_REAL_TIME_KEYS = {"etime", "elapsed_seconds", "cpu_time", "cpu_percent", "duration_ms"}
_MASKED_KEYS = _PID_KEYS | _REAL_TIME_KEYS
_PID_IN_TEXT = re.compile(r"\b(pid|pgid|group)([ =:]+)\d+", re.IGNORECASE)
# Where a JSON file breaks off depends on how many digits the pids in it have.
_JSON_OFFSET = re.compile(r"column \d+ \(char \d+\)")
# Concurrent tasks draw their temporary names in the order in which real programs answer them.
_TEMPORARY_NAME = re.compile(r"(?<=<world>/tmp/)[\w.-]+")
_as_json = json.JSONEncoder(ensure_ascii=False).encode


@owns_its_errors
class Trace:
    """`world.trace`: every event so far, in order. You can iterate over it, and take its `len`."""

    def __init__(self, clock: Clock, scratch: Path) -> None:
        self.before_record: Callable[[Event], None] = lambda _: None
        """Internal: may record the facts that an event has to be judged by."""
        self._clock = clock
        self._scratch = re.compile(rf"{re.escape(str(scratch.parent))}/\d+")
        self._events: list[Event] = []
        self._problems: list[HostBroke | Misshapen] = []
        self._texts: dict[str, str] = {}
        """Each text's normal form. Listings repeat most of them many times."""

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    def __len__(self) -> int:
        return len(self._events)

    def record(self, event: Event) -> None:
        """Internal: add an event, at the present time."""
        self.before_record(event)
        event.at = self._clock.seconds
        self._events.append(event)
        if isinstance(event, HostBroke | Misshapen):
            self._problems.append(event)

    def raise_problems(self) -> None:
        """Internal: raise what hosts have reported since the last time. The kit's goes first."""
        problems, self._problems = self._problems, []
        for problem in problems:
            if isinstance(problem, HostBroke):
                raise SimulatorError(f"the simulated host failed:\n{problem.traceback}")
        for problem in problems:
            if isinstance(problem, Misshapen):
                raise TargetFault(problem.expected, problem.observed, code="misshapen")

    def since(self, mark: int) -> list[Event]:
        """The events after `mark`, which is an earlier `len(trace)`."""
        return self._events[mark:]

    def of(self, kind: type[E], *, since: int = 0, **fields: object) -> list[E]:
        """Events of one kind with these field values. `since` is an earlier `len(trace)`."""
        return [
            event
            for event in self._events[since:]
            if isinstance(event, kind)
            and all(getattr(event, name) == value for name, value in fields.items())
        ]

    def normalised(self, last: int | None = None) -> list[str]:
        """One line an event, without what differs between two runs of one seed."""
        events = self._events if last is None else self._events[-last:]
        return [self._line(event) for event in events]

    def fields(self, event: Event) -> dict[str, Any]:
        """One event's normalised fields, bar its time."""
        return dict(self.normalise({k: v for k, v in vars(event).items() if k != "at"}))

    def _line(self, event: Event) -> str:
        fields = self.fields(event)
        detail = " ".join(f"{k}={_as_json(v)}" for k, v in fields.items())
        return f"{event.at:.3f}s {type(event).__name__} {detail}"

    def normalise(self, value: Any, key: str = "") -> Any:
        """A copy of JSON data with pids, scratch paths and real durations masked."""
        if key in _MASKED_KEYS and value is not None:
            return f"<{key}>"
        if isinstance(value, dict):
            return {k: self.normalise(v, k) for k, v in value.items()}
        if isinstance(value, list):
            return [self.normalise(item) for item in value]
        if isinstance(value, str):
            return self._texts[value] if value in self._texts else self._normalise_text(value)
        return value

    def _normalise_text(self, text: str) -> str:
        masked = _PID_IN_TEXT.sub(r"\1\2<pid>", self._scratch.sub("<world>", text))
        masked = _TEMPORARY_NAME.sub("<name>", masked)
        self._texts[text] = _JSON_OFFSET.sub("<offset>", masked)
        return self._texts[text]
