"""Carries wakes to sessions. Each is stored, then sent, and then replaced by its receipt.

A trigger has one stored wake at a time. Lines that come meanwhile wait in its relay's report.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from talon_reference.host import Host
from talon_reference.jobs.pause import Pause
from talon_reference.jobs.registry import Registry
from talon_reference.retrying import until_it_works
from talon_reference.signal_names import TRIGGER_SOURCE
from talon_reference.text import timestamp
from talon_reference.triggers import wakes
from talon_reference.triggers.pace import Pace
from talon_reference.triggers.record import Trigger, Wake, wake_field
from talon_reference.triggers.report import tell_relay_what_is_taken
from talon_reference.waking import wake_agent

# Another process may lift the pause, and cannot tell us.
_PAUSE_POLL_S = 30
_NOTICE_ROWS = 50
_AT_ONCE, _WHEN_NUDGED = 0.0, math.inf

Step = Callable[[], Awaitable[float | None]]
"""Gives the seconds until it is due again, or None if it is done."""


class Courier:
    def __init__(self, registry: Registry[Trigger], host: Host, pause: Pause) -> None:
        self._registry, self._host, self._pause = registry, host, pause
        self._nudges: dict[str, asyncio.Event] = {}
        self._paces: dict[str, Pace] = {}
        self._accepted: dict[str, str] = {}
        """By wake, the id of its signal, until that receipt is stored."""

    def notice_lines(self, trigger: Trigger, count: int) -> None:
        self._pace_of(trigger).notice(count, time.monotonic())
        self.nudge(trigger.id)

    def nudge(self, trigger_id: str) -> None:
        if nudge := self._nudges.get(trigger_id):
            nudge.set()

    def nudge_all(self) -> None:
        for nudge in self._nudges.values():
            nudge.set()

    async def serve(self, trigger_id: str) -> None:
        """Until the trigger is deleted, or has ended and all is told."""
        try:
            await self._repeat(trigger_id, lambda: self._serve_once(trigger_id))
        finally:
            self._paces.pop(trigger_id, None)

    async def send_notice(self, session: str | None) -> None:
        await self._repeat(f"notice to {session}", lambda: self._send_notice_once(session))

    def gather_what_was_missed(self) -> None:
        """For a new agent, under the registry's lock. One write, so that it makes one notice."""
        unsettled = (it for it in self._registry.read().jobs.values() if not it.is_settled)
        found = {it.id: missed for it in unsettled if (missed := wakes.of_all_that_was_missed(it))}
        for trigger in self._registry.store_all(found) if found else ():
            tell_relay_what_is_taken(trigger)

    async def _repeat(self, key: str, step: Step) -> None:
        self._nudges[key] = nudge = asyncio.Event()
        try:
            while (wait_s := await until_it_works(f"the wake ({key})", step)) is not None:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None if wait_s == _WHEN_NUDGED else wait_s):
                        await nudge.wait()
                nudge.clear()
        finally:
            del self._nudges[key]

    async def _serve_once(self, trigger_id: str) -> float | None:
        trigger = await self._registry.get(trigger_id)
        if trigger is None or trigger.is_settled:
            return None
        if trigger.wake is None:
            return await self._store_next_wake(trigger)
        if trigger.wake.status == "missed":
            return _WHEN_NUDGED
        return await self._send([(trigger, trigger.wake)])

    async def _send_notice_once(self, session: str | None) -> float | None:
        triggers = (await self._registry.current()).jobs.values()
        stored = [(it, it.wake) for it in triggers if it.session == session and it.wake]
        missed = [(trigger, wake) for trigger, wake in stored if wake.status == "missed"]
        return await self._send(missed[:_NOTICE_ROWS]) if missed else None

    async def _store_next_wake(self, trigger: Trigger) -> float:
        pace, only_the_first = self._pace_of(trigger), False
        if trigger.live:
            if pace.count <= trigger.lines_taken:
                return _WHEN_NUDGED
            wait_s = pace.seconds_until_due(time.monotonic())
            only_the_first = wait_s > 0
            if only_the_first and not pace.opens_a_burst(trigger.lines_taken + 1):
                return wait_s
        if await self._is_paused():
            return _PAUSE_POLL_S
        await self._registry.write(self._store_wake, trigger.id, pace.count, only_the_first)
        pace.note_wake(time.monotonic())
        return _AT_ONCE

    def _store_wake(self, trigger_id: str, noticed: int, only_the_first: bool) -> None:
        if not (trigger := self._registry.find(trigger_id)):
            return
        if trigger.live or trigger.fire_count > trigger.lines_taken:
            changes = wakes.of_lines(trigger, noticed, only_the_first=only_the_first)
        else:
            changes = wakes.of_ending(trigger)
        trigger = self._registry.store(trigger_id, **changes)
        if trigger.live:
            tell_relay_what_is_taken(trigger)

    async def _send(self, stored: list[tuple[Trigger, Wake]]) -> float:
        # If the last try failed only in storing the receipt, the agent has had its turn.
        if not any(wake.id in self._accepted for _, wake in stored):
            if await self._is_paused():
                return _PAUSE_POLL_S
            session = stored[0][0].session
            signal_id = await wake_agent(
                self._host, TRIGGER_SOURCE, session, wakes.payload_of(stored)
            )
            self._accepted |= {wake.id: signal_id for _, wake in stored}
        accepted = [(it.id, wake.id) for it, wake in stored if wake.id in self._accepted]
        signal_ids = {trigger_id: self._accepted[wake_id] for trigger_id, wake_id in accepted}
        await self._registry.write(self._store_receipts, signal_ids)
        for trigger, wake in stored:
            self._accepted.pop(wake.id, None)
            self.nudge(trigger.id)
        return _AT_ONCE

    def _store_receipts(self, signal_ids: dict[str, str]) -> None:
        changes: dict[str, dict[str, Any]] = {}
        # A trigger may have been deleted during the turn.
        for trigger_id in signal_ids.keys() & self._registry.read().jobs.keys():
            receipt = {"signal_id": signal_ids[trigger_id], "at": timestamp()}
            changes[trigger_id] = wake_field(None) | {"receipt": receipt}
        if changes:
            self._registry.store_all(changes)

    def _pace_of(self, trigger: Trigger) -> Pace:
        return self._paces.setdefault(trigger.id, Pace(trigger.lines_taken))

    async def _is_paused(self) -> bool:
        return await asyncio.to_thread(lambda: self._pause.is_set)
