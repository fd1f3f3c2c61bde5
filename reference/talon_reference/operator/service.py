"""`talon.operator`: everything that an operator can do, each under the caller's own context."""

import asyncio
import contextlib
from dataclasses import asdict
from typing import Any

from kestrel_sdk.operator import (
    OperatorContext,
    RunControl,
    RunControlAction,
    RunNotFoundError,
    RunRecord,
    RunState,
)

from talon_reference.errors import Refusal
from talon_reference.jobs.record import Job
from talon_reference.operator import selection
from talon_reference.operator.agents import AgentJob
from talon_reference.operator.built_in import BuiltInCatalog
from talon_reference.operator.evidence import FILES, artifact_id
from talon_reference.operator.launches import Launches, run_launch
from talon_reference.operator.listing import Listing
from talon_reference.operator.log import Page, last_lines, page_of, whole_reason
from talon_reference.operator.merging import Entry
from talon_reference.operator.rows import Rows, stored_result
from talon_reference.operator.search import Search
from talon_reference.operator.services import Services, Unavailable
from talon_reference.operator.shown import masked
from talon_reference.operator.worker import KINDS, Worker

API = "/api/talon"
Answer = dict[str, Any]
_ACTIONS_OF_CONTROL = {
    "pause": ("run.pause",),
    "resume": ("run.resume",),
    "cancel": ("run.cancel", "run.attach"),
}


