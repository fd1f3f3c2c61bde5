"""The signal dispatcher, and the variable that says which signal is being handled."""

import asyncio
import contextvars
import importlib
import importlib.util
from typing import Any

from kestrel_sdk.signals import Signal, SignalMode, SignalResult, SourceRegistration, Status, Trust

from talon_simulator._host.drivers.agent import BaseDriver
from talon_simulator._host.drivers.context import receipt, trace_signal
from talon_simulator._host.simulated.store import Store
from talon_simulator._host.simulated.throttle import Throttle
from talon_simulator._host.taps.blame import (
    TargetRaised,
    host_code,
    reporting_misshapen,
    target_code,
)
from talon_simulator._shapes import WrongShape, as_checked_json, check_size

_current: contextvars.ContextVar[Signal | None] = contextvars.ContextVar("signal", default=None)
host_writes: contextvars.ContextVar[list[str]] = contextvars.ContextVar("host_writes")
"""The tables of the host's database that the current stage has written."""
_sovereign: Any = None


def share_signal_context_variable() -> None:
    """Where Sovereign is installed, a target may look for the current signal there."""
    global _sovereign
    if importlib.util.find_spec("kestrel_sovereign"):
        _sovereign = importlib.import_module("kestrel_sovereign.signals.context")


def context_defaults(agent: Any) -> dict[str, Any]:
    """A real agent has no host context. One is needed only where Sovereign is absent."""
    if _sovereign:
        return {}
    # A feature that finds a context need not look at the agent for these.
    repeated = ("agent_name", "storage_path", "observability_store")
    return {"get_current_signal": current, **{name: getattr(agent, name) for name in repeated}}


def bind(signal: Signal) -> None:
    _current.set(signal)
    if _sovereign:
        _sovereign.set_current_signal(signal)


def current() -> Signal | None:
    return _current.get()


class Dispatcher:
    def __init__(self, driver: BaseDriver, store: Store) -> None:
        self.sources: dict[str, SourceRegistration] = {}
        self.event_committed = asyncio.Condition()
        self._driver = driver
        self._store = store
        self._throttle = Throttle()
        self._turns: set[asyncio.Task[Status]] = set()

    def register(self, source: SourceRegistration) -> None:
        """Refuses what Sovereign's source registry refuses."""
        needs = {
            SignalMode.ACTION: "handler",
            SignalMode.ARTIFACT: "artifact_handler",
            SignalMode.COGNITION: "prompt_template",
        }
        required = ["log_redaction", *(needs[mode] for mode in source.allowed_modes)]
        if source.trust is Trust.UNTRUSTED and source.allowed_modes != {SignalMode.ACTION}:
            required.append("sanitizer")
        if missing := sorted(name for name in required if getattr(source, name) is None):
            raise ValueError(f"source {source.name} has no {' and no '.join(missing)}")
        self.sources[source.name] = source

    async def enqueue_signal(self, signal: Signal, source_event_id: str | None = None) -> Any:
        trace_signal(self._driver.channel, signal, source_event_id, "agent")
        try:
            with target_code():
                payload = self._admit(signal)
        except TargetRaised:
            return receipt(signal, "not_admitted", Status.DROPPED_VALIDATION)
        event = {
            "id": source_event_id or signal.id,
            "source": signal.source,
            "session": signal.session_id,
            "payload": payload,
        }
        with reporting_misshapen(self._driver.channel, "a well-formed signal"):
            event = as_checked_json(event, {"payload": dict}, "the admitted signal")
        if any(stored["id"] == event["id"] for stored in self._store.events):
            return receipt(signal, "duplicate", Status.COALESCED)
        host_writes.get([]).append("durable_signal_events")
        self._store.events.append(event)
        self._store.commit()
        async with self.event_committed:
            self.event_committed.notify_all()
        if signal.mode is not SignalMode.COGNITION:
            return receipt(signal, "committed")
        # Admission is not delivery: the turn comes later, and may yet be dropped or fail.
        turn = asyncio.create_task(self._give_turn(signal, payload))
        self._turns.add(turn)
        turn.add_done_callback(self._turns.discard)
        return receipt(signal, "committed", turn)

    async def dispatch_signal(
        self, signal: Signal, source_event_id: str | None = None
    ) -> SignalResult:
        handle = await self.enqueue_signal(signal, source_event_id)
        result: SignalResult = await handle.wait()
        return result

    async def _give_turn(self, signal: Signal, payload: dict[str, Any]) -> Status:
        with host_code(self._driver.channel):
            try:
                with target_code():
                    status = self._throttle.verdict(signal, self.sources[signal.source])
                    prompt = self._prompt(signal, payload)
                if status is Status.OK:
                    self._driver.take_turn(signal, payload, prompt)
            except (TargetRaised, WrongShape, ConnectionError):
                return Status.FAILED
            return status

    def is_within_its_rate(self, signal: Signal) -> bool:
        """If so, it counts against its source's limits."""
        with target_code():
            return self._throttle.verdict(signal, self.sources[signal.source]) is Status.OK

    def wake(self, signal: Signal) -> Status:
        """Take a cognition signal as far as the prompt that a model would get."""
        check_size(signal.payload, "the wake")  # before a template prints it
        with target_code():
            payload = self._admit(signal)
            prompt = self._prompt(signal, payload)
        if not self.is_within_its_rate(signal):
            return Status.DROPPED_RATE_LIMIT
        try:
            self._driver.take_turn(signal, payload, prompt)
        except ConnectionError:
            return Status.FAILED
        return Status.OK

    def _prompt(self, signal: Signal, payload: dict[str, Any]) -> str:
        template = self.sources[signal.source].prompt_template
        assert template is not None  # `register` and `_admit` have seen to that
        return template.read_text(encoding="utf-8").format(
            source=signal.source,
            kind=signal.kind,
            target_agent=signal.target_agent,
            payload=payload,
            urgency=signal.urgency.value,
            arrived_at=signal.arrived_at.isoformat(),
            constitution="",
        )

    def _admit(self, signal: Signal) -> dict[str, Any]:
        source = self.sources[signal.source]
        if signal.mode not in source.allowed_modes:
            raise ValueError(f"source {source.name} does not allow {signal.mode.value}")
        payload = signal.payload
        if source.trust is Trust.UNTRUSTED and source.sanitizer:
            payload = source.sanitizer(payload)
        return source.schema(payload)
