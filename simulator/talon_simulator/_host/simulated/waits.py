"""Polls the feature's jobs once a minute, and wakes the agent once for each that ended."""

import asyncio
import logging
from typing import Any

from kestrel_sdk.signals import Signal, SignalMode

from talon_simulator._host.simulated.signals import Dispatcher
from talon_simulator._host.simulated.store import Store

POLL_INTERVAL_S = 60
logger = logging.getLogger(__name__)


async def reconcile_forever(provider: Any, dispatcher: Dispatcher, store: Store, did: str) -> None:
    while True:
        await asyncio.sleep(POLL_INTERVAL_S)
        try:
            handles = await provider.active_handles()
        except Exception:
            logger.exception("listing the active handles failed")
            continue
        for handle in handles:
            try:
                await _reconcile(provider, handle, dispatcher, store, did)
            except Exception:
                logger.exception("reconciling %s failed", handle)


async def _reconcile(
    provider: Any, handle: str, dispatcher: Dispatcher, store: Store, did: str
) -> None:
    status = await provider.poll(handle)
    data = status.data or {}
    # Like Sovereign, wake again if the job's own status changes, but not if only its outcome does.
    ending = str(data.get("status") or status.outcome.value)
    if not status.outcome.is_terminal() or store.woken.get(handle) == ending:
        return
    origin = getattr(provider, "origin_session_id", None)
    session = await origin(handle) if origin else None
    payload = {
        **data,
        "kind": provider.kind,
        "handle": handle,
        "outcome": status.outcome.value,
        "summary": status.summary,
        "origin_session_id": session or "",
        "ref": f"{provider.kind}:{handle}",
        "delivery_attempt": 1,
        "delivery_max_attempts": 10,
        "delivery_retry": False,
        "delivery_previous_status": "",
        "delivery_previous_attempt_at": "",
        "delivery_previous_attempts": 0,
        "delivery_last_delivered_at": "",
        "delivery_replay": False,
        "delivery_deferrals": 0,
    }
    mode = SignalMode.COGNITION
    dispatcher.wake(Signal(provider.signal, "inbound", mode, payload, did, session_id=session))
    store.woken[handle] = ending
    store.commit()
