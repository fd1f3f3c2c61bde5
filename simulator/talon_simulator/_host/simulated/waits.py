"""Polls the feature's jobs once a minute, and wakes the agent once for each that ended."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from kestrel_sdk.signals import Signal, SignalMode, Status
from kestrel_sdk.tools.waitable import Outcome

from talon_simulator._host.channel import Channel
from talon_simulator._host.drivers.answer_shapes import as_list
from talon_simulator._host.simulated.signals import Dispatcher
from talon_simulator._host.simulated.store import Store
from talon_simulator._host.taps.blame import TargetRaised, reporting_misshapen, target_code
from talon_simulator._shapes import WrongShape, check, shown

POLL_INTERVAL_S = 60
_MOST_ATTEMPTS = 10
Failure = tuple[str, str]
"""How and when a delivery failed."""
logger = logging.getLogger(__name__)


class Poller:
    def __init__(
        self, channel: Channel, provider: Any, dispatcher: Dispatcher, store: Store, did: str
    ) -> None:
        self._channel, self._provider, self._dispatcher = channel, provider, dispatcher
        self._store, self._did = store, did
        self._failures: dict[tuple[str, str], list[Failure]] = {}
        """By job and ending."""

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_INTERVAL_S)
            handles = []
            with self._logging_failures("active_handles() to list the jobs"):
                handles = await self._active_handles()
            for handle in handles:
                with self._logging_failures("poll() to give a WaitStatus that can wake the agent"):
                    await self._reconcile(handle)

    @contextlib.contextmanager
    def _logging_failures(self, expected: str) -> Iterator[None]:
        """Like Sovereign, log a provider's failure and try again at the next poll."""
        try:
            with reporting_misshapen(self._channel, expected):
                yield
        except (TargetRaised, WrongShape) as problem:
            logger.error("expected %s: %s", expected, problem)

    async def _active_handles(self) -> list[str]:
        with target_code():
            answer = await self._provider.active_handles()
        check(handles := as_list(answer), [str], "the answer of active_handles()")
        return list(handles)

    async def _reconcile(self, handle: str) -> None:
        with target_code():
            status = await self._provider.poll(handle)
            outcome, data = getattr(status, "outcome", None), getattr(status, "data", None)
        if outcome is None:
            raise WrongShape(f"the answer of poll() is {shown(status)}, which has no outcome")
        check(outcome, Outcome, "the outcome in the answer of poll()")
        check(data, dict | None, "the data in the answer of poll()")
        ending = (data or {}).get("status")
        check(ending, str | int | None, "the status in the answer of poll()")
        # Like Sovereign, wake again if the job's own status changes, but not for a new outcome.
        with target_code():
            ending = str(ending or outcome.value)
        if not outcome.is_terminal() or self._store.woken.get(handle) == ending:
            return
        failures = self._failures.setdefault((handle, ending), [])
        with target_code():
            signal = await self._wake_for(handle, status, failures)
        if (result := self._dispatcher.wake(signal)) is not Status.OK:
            failures.append((result.value, datetime.now(UTC).isoformat()))
        if result is Status.OK or len(failures) == _MOST_ATTEMPTS:
            del self._failures[handle, ending]
            self._store.woken[handle] = ending
            self._store.commit()

    async def _wake_for(self, handle: str, status: Any, failures: list[Failure]) -> Signal:
        previous_status, previous_at = failures[-1] if failures else ("", "")
        provider = self._provider
        origin = getattr(provider, "origin_session_id", None)
        session = await origin(handle) if origin else None
        payload = {
            **(status.data or {}),
            "kind": provider.kind,
            "handle": handle,
            "outcome": status.outcome.value,
            "summary": status.summary,
            "origin_session_id": session or "",
            "ref": f"{provider.kind}:{handle}",
            "delivery_attempt": len(failures) + 1,
            "delivery_max_attempts": _MOST_ATTEMPTS,
            "delivery_retry": bool(failures),
            "delivery_previous_status": previous_status,
            "delivery_previous_attempt_at": previous_at,
            "delivery_previous_attempts": len(failures),
            "delivery_last_delivered_at": "",
            "delivery_replay": False,
            "delivery_deferrals": 0,
        }
        mode = SignalMode.COGNITION
        return Signal(provider.signal, "inbound", mode, payload, self._did, session_id=session)
