"""The signal `talon.trigger_fired`: its registration, and one try to send it."""

import asyncio
from pathlib import Path
from typing import Any

from kestrel_sdk.features.contributions import WorkflowRegistration
from kestrel_sdk.signals import (
    RateLimit,
    RedactionPolicy,
    Signal,
    SignalMode,
    SourceRegistration,
    Status,
    Trust,
)

from talon_reference.errors import Refusal
from talon_reference.host import Host
from talon_reference.signal_names import TRIGGER_SOURCE
from talon_reference.text import redact

Payload = dict[str, Any]
_KEYS = ("trigger_id", "name", "status", "lines", "exit_code", "note", "missed", "text")


def workflow(owner: str) -> WorkflowRegistration:
    source = SourceRegistration(
        name=TRIGGER_SOURCE,
        schema=_checked,
        default_mode=SignalMode.COGNITION,
        allowed_modes=frozenset({SignalMode.COGNITION}),
        prompt_template=Path(__file__).with_name("wake.md"),
        trust=Trust.UNTRUSTED,
        sanitizer=lambda payload: {key: payload[key] for key in _KEYS if key in payload},
        # A wake over the limit is refused, and so is tried again later.
        rate_limit=RateLimit(60, 600),
        log_redaction=RedactionPolicy(
            lambda payload: f"{TRIGGER_SOURCE} {payload.get('trigger_id')} {payload.get('status')}"
        ),
        retention_days=14,
    )
    return WorkflowRegistration(owner, "talon.triggers", _checked, (source,))


def _checked(payload: Payload) -> Payload:
    for key in ("trigger_id", "status", "text"):
        if not isinstance(payload.get(key), str):
            raise ValueError(f"the payload lacks {key}")
    return payload


async def send(host: Host, session: str | None, payload: Payload) -> str:
    """Gives the signal's id once the agent has taken its turn, and raises `Refusal` otherwise.

    Admission is no receipt: the host may still drop the signal, or the turn may fail. Each try is
    a new event, since the host gives no turn to one that it has admitted before.
    """
    if not host.did:
        raise Refusal("the agent has no DID to address the wake to")
    signal = Signal(
        TRIGGER_SOURCE,
        "trigger_fired",
        SignalMode.COGNITION,
        redact(payload),
        host.did,
        session_id=session,
        origin_trust=Trust.UNTRUSTED,
    )
    try:
        handle = await host.get("dispatcher").enqueue_signal(signal, source_event_id=signal.id)
        result = await handle.wait()
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if task is None or task.cancelling():
            raise
        raise Refusal("the host called off the turn") from None
    except Exception as error:
        raise Refusal(f"the host raised {type(error).__name__}: {error}") from error
    if result.status != Status.OK:
        raise Refusal(f"the host answered {getattr(result.status, 'value', result.status)}")
    return signal.id
