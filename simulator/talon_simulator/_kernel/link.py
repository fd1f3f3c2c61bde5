"""The world's end of one host process."""

import contextlib
import itertools
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, assert_never

from talon_simulator import events
from talon_simulator._kernel import processes
from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator._kernel.zygote import output_tail
from talon_simulator._protocol import messages
from talon_simulator._protocol.wire import Wire, with_json_fields
from talon_simulator.calls import Answer, Request
from talon_simulator.errors import NotApplicable, SimulatorError, TargetFault
from talon_simulator.trace import Trace

HostWire = Wire[messages.ToHost, messages.FromHost]
AnswerHttp = Callable[[messages.HttpRequest], messages.HttpResponse | messages.ConnectionDropped]


@dataclass
class Call(Generic[Answer]):
    """A request to a host, which may stay open while the world does other things."""

    method: str
    reply: dict[str, Any] | None = None
    """None while it is open. Then it holds `value`, or one key that says why there is none."""

    def value(self) -> Answer:
        """The answer. Raises what kept the host from giving one."""
        assert self.reply is not None
        if reason := self.reply.get("not_applicable"):
            raise NotApplicable(reason)
        if raised := self.reply.get("target_raised"):
            raise TargetFault(f"{self.method} to be answered", raised)
        if raised := self.reply.get("kit_raised"):
            raise SimulatorError(f"the host failed in {self.method}:\n{raised}")
        answer: Answer = self.reply["value"]
        return answer


class HostLink:
    def __init__(
        self,
        name: str,
        pid: int,
        log: Path,
        *,
        scheduler: Scheduler,
        trace: Trace,
        durable: dict[str, Any],
        answer_http: AnswerHttp,
    ) -> None:
        """What the host stores goes into `durable`, which outlives it."""
        self.pid = pid
        self.next_timer_us: int | None = None
        self.wires: dict[str, HostWire] = {}
        """`main` carries everything but the answers to a host's questions, which use `answers`."""
        self.gone = False
        self.stalled = False
        self._name = name
        self._log = log
        self._scheduler = scheduler
        self._trace = trace
        self._durable = durable
        self._answer_http = answer_http
        self._idle = False
        self._death_expected = False
        self._ids = itertools.count()
        self._calls: dict[int, Call[Any]] = {}
        self._unsent: dict[int, Request[Any]] = {}

    def begin(self, request: Request[Answer]) -> Call[Answer]:
        """The request goes out with the next `run`."""
        call_id = next(self._ids)
        self._calls[call_id] = Call(request.label)
        self._unsent[call_id] = with_json_fields(request)
        return self._calls[call_id]

    def run(self, live: list[int] | None) -> None:
        self._wait_until_idle()
        self._idle = False
        calls, self._unsent = self._unsent, {}
        self._send("main", messages.Go(self._scheduler.clock.us, live, calls))
        self._wait_until_idle()

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        self.gone = True
        self._leave()

    def on_end(self) -> None:
        self.gone = True

    def on_message(self, message: messages.FromHost) -> None:
        match message:
            case messages.Hello():
                raise SimulatorError("a host said hello twice on one connection")
            case messages.Idle():
                self._idle, self.next_timer_us = True, message.next_timer_us
                if message.touched_processes:
                    self._scheduler.note_activity()
            case messages.Happened():
                self._trace.record(message.event)
            case messages.Reply():
                self._close_call(self._calls.pop(message.call_id), message.outcome)
            case messages.Dying():
                self._death_expected = True
                self._trace.record(events.Crashed(agent=self._name))
            case messages.Stalled():
                self.stalled = message.stalled
                self._scheduler.note_activity()
            case messages.Store():
                self._durable.update(message.state)
            case messages.SignalSent():
                self._scheduler.wait_until_still()
                self._send("answers", messages.SignalLanded())
            case messages.HttpRequest():
                self._send("answers", self._answer_http(message))
            case _:
                assert_never(message)

    def _close_call(self, call: Call[Any], outcome: messages.Answered | messages.Failed) -> None:
        if isinstance(outcome, messages.Answered):
            call.reply = {"value": outcome.value}
        else:
            call.reply = {outcome.why: outcome.text}
        value = call.reply.get("value")
        self._trace.record(events.Returned(agent=self._name, method=call.method, value=value))

    def _send(self, wire: str, message: messages.ToHost) -> None:
        with contextlib.suppress(OSError):  # a dead host is noticed on reading
            self.wires[wire].send(message)

    def _wait_until_idle(self) -> None:
        # The host opens `answers` first, but the world may accept the two in either order.
        self._scheduler.wait_for(
            lambda: self.gone or (self._idle and len(self.wires) == 2), "the agent to answer"
        )
        if not self.gone:
            return
        self._leave()
        if not self._death_expected:
            output = output_tail(self._log) or "(none)"
            raise TargetFault("the agent to stay up", f"its process died; last output: {output}")

    def _leave(self) -> None:
        """Only once the process is gone are its locks free and its children orphans."""
        scheduler = self._scheduler
        scheduler.reset_watchdog()
        scheduler.wait_for(lambda: not processes.alive(self.pid), "a host to go", poll_s=0.001)
        scheduler.hosts.remove(self)
        scheduler.note_activity()