class OperatorService:
    """Registered before the host starts it, so it answers `Unavailable` until it is bound."""

    def __init__(self) -> None:
        self.bound: tuple[Services, Worker] | None = None

    @property
    def services(self) -> Services:
        return self._parts()[0]

    @property
    def _worker(self) -> Worker:
        return self._parts()[1]

    def catalog(self, context: OperatorContext) -> Answer:
        context.require_action("catalog.read")
        context.require_capability("catalog.read")
        has_runs = self.services.has_runs
        return selection.project(self.services.catalog, context) | {
            "workflows_available": has_runs,
            "launch_available": has_runs and context.allows_action("run.launch"),
            "launch_modes": [
                kind.removeprefix("talon.") for kind in KINDS if context.allows_capability(kind)
            ],
            "is_built_in": isinstance(self.services.catalog, BuiltInCatalog),
            "caller": {"principal_id": context.principal_id, "tenant_id": context.tenant_id},
        }

    async def launch(
        self,
        wanted: selection.Launch,
        key: str,
        context: OperatorContext,
        *,
        unless_active: bool = False,
    ) -> Answer:
        launch = run_launch(wanted, key, context)
        launch.authorize(context)
        launches, run_id = Launches(self.services, self._worker, context), launch.run_id
        record = await launches.accept(wanted, launch, unless_active)
        return {"run_id": run_id, "job_id": run_id, "state": record.state.value, **_links(run_id)}

    async def page(
        self, limit: int, cursor: str | None, context: OperatorContext, search: Search | None = None
    ) -> Answer:
        listing = Listing(self.services.runs, await self._rows(context))
        return await listing.page(search or Search(), limit, cursor)

    async def launched(
        self, wanted: selection.Launch, key: str, context: OperatorContext
    ) -> Answer:
        """The run of a launch whose answer was lost. Unlike a repeat, this starts nothing."""
        record = await self._record(run_launch(wanted, key, context).run_id, context)
        return await asyncio.to_thread((await self._rows(context)).of, record)

    async def detail(self, run_id: str, context: OperatorContext) -> Answer:
        entry, rows = await self._entry(run_id, context)
        row = await asyncio.to_thread(rows.of, entry)
        if context.allows_action("artifact.read"):
            row["whole_reason"] = await asyncio.to_thread(lambda: whole_reason(rows.job_of(entry)))
        permitted = [
            control
            for control, actions in _ACTIONS_OF_CONTROL.items()
            if all(map(context.allows_action, actions))
        ]
        if isinstance(entry, AgentJob):
            row |= {"stages": [], "jobs": [], "artifacts": [], "result": None}
            return row | {"permitted_controls": [it for it in permitted if it == "cancel"]}
        return row | await self._in_the_store(run_id, context) | {"permitted_controls": permitted}

    async def _in_the_store(self, run_id: str, context: OperatorContext) -> Answer:
        runs = self.services.runs
        stages, links = (
            await runs.list_stages(run_id, context),
            await runs.list_external_jobs(run_id, context),
        )
        artifacts = (
            await runs.list_artifacts(run_id, context)
            if context.allows_action("artifact.read")
            else ()
        )
        result = await asyncio.to_thread(stored_result, run_id, self._worker) if artifacts else None
        return _links(run_id) | {
            "stages": [
                {"stage_id": it.stage_id, "kind": it.kind, "state": it.state.value} for it in stages
            ],
            "jobs": [
                {
                    "job_id": it.external_job_id,
                    "engine": it.engine,
                    "stage_id": it.stage_id,
                    "attempt_id": it.attempt_id,
                }
                for it in links
            ],
            "artifacts": [
                {key: getattr(it, key) for key in ("artifact_id", "type", "label", "media_type")}
                | {
                    "href": f"{API}/runs/{run_id}/artifacts/{it.artifact_id}",
                    "filename": it.metadata.get("filename"),
                }
                for it in artifacts
            ],
            "result": result,
            "observability": {"workflow_run_id": run_id},
            "retry_supported": False,
        }

    async def logs(self, run_id: str, lines: int, context: OperatorContext) -> Answer:
        context.require_action("artifact.read")
        job = await self._job(run_id, context)
        content = await asyncio.to_thread(last_lines, job, lines)
        return {"run_id": run_id, "lines": lines, "content": content}

    async def log_page(self, run_id: str, number: int | None, context: OperatorContext) -> Answer:
        context.require_action("artifact.read")
        page = await asyncio.to_thread(self._page, run_id, await self._job(run_id, context), number)
        return {"run_id": run_id, **asdict(page)}

    async def artifact(
        self, run_id: str, wanted: str, context: OperatorContext
    ) -> tuple[bytes, str, str]:
        """The content, file name and media type."""
        context.require_action("artifact.read")
        await self._record(run_id, context)
        for kind, (name, media_type) in FILES.items():
            if wanted == artifact_id(run_id, kind):
                with contextlib.suppress(FileNotFoundError):
                    content = await asyncio.to_thread(self._worker.evidence.read, run_id, kind)
                    return content, name, media_type
        raise RunNotFoundError("the run has no such artifact")

    async def control(self, run_id: str, action: str, key: str, context: OperatorContext) -> Answer:
        control, worker = RunControl(run_id, RunControlAction(action), key), self._worker
        control.authorize(context)
        if action == "cancel":
            context.require_action("run.attach")
        entry, _ = await self._entry(run_id, context)
        if isinstance(entry, AgentJob):
            return await _control_job(entry, action)
        async with worker.lock(run_id):
            job = await worker.jobs.registry.get(run_id)
            if job and not (await worker.jobs.refresh(job)).live:
                await worker.step(run_id)  # an end that came first wins
            record = await self.services.runs.apply_control(control, context)
            try:
                await worker.step(run_id)
            except (Refusal, OSError) as error:
                raise Unavailable(
                    f"the {action} is recorded but unconfirmed: {masked(str(error))}"
                ) from None
        worker.has_new_work.set()
        return {"run_id": run_id, "state": record.state.value, "sequence": record.sequence}

    def _parts(self) -> tuple[Services, Worker]:
        if self.bound is None:
            raise Unavailable("the Talon host feature is off; see [host.features.talon]")
        return self.bound

    async def _record(self, run_id: str, context: OperatorContext) -> RunRecord:
        record: RunRecord = await self.services.runs.get_run(run_id, context)
        if record.launch.kind not in KINDS:
            raise RunNotFoundError("that run is not Talon's")
        return record

    async def _rows(self, context: OperatorContext) -> Rows:
        others = await asyncio.to_thread(self.services.agents.seen_by, context)
        return Rows(self._worker, context, others)

    async def _entry(self, run_id: str, context: OperatorContext) -> tuple[Entry, Rows]:
        rows = await self._rows(context)
        found = next((it for it in rows.others.jobs if it.run_id == run_id), None)
        return found or await self._record(run_id, context), rows

    async def _job(self, run_id: str, context: OperatorContext) -> Job | None:
        entry, _ = await self._entry(run_id, context)
        if isinstance(entry, AgentJob):
            return entry.job
        return await self._worker.jobs.registry.get(run_id)

    def _page(self, run_id: str, job: Job | None, number: int | None) -> Page:
        """Once a job's own log has been deleted, the end that its artifact kept stands in."""
        if job:
            with contextlib.suppress(FileNotFoundError):
                return page_of(job.log_path or "", number)
        try:
            return Page(masked(self._worker.evidence.read(run_id, "log").decode()))
        except FileNotFoundError:
            return Page("")


async def _control_job(entry: AgentJob, action: str) -> Answer:
    """Its agent sees the end at its next poll, and then pushes what the job left."""
    if action != "cancel":
        raise Refusal("a job that an agent launched can only be cancelled")
    job = await entry.agent.jobs.stop(entry.job, "cancelled") if entry.job.live else entry.job
    if job.live:
        raise Unavailable("the job has stopped, but that could not be stored")
    if job.status != "cancelled":
        raise Refusal(f"the job had already ended: {job.outcome}")
    return {"run_id": job.id, "state": RunState.CANCELLED.value, "sequence": 0}


def _links(run_id: str) -> Answer:
    return {"status_url": f"{API}/runs/{run_id}", "workflows_url": f"/api/workflows/runs/{run_id}"}
