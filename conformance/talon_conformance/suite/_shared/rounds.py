"""Operations that share state, and rounds that play them on subjects that no other round has used.

No outcome is written down here. The target shows what is right, by doing the operations one after
the other and undisturbed. Whatever it does under bad luck is compared with that.
"""

import abc
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from talon_conformance._triggering import Directed, Script, Triggers
from talon_conformance.operating import API, CLAIM, WORKER_BUDGET_S, Operator, OperatorRun
from talon_conformance.vocabulary import LAUNCH_BUDGET_S, LIVE, REPO, Job, Talon, need
from talon_simulator import calls
from talon_simulator.engine.run import EngineRun
from talon_simulator.errors import TargetFault
from talon_simulator.events import FaultFired
from talon_simulator.hosted import CALL_BUDGET_S, HostProcess
from talon_simulator.world import World

MAX_POINTS = 300
Facts = dict[str, Any]
_PREFERENCES = ("max_turns", "max_iterations")


@dataclass(frozen=True)
class Operation:
    begin: Callable[[Any], Any]
    """Gets a round. Gives the open call, or None if this is something that just happens."""
    subject: str = "world"
    """The attribute of a round that must be staged first."""


class Round(abc.ABC):
    quiet_s: float = LAUNCH_BUDGET_S
    """How long the target may go on working after it has answered."""
    history = ("statuses", "engines started")
    """The facts that may rightly show a failed attempt before the one that succeeded."""

    def __init__(self, world: World, host: HostProcess, *operations: Operation) -> None:
        self.world, self.host = world, host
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

    def live_processes(self) -> int:
        return sum(engine.alive for engine in self.world.engine.runs[self._engines_before :])

    def facts(self) -> Facts:
        statuses = self.statuses()
        own = [status for key, status in statuses.items() if key not in self._earlier]
        return {
            "statuses": sorted(own),
            "engines started": len(self.world.engine.runs) - self._engines_before,
            "listed as running": own.count("running"),
            "really running": self.live_processes(),
            "earlier records lost": len(self._earlier - statuses.keys()),
        }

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
        word = value.get("outcome") or value.get("status") or "raised"
        return ("ok" if word < 300 else "error") if isinstance(word, int) else str(word)

    def do(self, operation: Operation) -> str | None:
        return self.answer(operation.begin(self))

    def settled(self) -> Facts:
        self.world.advance(self.quiet_s)
        return self.facts()

    def clear_up(self) -> None:
        for engine in self.world.engine.runs[self._engines_before :]:
            _finish(engine)


class JobRound(Round):
    def __init__(self, talon: Talon, *operations: Operation) -> None:
        self.talon, self._probes = talon, 0
        self._pauses = bool({PAUSE, RESUME, LIFT_A_PAUSE} & set(operations))
        talon.world.settings.set("preference", **dict.fromkeys(_PREFERENCES, 1))
        super().__init__(talon.world, talon.agent, *operations)

    @cached_property
    def job(self) -> Job:
        return self.talon.claim(self.issue + 2)

    @cached_property
    def ended_job(self) -> Job:
        """The target has not looked at it since its engine exited."""
        self.job.engine.finish()
        return self.job

    @cached_property
    def pause(self) -> str | None:
        return self.do(PAUSE)

    def statuses(self) -> dict[str, str]:
        words = {key: need(row, "status", "a job", str) for key, row in self.talon.jobs().items()}
        return {key: "running" if word in LIVE else word for key, word in words.items()}

    def restart(self) -> None:
        self.talon.boot()

    def facts(self) -> Facts:
        try:
            stored = self.world.settings.read()["talon"]["preference"]
        except (KeyError, ValueError):
            stored = {}
        facts = super().facts() | {key: stored.get(key) for key in _PREFERENCES}
        facts["engines started"] -= self._probes
        return facts | ({"paused": self._is_paused()} if self._pauses else {})

    def _is_paused(self) -> bool:
        """Only a claim can tell. Its job then counts as an earlier one."""
        before = len(self.world.engine.runs)
        result = self.talon.try_claim(10 * self.issue + len(self.world.trace))
        if result.status != "ok":
            return True
        self.talon.await_engine(before).finish()
        self._earlier.add(need(result.data, "job_id", "the result of talon_claim", str))
        self._probes += 1
        return False

    def clear_up(self) -> None:
        super().clear_up()
        if self._pauses:
            self.do(RESUME)


def _tool(name: str, **arguments: Any) -> Operation:
    return Operation(lambda it: it.host.start_tool(name, **arguments))


