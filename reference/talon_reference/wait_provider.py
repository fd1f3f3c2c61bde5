"""The `talon` wait provider, through which the host polls jobs and is woken by them."""

import asyncio
import contextlib
import logging
from typing import Any, ClassVar

from kestrel_sdk.signals import Signal, SignalMode, Trust
from kestrel_sdk.tools.waitable import Outcome, WaitStatus

from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.git.workspace import NotProvisioned, Workspace
from talon_reference.github.names import repo_name
from talon_reference.jobs.history import finished_runs
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import DamagedRegistry
from talon_reference.signal_names import COMPLETE_SOURCE, SETTLED_SOURCE
from talon_reference.text import redact

_OUTCOMES = {
    "completed": Outcome.DONE,
    "unknown": Outcome.DONE,
    "blocked": Outcome.PARTIAL,
    "clarifying": Outcome.PARTIAL,
}
_TAIL_LINES, _TAIL_CHARACTERS = 20, 4000
logger = logging.getLogger(__name__)


class WaitProvider:
    kind: ClassVar[str] = "talon"
    signal: ClassVar[str | None] = COMPLETE_SOURCE

    def __init__(self, coordinator: Coordinator) -> None:
        self._talon = coordinator
        self._final: dict[str, WaitStatus] = {}
        """A host polls every finished job for ever, so each answer is worked out once."""

    async def active_handles(self) -> list[str]:
        return list(self._talon.jobs.registry.read().jobs)

    async def origin_session_id(self, handle: str) -> str | None:
        job = self._talon.jobs.registry.find(handle)
        return job.origin_session_id or None if job else None

    async def finished_runs(self) -> dict[str, Any]:
        return finished_runs(self._talon.jobs.registry)

    async def workspace_readiness(self, repo: str) -> dict[str, Any]:
        answer = {"repo": repo, "provisioned": False}
        try:
            workspace = Workspace.ready(repo_name(repo), self._talon.settings().runtime)
        except NotProvisioned as missing:
            way_out = {key: missing.data[key] for key in ("workspace", "next_step")}
            return answer | way_out | {"reason": "no_talon_workspace", "detail": str(missing)}
        except (Refusal, OSError) as refusal:
            return answer | {"reason": "talon_workspace_unusable", "detail": str(refusal)}
        return {"repo": workspace.repo, "provisioned": True, "workspace": str(workspace.path)}

    async def poll(self, handle: str) -> WaitStatus:
        if handle in self._final:
            return self._final[handle]
        jobs = self._talon.jobs
        try:
            job = jobs.registry.find(handle)
            job = job and jobs.tend(job)
        except DamagedRegistry as damage:
            # The job may well be running, and a wake could not be taken back.
            return WaitStatus(Outcome.PENDING, str(damage), {"job_id": handle})
        if job is None:
            unknown = {"job_id": handle, "status": "finished_unknown"}
            return WaitStatus(Outcome.FAILED, f"There is no Talon job {handle}", unknown)
        if job.live:
            running = {"job_id": job.id, "status": job.status}
            return WaitStatus(Outcome.PENDING, f"Talon job {job.id} is {job.status}", running)
        if job.rescue_due:
            await asyncio.shield(jobs.rescue(job))
        status = _final_status(job)
        if job.settled_event_armed_at and not job.settled_event:
            await asyncio.shield(jobs.errands.once(f"settle {job.id}", lambda: self._publish(job)))
        elif not job.rescue_due:
            # A job of a run may yet be armed.
            self._final |= {} if job.workflow_run_id and not job.settled_event else {job.id: status}
        return status

    async def _publish(self, job: Job) -> None:
        """Tell the waiting run. Whatever goes wrong, the next poll tries again."""
        host = self._talon.host
        event = Signal(
            SETTLED_SOURCE,
            "job_settled",
            SignalMode.ARTIFACT,
            {"job_id": job.id, "status": job.status, "disposition": job.summary.disposition},
            host.did or "",
            session_id=job.workflow_run_id,
            origin_trust=Trust.UNTRUSTED,
        )
        try:
            event_id = f"{SETTLED_SOURCE}:{job.id}"
            handle = await host.get("dispatcher").enqueue_signal(event, source_event_id=event_id)
            receipt = await handle.wait_for_durable_admission()
            admission = str(getattr(receipt.disposition, "value", receipt.disposition))
            if not receipt.acknowledged:
                raise Refusal(f"the host answered {admission}")
            settled = {"admission": admission, "signal_id": receipt.signal_id}
            self._talon.jobs.registry.store(job.id, settled_event=settled)
        except Exception as error:
            logger.error(
                "run %s was not told that job %s ended: %s", job.workflow_run_id, job.id, error
            )


def _final_status(job: Job) -> WaitStatus:
    tail = ""
    with contextlib.suppress(OSError):
        tail = job.log_tail(_TAIL_LINES)[-_TAIL_CHARACTERS:]
    shown = (
        "status",
        "returncode",
        "log_path",
        "repo",
        "issue",
        "label",
        "started_at",
        "completed_at",
    )
    data = {
        "job_id": job.id,
        **{key: job.record.get(key) for key in shown},
        "disposition": job.summary.disposition,
        "question": job.summary.question,
        "log_tail": tail,
        "test_evidence": "",
        "ci_status": "",
    }
    detail = ": ".join(filter(None, (job.outcome, job.end_reason, job.summary.question)))
    summary = redact(f"Talon job {job.id} ({job.label}) ended {detail}")
    return WaitStatus(_OUTCOMES.get(job.outcome, Outcome.FAILED), summary, data)
