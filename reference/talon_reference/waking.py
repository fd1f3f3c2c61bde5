"""Gives the agent a turn, and finds out whether it took it."""

import asyncio
from typing import Any

from kestrel_sdk.signals import Signal, SignalMode, Status, Trust, Visibility

from talon_reference.errors import Refusal
from talon_reference.host import Host
from talon_reference.text import redact


def shown_in_chat(answer: object) -> str:
    """A source's `result_summary`. Without one, an open chat shows the turn only after a reload."""
    return str(redact(str(answer or "")))


async def wake_agent(host: Host, source: str, session: str | None, payload: dict[str, Any]) -> str:
    """Gives the signal's id once the agent has taken its turn, and raises `Refusal` otherwise.

    Admission is no receipt: the host may still drop the signal, or the turn may fail. Each try is
    a new event, since the host gives no turn to one that it has admitted before.
    """
    if not host.did:
        raise Refusal("the agent has no DID to address the wake to")
    signal = Signal(
        source,
        source.rpartition(".")[2],
        SignalMode.COGNITION,
        redact(payload),
        host.did,
        visibility=Visibility.USER_VISIBLE,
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
