"""One agent's triggers, from its boot to its shutdown.

Each trigger has two tasks: one watches its script, and one carries its wakes, so that a slow turn
delays no timeout. Both sleep until there is news. An agent without triggers has no task at all.
"""

import asyncio
import contextlib
import contextvars
import functools
import logging
import secrets
import signal
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from talon_reference.config.model import Settings
from talon_reference.errors import Refusal
from talon_reference.host import Host
from talon_reference.jobs.identity import signal_group
from talon_reference.jobs.pause import Pause
from talon_reference.jobs.registry import Registry
from talon_reference.jobs.wrapper import Wrappers
from talon_reference.retrying import until_it_works
from talon_reference.tasks import BackgroundTasks, shielded
from talon_reference.text import quoted
from talon_reference.triggers import launch, watch
from talon_reference.triggers.courier import Courier
from talon_reference.triggers.ending import Endings
from talon_reference.triggers.ownership import Ownership
from talon_reference.triggers.record import Final, Trigger
from talon_reference.triggers.request import Request, check_resources
from talon_reference.triggers.storage import remove_unused_files

logger = logging.getLogger(__name__)


class Triggers:
    def __init__(
        self, directory: Path, host: Host, pause: Pause, settings: Callable[[], Settings]
    ) -> None:
        self._host, self._pause, self._settings = host, pause, settings
        self._registry = Registry(directory, Trigger)
        self._wrappers, self._tasks = Wrappers(), BackgroundTasks()
        self._endings = Endings(self._registry, self._wrappers, self._tasks)
        self._courier = Courier(self._registry, host, pause)
        self._ownership = Ownership(directory)
        self._has_taken_over = False

    def boot(self) -> None:
        async def take_over_if_there_are_any() -> None:
            if await asyncio.to_thread(self._registry.directory.is_dir):
                await until_it_works("taking over the triggers", self._take_over)

        self._in_background("boot", take_over_if_there_are_any)

    async def shut_down(self) -> None:
        """Whatever this leaves undone, the next agent does."""
        await self._tasks.cancel_all()
        ordinary: list[Trigger] = []
        try:
            if self._ownership.is_ours:
                live = (await self._registry.current()).live.values()
                ordinary = [trigger for trigger in live if not trigger.persistent]
                await self._end_all([(trigger, "terminated") for trigger in ordinary])
        except asyncio.CancelledError:
            # Sovereign shares a few seconds among all its features, which may not cover the grace.
            for trigger in ordinary:
                with contextlib.suppress(OSError, Refusal):
                    signal_group(trigger, signal.SIGKILL)
            raise
        except (OSError, Refusal) as problem:
            logger.error("the triggers' end is not stored: %s", problem)
        finally:
            self._ownership.give_up()
            self._has_taken_over = False

    def deliver_held_wakes(self) -> None:
        self._courier.nudge_all()

    async def create(self, request: Request) -> Trigger:
        request.check()
        policy = (await asyncio.to_thread(self._settings)).policy
        plan = await asyncio.to_thread(launch.Plan.of, request, self._host.origin_session(), policy)
        await asyncio.to_thread(self._pause.refuse_if_set)
        await self._take_over()
        trigger_id = secrets.token_hex(16)
        # Shielded, so that a caller who gives up leaves no script that nobody watches.
        await shielded(
            self._in_background(f"create {trigger_id}", lambda: self._create(plan, trigger_id))
        )
        return await self.find(trigger_id)

    async def of_this_session(self) -> list[Trigger]:
        session, triggers = self._host.origin_session(), await self._registry.current()
        return [trigger for trigger in triggers.jobs.values() if trigger.session == session]

    async def find(self, trigger_id: str) -> Trigger:
        """Another session's trigger is as unknown as one that does not exist."""
        trigger = await self._registry.get(trigger_id)
        if trigger is None or trigger.session != self._host.origin_session():
            raise Refusal(
                f"this session has no trigger {quoted(trigger_id)}; talon_trigger_list lists them"
            )
        return trigger

    async def cancel(self, trigger: Trigger) -> Trigger:
        await self._end_all([(trigger, "cancelled")])
        return await self.find(trigger.id)

    async def remove(self, trigger: Trigger) -> None:
        """Of one that has ended."""
        await self._registry.write(self._remove, trigger.id)
        self._courier.nudge(trigger.id)

    async def bind(self, trigger: Trigger, resources: list[dict[str, Any]]) -> None:
        def store() -> None:
            if not self._registry.find(trigger.id):
                raise Refusal(f"trigger {trigger.id} has been deleted")
            self._registry.store(trigger.id, resources=resources)

        check_resources(resources)
        await self._registry.write(store)

    async def _create(self, plan: launch.Plan, trigger_id: str) -> None:
        def check_and_start() -> Trigger:
            self._pause.refuse_if_set()  # again, as one may have come during the waits
            return launch.start(plan, trigger_id, self._registry, self._wrappers)

        trigger = await self._registry.write(check_and_start)
        try:
            if problem := await launch.why_not_started(trigger):
                await self._endings.end(trigger, "errored")
                await self.remove(trigger)
                raise Refusal(f"the trigger did not start: {problem}")
        finally:
            # Also after a failure, whose record a full disk may have kept from being removed.
            self._follow(trigger)

    def _remove(self, trigger_id: str) -> None:
        if trigger_id in self._registry.read().jobs:
            self._registry.remove([trigger_id])
        remove_unused_files(self._registry, of_deleted=trigger_id)

    async def _take_over(self) -> None:
        if not self._has_taken_over:
            await shielded(self._in_background("take over", self._take_over_once))

    async def _take_over_once(self) -> None:
        """Ends what must not go on, adopts the rest, and tells each session what it missed."""
        await asyncio.to_thread(self._ownership.take)
        found = await asyncio.to_thread(self._endings_found_at_boot)
        # At once, since their deadlines hold even if nothing below can be stored.
        for trigger in (trigger for trigger, status in found if status is None):
            self._start_watching(trigger)
        await self._end_all([(trigger, status) for trigger, status in found if status])
        await self._registry.write(remove_unused_files, self._registry)
        await self._registry.write(self._courier.gather_what_was_missed)
        for trigger in (await self._registry.current()).jobs.values():
            if not trigger.is_settled:
                self._follow(trigger)
            if trigger.wake:
                notify = functools.partial(self._courier.send_notice, trigger.session)
                self._in_background(f"notify {trigger.session}", notify)
        self._has_taken_over = True

    def _endings_found_at_boot(self) -> list[tuple[Trigger, Final | None]]:
        are_allowed = True
        # A slip in the settings file is no order to stop anything.
        with contextlib.suppress(Refusal):
            are_allowed = self._settings().policy.allow_triggers
        live = self._registry.read().live.values()
        return [(it, watch.ending_found_at_boot(it, are_allowed=are_allowed)) for it in live]

    async def _end_all(self, endings: list[tuple[Trigger, Final]]) -> None:
        """Together, so that their grace periods do not add up."""
        ending = (self._endings.end(trigger, status) for trigger, status in endings)
        outcomes = await asyncio.gather(*ending, return_exceptions=True)
        for trigger, _ in endings:
            self._courier.nudge(trigger.id)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome

    def _follow(self, trigger: Trigger) -> None:
        self._in_background(f"serve {trigger.id}", lambda: self._courier.serve(trigger.id))
        if trigger.live:
            self._start_watching(trigger)

    def _start_watching(self, trigger: Trigger) -> None:
        async def watch_and_end() -> None:
            on_lines = functools.partial(self._courier.notice_lines, trigger)
            status = await watch.until_due_to_end(trigger, on_lines)
            await self._end_all([(trigger, status)])

        what = f"watching trigger {trigger.id}"
        self._in_background(f"watch {trigger.id}", lambda: until_it_works(what, watch_and_end))

    def _in_background(
        self, name: str, work: Callable[[], Coroutine[Any, Any, None]]
    ) -> "asyncio.Task[None]":
        # In an empty context, or the host would take each wake for a part of the creating turn.
        return contextvars.Context().run(self._tasks.start_or_join, name, work)
