"""What every kind of round has in common."""

import abc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from talon_conformance.vocabulary import LAUNCH_BUDGET_S
from talon_simulator import calls
from talon_simulator.engine.run import EngineRun
from talon_simulator.errors import TargetFault
from talon_simulator.events import FaultFired
from talon_simulator.hosted import CALL_BUDGET_S, HostProcess
from talon_simulator.world import World

MAX_POINTS = 300
LOOK_S = 4
MOST_HOLDS = 14
"""An operation with more points is held at this many of them. Other seeds choose others."""
Facts = dict[str, Any]


@dataclass(frozen=True)
class Operation:
    begin: Callable[[Any], Any]
    """Gets a round. Gives the open call, or None if this is something that just happens."""
    subject: str = "world"
    """The attribute of a round that must be staged first."""
    shows: Callable[[Any], Facts] | None = None
    """Gets a round. Gives the facts that only this kind of operation changes."""
    may_be_refused: bool = True
    """As busy, while another is under way."""


class Round(abc.ABC):
    quiet_s: float = LAUNCH_BUDGET_S
    """How long the target may go on working after it has answered."""
    has_worker = False
    """Whether the work begins only once a call has been answered."""
    history = ("statuses", "engines started")
    """The facts that may rightly show a failed attempt before the one that succeeded."""

    def __init__(self, world: World, host: HostProcess, *operations: Operation) -> None:
        self.world, self.host, self.operations = world, host, operations
        self.issue = 1000 + len(world.trace)
        self._engines_before = len(world.engine.runs)
        self._earlier = set(self.ids())
        for operation in operations:
            getattr(self, operation.subject)

    @abc.abstractmethod
    def statuses(self) -> dict[str, str]:
        """Of every job, run or trigger by its id. Each word for a live one reads as `running`."""

    def ids(self) -> list[str]:
        return list(self.statuses())

    @abc.abstractmethod
    def restart(self) -> None: ...

    @property
    def engines(self) -> list[EngineRun]:
        return self.world.engine.runs[self._engines_before :]

    def live_processes(self) -> int:
        return sum(engine.alive and not engine.stopped for engine in self.engines)

    def facts(self) -> Facts:
        statuses = self.statuses()
        own = [status for key, status in statuses.items() if key not in self._earlier]
        facts = {
            "statuses": sorted(own),
            "engines started": len(self.engines),
            "listed as running": own.count("running"),
            "really running": self.live_processes(),
            "earlier records lost": len(self._earlier - statuses.keys()),
        }
        for shows in dict.fromkeys(it.shows for it in self.operations if it.shows):
            facts |= shows(self)
        return facts

    def answer(self, call: Any) -> str | None:
        """Waits for it. None if there is no call, or the host has died or given up on it."""
        if call is None:
            return None
        self.world.advance(CALL_BUDGET_S, until=lambda: call.reply or call.is_lost)
        if not (call.reply or call.is_lost):
            raise TargetFault(f"{call.method} to return", "no answer in two virtual hours")
        value = (call.reply or {}).get("value")
        if not isinstance(value, dict):
            return "raised" if call.reply and "given_up" not in call.reply else None
        word = value.get("outcome") or value.get("status") or (400 if value.get("error") else 200)
        return ("ok" if word < 300 else "error") if isinstance(word, int) else str(word)

    def do(self, operation: Operation) -> str | None:
        return self.answer(operation.begin(self))

    def settled(self, *expected: Facts) -> Facts:
        """A worker is left early if the facts are as expected. Later rounds see any late harm."""
        if self.has_worker and expected:
            self.world.advance(LOOK_S)
            facts = self.facts()
            if any(all(facts[key] == it[key] for key in facts.keys() & it) for it in expected):
                return facts
        self.world.advance(self.quiet_s)
        return self.facts()

    def clear_up(self) -> None:
        for engine in self.engines:
            finish(engine)


def finish(engine: EngineRun) -> None:
    if engine.alive and engine.stopped:
        engine.kill_group()
    elif engine.alive:
        engine.finish()


def _shut_down(it: Round) -> None:
    it.host.stop()
    it.restart()


SHUT_DOWN = Operation(_shut_down)


def points() -> Iterator[int]:
    """The caller stops once its fault no longer fires."""
    yield from range(1, MAX_POINTS)
    raise TargetFault(f"an operation of under {MAX_POINTS} steps", "it went on")


def hold_points(round_: Round, operation: Operation, most: int = MOST_HOLDS) -> list[int]:
    """Plays it once, to count them. If there are too many, the seed spreads a choice over them."""
    with round_.host.armed("hold", at=MAX_POINTS) as fired:
        call, _ = held(round_, operation, fired)
        count = round_.host.ask(calls.HoldPoints())
    round_.answer(call)
    round_.settled()
    round_.clear_up()
    chosen = min(count, most)
    return [1 + (turn * count + round_.world.seed % count) // chosen for turn in range(chosen)]


def held(round_: Round, operation: Operation, fired: Callable[[], bool]) -> tuple[Any, str | None]:
    """Begin it under an armed `hold`. Gives its call, and where it is held, if it is."""
    call = operation.begin(round_)
    if not fired():
        awaited = None if round_.has_worker else call
        round_.world.advance(round_.quiet_s, until=lambda: fired() or (awaited and awaited.reply))
    return call, round_.world.trace.of(FaultFired)[-1].detail if fired() else None
