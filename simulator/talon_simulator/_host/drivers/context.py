"""Builds the objects that a host hands a feature from their JSON description.

In `AgentSetup.context`, a `get_…` key becomes a call that returns the value. `current_signal`
is a run id, and becomes that run's stage signal. `dispatcher` set to true becomes a second
dispatcher, whose signals are traced with `via="context"`. `observability_store` is a list of
events, or `"broken"`. Every other value is passed as it is.
"""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

from kestrel_sdk.signals import CausationFrame, Signal, SignalMode, SignalResult, Status

from talon_simulator._host.channel import Channel
from talon_simulator._host.taps.blame import emit_checked, for_the_trace
from talon_simulator.events import Published

_ROUTING = ("kind", "mode", "urgency", "visibility", "dedupe_key")


def stage_signal(
    run_id: str, stage: str, source: str, payload: dict[str, Any], did: str, workflow: str
) -> Signal:
    cause = CausationFrame(did, f"workflow.{workflow}.{stage}", run_id, None, 0, datetime.now(UTC))
    return Signal(
        source,
        "workflow.stage",
        SignalMode.ACTION,
        payload,
        did,
        session_id=run_id,
        causation_chain=[cause],
    )


def trace_signal(channel: Channel, signal: Signal, event_id: str | None, via: str) -> None:
    published = Published(
        agent=channel.agent,
        source=signal.source,
        session=signal.session_id,
        event_id=event_id,
        target=signal.target_agent,
        payload=signal.payload,
        via=via,
        routing={name: for_the_trace(getattr(signal, name, None)) for name in _ROUTING},
    )
    emit_checked(channel, published, "signal")


def receipt(
    signal: Signal, disposition: str, outcome: "Status | asyncio.Task[Status]" = Status.OK
) -> Any:
    """What `enqueue_signal` returns. `outcome` is how it ends, or the turn to wait for."""
    acknowledged = disposition in ("committed", "duplicate")

    async def wait_for_durable_admission() -> Any:
        return SimpleNamespace(
            acknowledged=acknowledged, disposition=disposition, signal_id=signal.id
        )

    async def wait() -> SignalResult:
        # A waiter that gives up does not call off the turn.
        status = outcome if isinstance(outcome, Status) else await asyncio.shield(outcome)
        return SignalResult(signal.id, status, signal.mode, duration_ms=0)

    return SimpleNamespace(
        signal_id=signal.id, wait=wait, wait_for_durable_admission=wait_for_durable_admission
    )


class ObservabilityStore:
    def __init__(self, events: list[dict[str, Any]]) -> None:
        self._events: list[SimpleNamespace] = []
        for metadata in events:
            self.add(metadata)

    def add(self, metadata: dict[str, Any]) -> None:
        event = SimpleNamespace(
            event_id=f"event-{len(self._events)}",
            timestamp=datetime.now(UTC),
            event_type="talon_job",
            session_id=None,
            metadata=metadata,
        )
        self._events.insert(0, event)

    async def query_events(
        self,
        agent_name: str | None = None,
        event_type: str | None = None,
        since: datetime | None = None,
        limit: int = 100,
    ) -> list[SimpleNamespace]:
        found = [
            # An event that names no agent belongs to whichever one asks.
            SimpleNamespace(**vars(event), agent_name=event.metadata.get("agent_name", agent_name))
            for event in self._events
            if event_type in (None, event.event_type) and (not since or event.timestamp >= since)
        ]
        return [event for event in found if agent_name in (None, event.agent_name)][:limit]


class BrokenStore:
    async def query_events(self, *_: Any, **__: Any) -> list[SimpleNamespace]:
        raise ConnectionError("the observability store is unreachable")


def build_context(described: dict[str, Any], channel: Channel) -> dict[str, Any]:
    async def enqueue_signal(signal: Signal, source_event_id: str | None = None) -> Any:
        trace_signal(channel, signal, source_event_id, "context")
        return receipt(signal, "committed")

    def build(key: str, value: Any) -> Any:
        if key.startswith("get_"):
            return _returning(build(key.removeprefix("get_"), value))
        if value is None:
            return None
        match key:
            case "current_signal":
                return stage_signal(
                    value, "talon_run", "talon_pipeline_dispatch", {}, "", "context"
                )
            case "dispatcher":
                return SimpleNamespace(enqueue_signal=enqueue_signal)
            case "observability_store":
                return BrokenStore() if value == "broken" else ObservabilityStore(value)
        return value

    return {key: build(key, value) for key, value in described.items()}


def _returning(value: Any) -> Callable[[], Any]:
    return lambda: value