def _claim(offset: int) -> Operation:
    return Operation(
        lambda it: it.host.start_tool("talon_claim", repo=REPO, issue=it.issue + offset)
    )


def _finish(engine: EngineRun) -> None:
    if engine.alive:
        engine.finish()


def _shut_down(it: Round) -> None:
    it.host.stop()
    it.restart()


CLAIM_JOB, CLAIM_ANOTHER = _claim(0), _claim(1)
CANCEL = Operation(lambda it: it.host.start_tool("talon_cancel", job_id=it.job.id), "job")
POLL = Operation(lambda it: it.host.begin(calls.Poll(it.job.id)), "job")
POLL_AN_END = Operation(POLL.begin, "ended_job")
ENGINE_EXITS = Operation(lambda it: _finish(it.job.engine), "job")
SET_TURNS, SET_ITERATIONS = (_tool("talon_set_config", **{key: 2}) for key in _PREFERENCES)
PAUSE, RESUME = _tool("talon_pause"), _tool("talon_resume")
LIFT_A_PAUSE = Operation(RESUME.begin, "pause")
SHUT_DOWN = Operation(_shut_down)


class OperatorRound(Round):
    quiet_s = WORKER_BUDGET_S

    def __init__(self, operator: Operator, *operations: Operation) -> None:
        self.operator = operator
        super().__init__(operator.world, operator.console, *operations)

    @cached_property
    def run(self) -> OperatorRun:
        return self.operator.launch(issue=self.issue)

    def post(self, path: str, body: Any, key: str) -> Any:
        headers = self.operator.headers(key=f"{key}-{self.issue}")
        return self.operator.console.start_request(
            "POST", API + path, headers, json.dumps(body).encode()
        )

    def ids(self) -> list[str]:
        return self.operator.listed("?limit=100")

    def statuses(self) -> dict[str, str]:
        listed = self.ids()
        own = [OperatorRun(self.operator, key, 0) for key in listed if key not in self._earlier]
        return dict.fromkeys(listed, "") | {run.id: run.state for run in own}

    def restart(self) -> None:
        self.operator.boot()

    def clear_up(self) -> None:
        # A queued run starts once the one before it has ended.
        while self.live_processes():
            super().clear_up()
            self.world.advance(self.quiet_s)


LAUNCH = Operation(lambda it: it.post("/runs", CLAIM | {"issue": it.issue}, "launch"))
CANCEL_RUN = Operation(
    lambda it: it.post(f"/runs/{it.run.id}/controls/cancel", {}, "cancel"), "run"
)
RUNS_ENGINE_EXITS = Operation(lambda it: _finish(it.run.engine()), "run")


class TriggerRound(Round):
    def __init__(self, triggers: Triggers, *operations: Operation) -> None:
        self.triggers, self.script = triggers, Script(triggers.world)
        super().__init__(triggers.world, triggers.talon.agent, *operations)

    @cached_property
    def trigger(self) -> Directed:
        directed = self.triggers.directed(persistent=True)
        self.script = directed.script
        return directed

    def statuses(self) -> dict[str, str]:
        return {key: str(row.get("status")) for key, row in self.triggers.listed().items()}

    def live_processes(self) -> int:
        return int(self.script.alive)

    def restart(self) -> None:
        self.triggers.talon.boot()

    def clear_up(self) -> None:
        for key in self.triggers.running():
            self.triggers.call("cancel", trigger_id=key)


def _end_script(it: TriggerRound) -> None:
    if it.script.alive:
        it.script.run("exit 0")


CANCEL_TRIGGER = Operation(
    lambda it: it.triggers.begin("cancel", trigger_id=it.trigger.id), "trigger"
)
SCRIPT_EXITS = Operation(_end_script, "trigger")


def points() -> Iterator[int]:
    """The caller stops once its fault no longer fires."""
    yield from range(1, MAX_POINTS)
    raise TargetFault(f"an operation of under {MAX_POINTS} steps", "it went on")


def held(round_: Round, operation: Operation, fired: Callable[[], bool]) -> tuple[Any, str | None]:
    """Begin it under an armed `hold`. Gives its call, and where it is held, if it is."""
    call = operation.begin(round_)
    if not fired():
        # A tool has done its work when it answers. A worker begins only then.
        awaited = call if isinstance(round_, JobRound) else None
        round_.world.advance(round_.quiet_s, until=lambda: fired() or (awaited and awaited.reply))
    return call, round_.world.trace.of(FaultFired)[-1].detail if fired() else None
