"""Ends a trigger: decides its status, stops its group, and only then stores that."""

import asyncio
import contextlib

from talon_reference.errors import Refusal
from talon_reference.jobs.registry import Registry
from talon_reference.jobs.stop import stop_group
from talon_reference.jobs.wrapper import Wrappers
from talon_reference.tasks import BackgroundTasks, shielded
from talon_reference.text import timestamp
from talon_reference.triggers.record import Final, Trigger
from talon_reference.triggers.report import Report, report_of


class Endings:
    def __init__(
        self, registry: Registry[Trigger], wrappers: Wrappers, tasks: BackgroundTasks
    ) -> None:
        self._registry, self._wrappers, self._tasks = registry, wrappers, tasks
        self._decided: dict[str, Final] = {}
        """By id, from the first signal until the end is stored. A full disk cannot lose these."""

    async def end(self, trigger: Trigger, status: Final) -> None:
        """An earlier decision, or the script's own exit, comes before `status`.

        If it raises, the group has been stopped all the same, and the end is not stored.
        """
        ending = self._tasks.start_or_join(f"end {trigger.id}", lambda: self._end(trigger, status))
        # Shielded, so that a caller who gives up after SIGTERM does not call off the SIGKILL.
        await shielded(ending)

    async def _end(self, trigger: Trigger, wanted: Final) -> None:
        # Neither a damaged registry nor a full disk may keep a script running.
        with contextlib.suppress(Refusal):
            trigger = await self._registry.get(trigger.id) or trigger
        if not trigger.live:
            return
        report = Report()
        with contextlib.suppress(OSError):
            report = await asyncio.to_thread(report_of, trigger)
        status = trigger.stopping_as or report.own_ending or wanted
        status = self._decided.setdefault(trigger.id, status)
        if status not in (trigger.stopping_as, report.own_ending):
            with contextlib.suppress(OSError, Refusal):
                await self._registry.write(self._store_decision, trigger.id, status)
        note = report.failure
        try:
            await stop_group(trigger)
        except (Refusal, PermissionError) as problem:
            note = f"A process of it may still run: {problem}"
        self._wrappers.reap()
        await self._registry.write(self._store_end, trigger.id, status, note)
        del self._decided[trigger.id]

    def _store_decision(self, trigger_id: str, status: Final) -> None:
        trigger = self._registry.read().live.get(trigger_id)
        if trigger and not trigger.stopping_as:
            self._registry.store(trigger_id, stopping_as=status)

    def _store_end(self, trigger_id: str, status: Final, note: str | None) -> None:
        if not (trigger := self._registry.read().live.get(trigger_id)):
            return  # another agent has stored its end, and the first one stands
        # Read again, for the lines that it printed while it was being stopped.
        report, status = report_of(trigger), trigger.stopping_as or status
        self._registry.store(
            trigger_id,
            status=status,
            ended_at=timestamp(),
            exit_code=report.exit_code if status in ("fired", "errored") else None,
            end_note=note,
            fire_count=report.count,
            # Whoever cancelled it has had the answer.
            end_is_untold=status != "cancelled",
        )
