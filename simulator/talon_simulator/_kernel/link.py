"""The world's end of one host process."""

import contextlib
import itertools
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, assert_never

from talon_simulator import events
from talon_simulator._kernel import processes
from talon_simulator._kernel.flood import Flood
from talon_simulator._kernel.redelivery import noting_a_repeat
from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator._kernel.watchdog import stacks_of
from talon_simulator._kernel.zygote import output_tail
from talon_simulator._protocol import messages
from talon_simulator._protocol.wire import Wire, with_json_fields
from talon_simulator._threads import wait_of
from talon_simulator.calls import Answer, Request
from talon_simulator.clock import microseconds
from talon_simulator.errors import NotApplicable, SimulatorError, TargetFault, UnexpectedState
from talon_simulator.trace import Trace
from talon_simulator.transcript import Raised, Transcript

HostWire = Wire[messages.ToHost, messages.FromHost]
AnswerHttp = Callable[[messages.HttpRequest], messages.HttpResponse | messages.ConnectionDropped]
OnSignal = Callable[[str, messages.SignalSent], None]

# How long a host may be silent before the world checks whether it is blocked. One that was
# blocked a moment ago most likely still is.
_SILENCE_S, _SILENCE_WHEN_BLOCKED_S = 0.01, 0.0002
_SAVING_S = 10
_SHORTEST_SLEEP_S = 0.001


