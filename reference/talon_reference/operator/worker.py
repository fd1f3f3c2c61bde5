"""Drives runs. `workflows.runs` says what each should be doing, and its job is made to match.

Every step can be repeated, so after a crash the same steps simply run again.
"""

import asyncio
import contextlib
import logging
import secrets
import time
import weakref
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from kestrel_sdk.operator import (
    ArtifactRecord,
    ExternalEngineJobLink,
    RunAttempt,
    RunConflictError,
    RunStage,
    RunState,
)

from talon_reference.errors import Refusal
from talon_reference.git.workspace import Workspace, refuse_overlap
from talon_reference.jobs.batch import bounded
from talon_reference.jobs.earlier_work import cleared
from talon_reference.jobs.launch import Plan
from talon_reference.jobs.plan import Origin, plan_launch
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import jobs_directory
from talon_reference.jobs.supervisor import Supervisor
from talon_reference.operator.config import HostConfig
from talon_reference.operator.evidence import Evidence, result_of
from talon_reference.operator.intents import Intent, Intents
from talon_reference.operator.log import end_to_keep
from talon_reference.operator.sealed import Seal
from talon_reference.operator.services import Services, Unavailable, worker_context
from talon_reference.operator.starts import Start, Starts, work_of
from talon_reference.operator.subjects import Subjects
from talon_reference.operator.waits import reason_to_wait

KINDS = ("talon.claim", "talon.batch")
STAGE = "execution"
# A lease is this worker's exclusive right to drive a run. Each round renews it. It is long enough
# to outlast a slow round, and short enough for the next host to take over soon after a crash.
_LEASE_S = 30
_ROUND_S = 4
_PRUNE_S = 60

logger = logging.getLogger(__name__)


