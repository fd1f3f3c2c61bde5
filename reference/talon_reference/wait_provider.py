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

# By `Job.outcome`. Any other is FAILED.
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
        self._final_answers: dict[str, WaitStatus] = {}
        """A host polls every finished job for ever, so each answer is worked out once."""

    async def active_handles(self) -> list[str]:
        # Finished jobs too: the host wakes the agent only when a poll shows it the end.
        return list(self._talon.jobs.registry.read().jobs)

    async def origin_session_id(self, handle: str) -> str | None:
        job = self._talon.jobs.registry.find(handle)
        if job is None or not job.origin_session_id:
            return None
        return job.origin_session_id

    async def finished_runs(self) -> dict[str, Any]:
        return finished_runs(self._talon.jobs.registry)

    async def workspace_readiness(self, repo: str) -> dict[str, Any]:
        answer = {"repo": repo, "provisioned": False}
        try:
            workspace = await Workspace.ready(repo_name(repo), self._talon.settings())
        except NotProvisioned as missing:
            remedy = {key: missing.data[key] for key in ("workspace", "next_step")}
            return answer | remedy | {"reason": "no_talon_workspace", "detail": str(missing)}
        except (Refusal, OSError) as refusal:
            return answer | {"reason": "talon_workspace_unusable", "detail": str(refusal)}
        return {"repo": workspace.repo, "provisioned": True, "workspace": str(workspace.path)}

    async def poll(self, handle: str) -> WaitStatus:
        """`handle` is a job's id. Any outcome but PENDING makes the host wake the agent."""
        if handle in self._final_answers:
            return self._final_answers[handle]
        jobs = self._talon.jobs
        try:
            job = jobs.registry.find(handle)
            if job is not None:
                job = jobs.supervise(job)
        except DamagedRegistry as damage:
            # The job may well be running, and a wake could not be taken back.
            return WaitStatus(Outcome.PENDING, str(damage), {"job_id": handle})
        if job is None:
            unknown = {"job_id": handle, "status": "finished_unknown"}
            return WaitStatus(Outcome.FAILED, f"There is no Talon job {handle}", unknown)
        if job.live:
            running = {"job_id": job.id, "status": job.status}
            return WaitStatus(Outcome.PENDING, f"Talon job {job.id} is {job.status}", running)
        return await self._poll_finished(job)

    async def _poll_finished(self, job: Job) -> WaitStatus:
        # Both waits below are shielded. Other polls share those tasks, and a poll that the host
        # cancels must not break off a push or a delivery.
        jobs = self._talon.jobs
        if job.rescue_due:
            # So that the agent wakes to find the work pushed.
            await asyncio.shield(jobs.rescue(job))
        status = _final_status(job)
        if job.settled_event_armed_at and not job.settled_event:
            name = f"settle {job.id}"
            telling = jobs.tasks.start_or_join(name, lambda: self._tell_waiting_run(job))
            await asyncio.shield(telling)
        elif _needs_no_more_work(job):
            self._final_answers[job.id] = status
        return status

    async def _tell_waiting_run(self, job: Job) -> None:
        """Whatever goes wrong, the next poll tries again."""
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
            if not event.target_agent:
                raise Refusal("the agent has no DID to address it to")
            # The same id on every try, so that the host can drop a duplicate.
            event_id = f"{SETTLED_SOURCE}:{job.id}"
            handle = await host.get("dispatcher").enqueue_signal(event, source_event_id=event_id)
            receipt = await handle.wait_for_durable_admission()
            admission = str(getattr(receipt.disposition, "value", receipt.disposition))
            if not receipt.acknowledged:
                raise Refusal(f"the host answered {admission}")
            # Stored only once the host has the event on disk, so that a crash cannot lose it.
            settled = {"admission": admission, "signal_id": receipt.signal_id}
            self._talon.jobs.registry.store(job.id, settled_event=settled)
        except Exception as error:
            logger.error(
                "run %s was not told that job %s ended: %s", job.workflow_run_id, job.id, error
            )


def _needs_no_more_work(job: Job) -> bool:
    """Whether later polls of this finished job may be answered from memory."""
    if job.rescue_due:
        return False
    # A job can end before its run begins to wait for it. That run must still be told.
    run_is_untold = job.workflow_run_id and not job.settled_event
    return not run_is_untold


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
    facts = (job.outcome, job.end_reason, job.summary.question)
    detail = ": ".join(fact for fact in facts if fact)
    summary = redact(f"Talon job {job.id} ({job.label}) ended {detail}")
    return WaitStatus(_OUTCOMES.get(job.outcome, Outcome.FAILED), summary, data)