@dataclass
class Call(Generic[Answer]):
    """A request to a host, which may stay open while the world does other things."""

    method: str
    reply: dict[str, Any] | None = None
    """None while it is open. Then it holds `value`, or one key that says why there is none."""
    id: int = 0
    """Internal: its number among the calls of its process."""
    is_lost: bool = False
    """Whether its host died before it answered."""
    called: int | None = None
    """Internal: the index of its `Called` in the trace."""

    def value(self) -> Answer:
        """The answer. Raises what kept the host from giving one."""
        assert self.reply is not None
        if reason := self.reply.get("not_applicable"):
            raise NotApplicable(reason)
        if raised := self.reply.get("target_raised"):
            raise TargetFault(f"{self.method} to be answered", raised, code=f"raised {self.method}")
        if "given_up" in self.reply:
            raise UnexpectedState(f"{self.method} has no answer, since the host gave up on it")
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
        transcript: Transcript,
        flood: Flood,
        durable: dict[str, Any],
        answer_http: AnswerHttp,
        on_signal: OnSignal,
    ) -> None:
        """What the host stores goes into `durable`, which outlives it."""
        self.pid = pid
        self.next_timer_us: int | None = None
        self.wires: dict[str, HostWire] = {}
        self.gone = False
        self.has_real_timers = self.holds_a_lease = False
        self._name = name
        self._log = log
        self._scheduler = scheduler
        self._trace = trace
        self._transcript = transcript
        transcript.follow(log)
        self._flood = flood
        self._durable = durable
        self._answer_http = answer_http
        self._on_signal = on_signal
        self._idle = False
        self._is_blocked = False
        self._real_sleep_s: float | None = None
        """The real timeout, if any, of the call in which its main thread was last nudged."""
        self._death_expected = False
        self._ids = itertools.count()
        self._calls: dict[int, Call[Any]] = {}
        self._unsent: dict[int, Request[Any]] = {}

    def begin(self, request: Request[Answer]) -> Call[Answer]:
        """The request goes out with the next `run`."""
        call_id = next(self._ids)
        self._calls[call_id] = Call(request.label, id=call_id)
        self._unsent[call_id] = with_json_fields(request)
        return self._calls[call_id]

    def run(self) -> None:
        self._wait_until_idle()
        self._idle = False
        calls, self._unsent = self._unsent, {}
        clock = self._scheduler.clock
        _send(self.wires.get("main"), messages.Go(clock.us, calls, clock.date_offset_us))
        self._wait_until_idle()

    def save_coverage_and_die(self) -> None:
        """A host that hangs may never get to it, so the caller kills it all the same."""
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, messages.SAVE_AND_DIE)
        deadline = time.monotonic() + _SAVING_S
        while processes.alive(self.pid) and time.monotonic() < deadline:
            time.sleep(0.002)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
        self.gone = True
        self._leave()

    def stacks(self) -> str:
        return "" if self.gone else self._transcript.in_source(stacks_of(self.pid, self._log))

    def on_end(self) -> None:
        self.gone = True

    def on_message(self, message: messages.FromHost, fork: HostWire | None = None) -> None:
        """`fork` is its connection, if it comes from a process that the host forked."""
        match message:
            case messages.Hello():
                raise SimulatorError("a host said hello twice on one connection")
            case messages.Idle():
                self._idle, self.next_timer_us = True, self._next_turn_us(message)
                self.has_real_timers, self._is_blocked = message.has_real_timers, message.is_blocked
                self.holds_a_lease = message.holds_a_lease
                self._transcript.echo_output()
                if message.touched_processes:
                    self._scheduler.note_activity()
            case messages.Happened():
                self._trace.record(noting_a_repeat(message.event, self._trace))
                if isinstance(message.event, events.Logged):  # no progress: a hang may well log
                    self._flood.note_record(message.event.text)
                else:
                    self._scheduler.watchdog.note_step(repr(message.event))
            case messages.Recorded():
                self._transcript.add_record(message.level, message.text)
                # Records may come faster than they are read, and then no wait ever begins.
                self._scheduler.check_watchdog("the agent to answer")
            case messages.Excepted():
                self._transcript.add_exception(Raised(**vars(message)))
            case messages.Launched():
                self._scheduler.watchdog.note_step(message.command)
            case messages.Reply():
                self._close_call(self._calls.pop(message.call_id), message.outcome)
            case messages.Dying():
                self._death_expected = True
                self._trace.record(events.Crashed(agent=self._name))
            case messages.Store():
                self._durable.update(message.state)
            case _:
                # The world may accept the host's two connections in either order.
                self._scheduler.wait_for(lambda: "answers" in self.wires, "the agent to connect")
                self._answer(message, fork or self.wires["answers"])

    def _answer(self, question: messages.Question, wire: HostWire) -> None:
        scheduler = self._scheduler

        def tell_the_time() -> None:
            _send(wire, messages.Now(scheduler.clock.us, scheduler.clock.date_offset_us))
            scheduler.note_activity()

        match question:
            case messages.HttpRequest():
                scheduler.watchdog.note_step((question.method, question.url))
                _send(wire, self._answer_http(question))
            case messages.SignalSent():
                self._on_signal(self._name, question)
                scheduler.wait_until_still()
                tell_the_time()
            case messages.Prompt():
                line = self._transcript.converse(question.shown, wants_a_line=question.wants_a_line)
                if line is not None:
                    scheduler.reset_watchdog()
                _send(wire, messages.Typed(line))
            case messages.LetProcessesRun():
                scheduler.let_processes_run()
                tell_the_time()
            case messages.SleepUntil() if question.deadline_us > scheduler.clock.us:
                scheduler.wake_after(
                    (question.deadline_us - scheduler.clock.us) / 1e6, tell_the_time
                )
            case messages.SleepUntil():
                tell_the_time()
            case _:
                assert_never(question)

    def _close_call(self, call: Call[Any], outcome: messages.Answered | messages.Failed) -> None:
        if isinstance(outcome, messages.Answered):
            call.reply = {"value": outcome.value}
        else:
            call.reply = {outcome.why: outcome.text}
        value, failed = call.reply.get("value"), "value" not in call.reply
        self._trace.record(
            events.Returned(
                agent=self._name, method=call.method, value=value, failed=failed, called=call.called
            )
        )

    def _next_turn_us(self, idle: messages.Idle) -> int | None:
        """A main thread that keeps sleeping in C is no daemon, since every call waits for it."""
        if not idle.is_blocked or self._real_sleep_s is None:
            return idle.next_timer_us
        wakes_us = self._scheduler.clock.us + microseconds(
            max(self._real_sleep_s, _SHORTEST_SLEEP_S)
        )
        return min(wakes_us, idle.next_timer_us or wakes_us)

    def _wait_until_idle(self) -> None:
        scheduler = self._scheduler
        silence_s = _SILENCE_WHEN_BLOCKED_S if self._is_blocked else _SILENCE_S
        while not (self.gone or self._idle):
            scheduler.check_watchdog("the agent to answer")
            if scheduler.pump(silence_s):
                continue
            silence_s = min(silence_s * 2, _SILENCE_S)
            if self._is_stuck() and not (wait := wait_of(self.pid, self.pid)).is_over:
                self._real_sleep_s = wait.seconds()
                os.kill(self.pid, messages.NUDGE)
        if not self.gone:
            return
        self._leave()
        if not self._death_expected:
            output = self._transcript.in_source(output_tail(self._log)) or "(none)"
            raise TargetFault(
                "the agent to stay up", f"its process died; last output: {output}", code="died"
            )

    def _is_stuck(self) -> bool:
        # The host alone first, as that is cheap and it is usually just busy.
        process = processes.inspect(self.pid)
        return process is not None and process.resting and self._scheduler.is_stuck(self)

    def _leave(self) -> None:
        """Only once the process is gone are its locks free and its children orphans."""
        scheduler = self._scheduler
        scheduler.reset_watchdog()
        scheduler.wait_for(lambda: not processes.alive(self.pid), "a host to go", poll_s=0.001)
        scheduler.hosts.remove(self)
        for call in self._calls.values():
            call.is_lost = True
        scheduler.note_activity()


def _send(wire: HostWire | None, message: messages.ToHost) -> None:
    with contextlib.suppress(OSError):  # a dead host is noticed on reading
        if wire:
            wire.send(message)
