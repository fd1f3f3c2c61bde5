"""Takes a launch from an operator's request to a queued run."""

import asyncio
import contextlib
import hashlib
import json

from kestrel_sdk.operator import (
    ExecutionTargetReference,
    OperatorContext,
    RunConflictError,
    RunLaunch,
    RunNotFoundError,
    RunRecord,
    RunSource,
)

from talon_reference.errors import Refusal
from talon_reference.operator import selection
from talon_reference.operator.intents import Intent
from talon_reference.operator.listing import Listing
from talon_reference.operator.merging import Entry
from talon_reference.operator.rows import Rows
from talon_reference.operator.services import Services
from talon_reference.operator.subjects import Subject
from talon_reference.operator.worker import Worker


class AlreadyActive(Refusal):
    def __init__(self, record: Entry) -> None:
        super().__init__(f"a run on the same work is already {record.state.value}")
        self.run_id = record.run_id


def run_launch(wanted: selection.Launch, key: str, context: OperatorContext) -> RunLaunch:
    """A repeated request gets the same run id."""
    named = json.dumps([context.tenant_id, key, wanted.model_dump()]).encode()
    run_id, kind = f"talon-{hashlib.sha256(named).hexdigest()[:32]}", f"talon.{wanted.mode}"
    target = ExecutionTargetReference(wanted.target_id, wanted.boundary_id, kind)
    return RunLaunch(
        run_id, kind, RunSource.MANUAL, context.principal_id, context.tenant_id, target, key
    )


class Launches:
    """Those of one caller."""

    def __init__(self, services: Services, worker: Worker, context: OperatorContext) -> None:
        self._agents = services.agents
        self._runs, self._catalog = services.runs, services.catalog
        self._worker, self._context = worker, context

    async def accept(
        self, wanted: selection.Launch, launch: RunLaunch, unless_active: bool
    ) -> RunRecord:
        intent = selection.resolve(self._catalog, wanted, self._context)
        subject = selection.describe(self._catalog, wanted, self._context)
        # Whoever may not read runs is not told that one exists.
        if not (unless_active and self._context.allows_action("run.read")):
            return await self._store(launch, intent, subject)
        # One at a time, or two requests would each find that the other's run does not exist yet.
        async with self._worker.lock(f"launches of {launch.tenant_id}"):
            await self._refuse_if_active(launch, subject)
            return await self._store(launch, intent, subject)

    async def _refuse_if_active(self, launch: RunLaunch, subject: Subject) -> None:
        with contextlib.suppress(RunNotFoundError):
            await self._runs.get_run(launch.run_id, self._context)
            return  # a repeat, which starts nothing
        others = await asyncio.to_thread(self._agents.seen_by, self._context)
        listing = Listing(self._runs, Rows(self._worker, self._context, others))
        if active := await listing.active_on(subject, launch.target.boundary_id):
            raise AlreadyActive(active[-1])

    async def _store(self, launch: RunLaunch, intent: Intent, subject: Subject) -> RunRecord:
        worker, run_id = self._worker, launch.run_id
        # Under the run's lock, so that of two requests with one key only one adds the intent.
        async with worker.lock(run_id):
            is_new = await worker.jobs.registry.get(run_id) is None
            is_new = is_new and await asyncio.to_thread(worker.intents.add, run_id, intent)
        try:
            record: RunRecord = await self._runs.launch_run(launch, self._context)
        except RunConflictError:
            # After any other error the run may exist all the same, so its intent is left to expire.
            if is_new:
                await asyncio.to_thread(worker.intents.discard, run_id)
            raise
        # Only now, so that a launch which the run store refuses leaves no subject behind.
        await asyncio.to_thread(worker.subjects.add, run_id, subject)
        worker.has_new_work.set()
        return record
