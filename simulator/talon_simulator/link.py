"""The world's end of one host process."""

import base64
import contextlib
import itertools
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from talon_simulator import events, processes
from talon_simulator.errors import NotApplicable, SimulatorError, TargetFault
from talon_simulator.github.http import Request
from talon_simulator.wire import Message, Wire
from talon_simulator.zygote import output_tail

if TYPE_CHECKING:
    from talon_simulator.world import World


@dataclass
class Call:
    """A request to a host, which may stay open while the world does other things."""

    method: str
    reply: Message | None = None

    def value(self) -> Any:
        assert self.reply is not None
        if reason := self.reply.get("not_applicable"):
            raise NotApplicable(reason)
        if raised := self.reply.get("target_raised"):
            raise TargetFault(f"{self.method} to be answered", raised)
        if raised := self.reply.get("kit_raised"):
            raise SimulatorError(f"the host failed in {self.method}:\n{raised}")
        return self.reply["value"]


class HostLink:
    def __init__(
        self, world: "World", agent: str, pid: int, log: Path, on_store: Callable[[Any], None]
    ) -> None:
        self.pid = pid
        self.next_timer_us: int | None = None
        self.wires: dict[str, Wire] = {}
        """`main` carries everything but the answers to a host's questions, which use `answers`."""
        self.gone = False
        self.stalled = False
        self._world = world
        self._agent = agent
        self._log = log
        self._on_store = on_store
        self._idle = False
        self._death_expected = False
        self._ids = itertools.count()
        self._calls: dict[int, Call] = {}
        self._outbox: list[Message] = []

    def start(self, method: str, arguments: dict[str, Any], label: str) -> Call:
        call_id = next(self._ids)
        self._calls[call_id] = Call(label)
        self._outbox.append({"id": call_id, "method": method, "arguments": arguments})
        return self._calls[call_id]

    def run(self, live: list[int] | None) -> None:
        self._wait_until_idle()
        self._idle = False
        calls, self._outbox = self._outbox, []
        with contextlib.suppress(OSError):  # a dead host is noticed on reading
            self.wires["main"].send({"now": self._world.clock.us, "live": live, "calls": calls})
        self._wait_until_idle()

    def _wait_until_idle(self) -> None:
        # The host opens `answers` first, but the world may accept the two in either order.
        self._world.scheduler.wait_for(
            lambda: self.gone or (self._idle and len(self.wires) == 2), "the agent to answer"
        )
        if self.gone:
            self._leave()
        if self.gone and not self._death_expected:
            output = output_tail(self._log) or "(none)"
            raise TargetFault("the agent to stay up", f"its process died; last output: {output}")

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        self.gone = True
        self._leave()

    def _leave(self) -> None:
        scheduler = self._world.scheduler
        scheduler.wind_watchdog()
        scheduler.wait_for(lambda: not processes.alive(self.pid), "a host to go", poll_s=0.001)
        scheduler.hosts.remove(self)
        scheduler.stir()

    def on_end(self) -> None:
        self.gone = True

    def on_message(self, message: Message) -> None:
        match message.pop("op"):
            case "idle":
                self._idle, self.next_timer_us = True, message["timer"]
                if message["stirred"]:
                    self._world.scheduler.stir()
            case "event":
                self._record(events.KINDS[message["kind"]], message["fields"])
            case "result":
                call = self._calls.pop(message["id"])
                call.reply = message
                self._record(
                    events.Returned, {"method": call.method, "value": message.get("value")}
                )
            case "dying":
                self._death_expected = True
                self._record(events.Crashed, {})
            case "stalled":
                self.stalled = message["now"]
                self._world.scheduler.stir()
            case "store":
                self._on_store(message["state"])
            case question:
                answer = self._answer(question, message)
                with contextlib.suppress(OSError):
                    self.wires["answers"].send({**answer, "now": self._world.clock.us})

    def _record(self, kind: type[events.Event], fields: dict[str, Any]) -> None:
        if issubclass(kind, events.AgentEvent):
            fields["agent"] = self._agent
        self._world.trace.record(kind(**fields))

    def _answer(self, question: str, message: Message) -> Message:
        scheduler = self._world.scheduler
        match question:
            case "signalled":
                scheduler.wait_until_still()
                return {}
            case "http":
                body = base64.b64decode(message["body"])
                request = Request(message["method"], message["url"], message["headers"], body)
                response = self._world.github.handle(request)
                if response is None:
                    return {"status": None}
                content = base64.b64encode(response.body).decode()
                return {"status": response.status, "headers": response.headers, "body": content}
        raise SimulatorError(f"a host asked {question!r}, which the world does not know")
