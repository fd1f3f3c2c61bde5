"""The `talon` wait provider, through which the host polls jobs and is woken by them."""

import asyncio
import contextlib
import logging
from typing import Any, ClassVar

from kestrel_sdk.signals import Signal, SignalMode, Trust
from kestrel_sdk.tools.waitable import Outcome, WaitStatus

from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.final_status import Backlog, final_statuses
from talon_reference.git.workspace import NotProvisioned, Workspace
from talon_reference.github.names import repo_name
from talon_reference.jobs.archive import DamagedArchive
from talon_reference.jobs.history import finished_runs
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Contents, DamagedRegistry
from talon_reference.jobs.rescue import is_about_to_be_rescued
from talon_reference.signal_names import COMPLETE_SOURCE, SETTLED_SOURCE
from talon_reference.tasks import shielded
from talon_reference.text import redact

logger = logging.getLogger(__name__)


class WaitProvider:
    kind: ClassVar[str] = "talon"
    signal: ClassVar[str | None] = COMPLETE_SOURCE

    def __init__(self, coordinator: Coordinator) -> None:
        self._talon = coordinator
        self._final_answers: dict[str, WaitStatus] = {}
        """A host polls every finished job for ever, so each answer is worked out once."""
        self._backlog = Backlog({}, ())

    async def active_handles(self) -> list[str]:
        jobs = self._talon.jobs
        contents = await jobs.registry.current()
        if len(self._final_answers) > len(contents.jobs):  # some were archived
            answers = self._final_answers.items()
            self._final_answers = {key: it for key, it in answers if key in contents.jobs}
        jobs.retention.tend(self._final_answers)
        has_news = len(self._final_answers) + len(contents.live) < len(contents.jobs)
        self._backlog = Backlog(contents.jobs if has_news else {}, self._final_answers)
        # Finished jobs too: the host wakes the agent only when a poll shows it the end.
        handles = list(contents.jobs)
        if contents.live and (slow := await asyncio.to_thread(_about_to_be_rescued, contents)):
            # The host polls in this order, and the poll of such a job waits a moment for its push.
            handles.sort(key=slow.__contains__)
        return handles

    async def origin_session_id(self, handle: str) -> str | None:
        job = await self._talon.jobs.find(handle)
        if job is None or not job.origin_session_id:
            return None
        return job.origin_session_id

    async def finished_runs(self) -> dict[str, Any]:
        jobs = self._talon.jobs
        return await asyncio.to_thread(finished_runs, jobs.registry, jobs.archive)

    async def workspace_readiness(self, repo: str) -> dict[str, Any]:
        answer = {"repo": repo, "provisioned": False}
        try:
            settings = await asyncio.to_thread(self._talon.settings)
            workspace = await Workspace.ready(repo_name(repo), settings)
        except NotProvisioned as missing:
            remedy = {key: missing.data[key] for key in ("workspace", "next_step")}
            return answer | remedy | {"reason": "no_talon_workspace", "detail": str(missing)}
        except (Refusal, OSError) as refusal:
            return answer | {"reason": "talon_workspace_unusable", "detail": redact(str(refusal))}
        return {"repo": workspace.repo, "provisioned": True, "workspace": str(workspace.path)}

    async def poll(self, handle: str) -> WaitStatus:
        """`handle` is a job's id. Any outcome but PENDING makes the host wake the agent."""
        if handle in self._final_answers:
            return self._final_answers[handle]
        if status := await self._backlog.answer(handle):
            return self._final_answers.setdefault(handle, status)
        jobs = self._talon.jobs
        try:
            job = await jobs.find(handle)
            if job is not None:
                job = await jobs.supervise(job)
        except (DamagedRegistry, DamagedArchive) as damage:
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
        jobs = self._talon.jobs
        if await jobs.rescues.holds_up_wake(job):
            ended = {"job_id": job.id, "status": job.status}
            return WaitStatus(Outcome.PENDING, f"The work of job {job.id} is being pushed", ended)
        (status,) = await asyncio.to_thread(final_statuses, [jobs.rescues.up_to_date(job)])
        if job.settled_event_armed_at and not job.settled_event:
            name = f"settle {job.id}"
            telling = jobs.tasks.start_or_join(name, lambda: self._tell_waiting_run(job))
            # Other polls share the task, and one that the host cancels must not break it off.
            with contextlib.suppress(Refusal):  # the next agent tells it
                await shielded(telling)
        elif not (job.rescue_due or job.run_is_untold):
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
            await self._talon.jobs.registry.update(job.id, settled_event=settled)
        except Exception as error:
            logger.error(
                "run %s was not told that job %s ended: %s", job.workflow_run_id, job.id, error
            )


def _about_to_be_rescued(contents: Contents[Job]) -> set[str]:
    return {job.id for job in contents.live.values() if is_about_to_be_rescued(job)}
