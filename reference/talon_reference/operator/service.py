"""`talon.operator`: everything that an operator can do, each under the caller's own context."""

import asyncio
import contextlib
import hashlib
import json
from typing import Any

from kestrel_sdk.operator import (
    ExecutionTargetReference,
    OperatorContext,
    RunConflictError,
    RunControl,
    RunControlAction,
    RunLaunch,
    RunNotFoundError,
    RunQuery,
    RunRecord,
    RunSource,
)

from talon_reference.errors import Refusal
from talon_reference.operator import selection
from talon_reference.operator.evidence import FILES, artifact_id, log_of, masked
from talon_reference.operator.services import Services, Unavailable
from talon_reference.operator.worker import KINDS, Worker

API = "/api/talon"
Answer = dict[str, Any]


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
        }

    async def launch(self, wanted: selection.Launch, key: str, context: OperatorContext) -> Answer:
        named = json.dumps([context.tenant_id, key, wanted.model_dump()]).encode()
        run_id, kind = f"talon-{hashlib.sha256(named).hexdigest()[:32]}", f"talon.{wanted.mode}"
        target = ExecutionTargetReference(wanted.target_id, wanted.boundary_id, kind)
        launch = RunLaunch(
            run_id, kind, RunSource.MANUAL, context.principal_id, context.tenant_id, target, key
        )
        launch.authorize(context)
        runs, worker = self.services.runs, self._worker
        intent = selection.resolve(self.services.catalog, wanted, context)
        # Under the run's lock, so that of two requests with one key only one adds the intent.
        async with worker.lock(run_id):
            is_new = await worker.jobs.registry.get(run_id) is None
            is_new = is_new and await asyncio.to_thread(worker.intents.add, run_id, intent)
        try:
            record = await runs.launch_run(launch, context)
        except RunConflictError:
            # After any other error the run may exist all the same, so its intent is left to expire.
            if is_new:
                await asyncio.to_thread(worker.intents.discard, run_id)
            raise
        worker.has_new_work.set()
        return {"run_id": run_id, "job_id": run_id, "state": record.state.value, **_links(run_id)}

    async def page(self, limit: int, cursor: str | None, context: OperatorContext) -> Answer:
        query = RunQuery(limit, cursor, kinds=frozenset(KINDS))
        page = await self.services.runs.list_runs(query, context)
        runs = await asyncio.to_thread(lambda: list(map(self._summary, page.records)))
        return {"runs": runs, "next_cursor": page.next_cursor}

    async def detail(self, run_id: str, context: OperatorContext) -> Answer:
        runs, record = self.services.runs, await self._record(run_id, context)
        stages, links = (
            await runs.list_stages(run_id, context),
            await runs.list_external_jobs(run_id, context),
        )
        artifacts = (
            await runs.list_artifacts(run_id, context)
            if context.allows_action("artifact.read")
            else ()
        )
        result = None
        if artifacts:
            with contextlib.suppress(OSError, Refusal):  # the artifact's own route says why
                stored = await asyncio.to_thread(self._worker.evidence.read, run_id, "result")
                result = json.loads(stored)
        return (
            await asyncio.to_thread(self._summary, record)
            | _links(run_id)
            | {
                "stages": [
                    {"stage_id": it.stage_id, "kind": it.kind, "state": it.state.value}
                    for it in stages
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
                    {
                        key: getattr(it, key)
                        for key in ("artifact_id", "type", "label", "media_type")
                    }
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
        )

    async def logs(self, run_id: str, lines: int, context: OperatorContext) -> Answer:
        context.require_action("artifact.read")
        await self._record(run_id, context)
        job = await self._worker.jobs.registry.get(run_id)
        content = await asyncio.to_thread(log_of, job, lines)
        return {"run_id": run_id, "lines": lines, "content": content}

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
        await self._record(run_id, context)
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

    def _summary(self, record: RunRecord) -> Answer:
        launch, job = record.launch, None
        with contextlib.suppress(Refusal):
            job = self._worker.jobs.registry.find(record.run_id)
        return {
            "run_id": launch.run_id,
            "kind": launch.kind,
            "mode": launch.kind.removeprefix("talon."),
            "issue": job and job.issue,
            "state": record.state.value,
            "sequence": record.sequence,
            "accepted_at": record.accepted_at.isoformat(),
            "initiated_by": launch.initiated_by,
            "target_id": launch.target.target_id,
            "boundary_id": launch.target.boundary_id,
        }


def _links(run_id: str) -> Answer:
    return {"status_url": f"{API}/runs/{run_id}", "workflows_url": f"/api/workflows/runs/{run_id}"}