class Worker:
    """A run's job has the run's id."""

    def __init__(self, config: HostConfig, services: Services) -> None:
        root = config.state_root()
        seal = Seal(root)
        self.intents, self.evidence = Intents(root, seal), Evidence(root, seal)
        self.subjects = Subjects(root, seal)
        self.waits: dict[str, str] = {}
        """By run id, why a queued run has not started."""
        self.jobs = Supervisor(jobs_directory(root), config.settings)
        self.starts = Starts(self.jobs)
        self.has_new_work = asyncio.Event()
        self._config, self._services = config, services
        self._name = f"talon-{secrets.token_hex(8)}"
        self._leases: dict[str, Any] = {}
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    def lock(self, run_id: str) -> asyncio.Lock:
        """Keeps a round and an operator's request from stepping one run at the same time."""
        return self._locks.setdefault(run_id, asyncio.Lock())

    def queued(self) -> list[Start]:
        """The runs that wait for their turn. Reads files, so call it in a thread."""
        found = []
        for record in [lease.record for lease in list(self._leases.values())]:
            if record.state is RunState.QUEUED:
                with contextlib.suppress(OSError, Refusal):
                    work = work_of(self.intents.read(record.run_id).request)
                    place = record.launch.tenant_id, record.launch.target.boundary_id
                    found.append(Start(record.accepted_at, record.run_id, work, place))
        return found

    async def work_forever(self) -> None:
        pruned_at = float("-inf")
        while True:
            # Cleared before the round, so that a launch during it starts the next one at once.
            self.has_new_work.clear()
            try:
                known = (await self.jobs.registry.current()).jobs.values()
                dispatched = [job.id for job in known if job.live or job.operator_open]
                if time.monotonic() - pruned_at >= _PRUNE_S:
                    pruned_at = time.monotonic()
                    self._tend_closed_jobs(known)
                    await asyncio.to_thread(self._prune, set(dispatched))
                await self._round(dispatched)
            except Exception as error:
                logger.error("operator runs are not being driven: %r", error)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.has_new_work.wait(), _ROUND_S)

    def _prune(self, dispatched: set[str]) -> None:
        self.intents.prune(dispatched, before_each=self._forget_unless_listed)

    def _forget_unless_listed(self, run_id: str) -> None:
        """A run store goes on listing a run that never started, and its row needs the subject."""
        if not self._services.has_runs:
            self.subjects.discard(run_id)

    def _tend_closed_jobs(self, known: Iterable[Job]) -> None:
        closed = [job for job in known if not (job.live or job.operator_open)]
        for job in closed:
            self.jobs.rescues.start_if_due(job)
        self.jobs.retention.tend(job.id for job in closed)

    async def _round(self, dispatched: list[str]) -> None:
        if not self._services.has_runs:
            return
        claim = self._services.runs.lifecycle.claim_accepted
        while lease := await claim(self._name, accepted_kinds=KINDS, lease_seconds=_LEASE_S):
            self._leases[lease.run_id] = lease
        # Running jobs first, as their end makes room; then the queue, oldest first.
        for run_id in dict.fromkeys([*dispatched, *self._leases]):
            try:
                async with self.lock(run_id):
                    await self.step(run_id)
            except Exception as error:
                logger.error("run %s cannot be driven: %r", run_id, error)

    async def step(self, run_id: str) -> None:
        """Bring the run and its job into line. The caller must hold the run's `lock`."""
        job = await self.jobs.registry.get(run_id)
        if job is not None:
            job = await self.jobs.supervise(job)
        if run_id in self._leases:
            try:
                await self._drive(run_id, job)
                return
            except RunConflictError:  # the run was paused or cancelled, or another host has it
                self._release(run_id)
        if job := await self.jobs.registry.get(run_id):
            await self._follow(job)

    async def _drive(self, run_id: str, job: Job | None) -> None:
        lifecycle, problem = self._services.runs.lifecycle, None
        lease = await lifecycle.renew_lease(self._leases[run_id], lease_seconds=_LEASE_S)
        self._leases[run_id] = lease
        is_queued = lease.record.state is RunState.QUEUED
        if await lifecycle.get_pending_retry_attempt(lease, STAGE):
            # Talon retries no run, so one that was asked for elsewhere fails at once.
            if is_queued:
                await self._project(lease, None)
            await self._complete(lease, RunState.FAILED)
            return
        if job is None and is_queued:
            try:
                job = await self._launch(lease.record.launch)
            except (Refusal, OSError) as error:
                if reason := reason_to_wait(error, await self.jobs.registry.current()):
                    self.waits[run_id] = reason
                    return
                problem = f"it was not started: {error}"
        if is_queued:
            await self._project(lease, job)
        if job and job.live:
            await self.jobs.set_paused(job, False)
            return
        state = RunState.SUCCEEDED if job and job.succeeded else RunState.FAILED
        mode = lease.record.launch.kind.removeprefix("talon.")
        for artifact in await self._finalise(run_id, mode, state, job, problem):
            await lifecycle.attach_output(lease, artifact)
        await self._complete(lease, state)

    async def _launch(self, launch: Any) -> Job:
        intent = await asyncio.to_thread(self.intents.read, launch.run_id)
        workspace, plan = await asyncio.to_thread(self._plan, launch, intent)
        await self._services.authority.authorize_start(launch, intent.granted_until)
        plan = await cleared(plan, workspace, self.jobs.registry)
        return await self.jobs.launcher.launch(await bounded(plan), launch.run_id)

    def _plan(self, launch: Any, intent: Intent) -> tuple[Workspace, Plan]:
        settings = self._config.settings()
        intent.check()
        request = intent.request
        workspace = Workspace(request.repo, intent.checkout, tuple(settings.policy.pass_variables))
        if settings.policy.require_sandboxed_workspace:
            refuse_overlap(workspace.path, settings.runtime)
        if not workspace.is_clone:
            raise Refusal("the catalog's path for this repository holds no clone")
        plan = plan_launch(request, settings, workspace, Origin(run_id=launch.run_id, stage=STAGE))
        own = {
            "workflow_run_id": None,
            "operator_run_id": launch.run_id,
            "operator_tenant_id": launch.tenant_id,
            "operator_boundary_id": launch.target.boundary_id,
            "operator_mode": request.command,
            "operator_open": True,
        }
        plan = replace(plan, fields=plan.fields | own)
        self.jobs.launcher.refuse_without_room(plan)
        return workspace, plan

    async def _project(self, lease: Any, job: Job | None) -> None:
        lifecycle, run_id = self._services.runs.lifecycle, lease.run_id
        if not await lifecycle.list_stages(lease):
            await lifecycle.project_stage(lease, RunStage(run_id, STAGE, lease.record.launch.kind))
        if not (attempts := await lifecycle.list_attempts(lease, STAGE)):
            attempts = [
                await lifecycle.create_attempt(lease, RunAttempt(run_id, STAGE, f"{run_id}-1", 1))
            ]
        if job:
            link = ExternalEngineJobLink(run_id, STAGE, attempts[0].attempt_id, "talon", job.id)
            await lifecycle.attach_external_job(lease, link)
        await lifecycle.transition_stage(lease, STAGE, RunState.RUNNING)
        await lifecycle.transition_run(lease, RunState.RUNNING)

    async def _complete(self, lease: Any, state: RunState) -> None:
        lifecycle = self._services.runs.lifecycle
        await lifecycle.transition_stage(lease, STAGE, state)
        await lifecycle.complete_run(lease, state)
        self._release(lease.run_id)
        await self._close(lease.run_id)

    def _release(self, run_id: str) -> None:
        del self._leases[run_id]
        self.waits.pop(run_id, None)

    async def _follow(self, job: Job) -> None:
        """Without a lease: obey a pause or a cancel, whichever panel it came from."""
        tenant_id = job.record["operator_tenant_id"]
        boundary_id = job.record["operator_boundary_id"]
        mode = job.record["operator_mode"]
        runs = self._services.runs
        context = worker_context(tenant_id, boundary_id, mode)
        state = (await runs.get_run(job.id, context)).state
        if not state.is_terminal():
            await self.jobs.set_paused(job, state is RunState.PAUSED)
            return
        if job.live:
            job = await self.jobs.stop(job, "cancelled")
        if job.live:
            raise Unavailable("the job has stopped, but that could not be stored")
        if job.operator_open and state is RunState.CANCELLED:
            self.jobs.rescues.start_if_due(job)
            for artifact in await self._finalise(job.id, mode, state, job, None):
                await runs.attach_artifact(artifact, context)
        await self._close(job.id)

    async def _finalise(
        self, run_id: str, mode: str, state: RunState, job: Job | None, problem: str | None
    ) -> list[ArtifactRecord]:
        def store() -> list[ArtifactRecord]:
            result = result_of(mode, state, job, problem)
            return self.evidence.finalise(run_id, result, end_to_keep(job))

        try:
            return await asyncio.to_thread(store)
        except Refusal as refusal:
            logger.error("run %s ends without artifacts: %s", run_id, refusal)
            return []

    async def _close(self, run_id: str) -> None:
        await asyncio.to_thread(self.intents.discard, run_id)
        if (job := await self.jobs.registry.get(run_id)) and job.operator_open:
            await self.jobs.registry.update(run_id, operator_open=False)
