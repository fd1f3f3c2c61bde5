"""Follows jobs to their end: notices it, stores it, and starts the rescue of what they left.

It has no timer of its own. A job is looked at when the host polls it, a tool asks about it, or the
operator's worker comes round. Whatever uses the disk runs in a thread.
"""

import asyncio
import logging
import signal
from collections.abc import Callable
from pathlib import Path

from talon_reference import fingerprints
from talon_reference.config.model import Settings
from talon_reference.errors import Refusal
from talon_reference.jobs.archive import Archive
from talon_reference.jobs.date_steps import DateSteps
from talon_reference.jobs.ending import StopReason, ending_of, mark_stop_reason
from talon_reference.jobs.identity import liveness, signal_group
from talon_reference.jobs.launch import Launcher
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Registry
from talon_reference.jobs.rescue import Rescues
from talon_reference.jobs.retention import Retention
from talon_reference.jobs.stop import stop_group
from talon_reference.jobs.wedged import EVICT_AFTER_S, is_wedged
from talon_reference.tasks import BackgroundTasks, shielded
from talon_reference.text import timestamp

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, directory: Path, settings: Callable[[], Settings]) -> None:
        fingerprints.load(directory)
        self.registry = Registry(directory, Job)
        self.archive = Archive(directory)
        self.launcher = Launcher(self.registry)
        self.tasks = BackgroundTasks()
        self.rescues = Rescues(self.registry, self.tasks, settings)
        self.retention = Retention(self.registry, self.archive, self.tasks, settings)
        self._date_steps = DateSteps()
        self._stop_reasons: dict[str, StopReason] = {}
        """By job id, from the first signal that this process sends until the end is stored."""

    async def find(self, job_id: str) -> Job | None:
        """In the registry, or else in the archive."""
        if job := await self.registry.get(job_id):
            return job
        return await asyncio.to_thread(self.archive.find, job_id)

    async def refresh(self, job: Job) -> Job:
        """The job as it is now. If it has ended, that is stored first.

        An end that cannot be stored is not reported, because a restart would take it back.
        """
        self.launcher.wrappers.reap()
        if job.live and await asyncio.to_thread(liveness, job) == "ended":
            try:
                job = await self.registry.write(self._store_end, job)
            except OSError as error:
                logger.error("the end of job %s cannot be stored: %s", job.id, error)
        return job

    async def supervise(self, job: Job) -> Job:
        """`refresh`, then start an eviction or a rescue if one is due.

        Both can be slow, so they run in the background and the caller does not wait for them.
        """
        if job.live:
            job = await self.refresh(job)
        if job.live:
            self.tasks.start_or_join(f"evict {job.id}", lambda: self._evict_if_wedged(job))
        else:
            self.rescues.start_if_due(job)
        return job

    def is_being_stopped(self, job: Job) -> bool:
        """Whether this process has signalled it, and has not stored its end."""
        return job.live and job.id in self._stop_reasons

    async def stop(self, job: Job, reason: StopReason) -> Job:
        """Returns once the job's processes are gone.

        The job that it gives is still `live` if the end could not be stored.
        """
        stopping = self.tasks.start_or_join(f"stop {job.id}", lambda: self._stop(job, reason))
        # Shielded, so that a caller who gives up after SIGTERM does not call off the SIGKILL.
        await shielded(stopping)
        return await self.refresh(job)

    async def set_paused(self, job: Job, paused: bool) -> None:
        """Suspend or continue the job's process group."""
        is_paused = job.status == "paused"
        if not job.live or is_paused == paused:
            return
        # Signal first, store second. After a crash between the two the record is unchanged, so
        # the signal is sent again, which does no harm.
        await asyncio.to_thread(signal_group, job, signal.SIGSTOP if paused else signal.SIGCONT)
        await self.registry.write(self._store_pause, job.id, paused)

    def _store_pause(self, job_id: str, paused: bool) -> None:
        if job_id not in self.registry.read().live:
            return  # its end was stored meanwhile, and stands
        if paused:
            self.registry.store(job_id, status="paused")
        else:
            self.registry.store(job_id, status="running", resumed_at=timestamp())

    def _store_end(self, job: Job) -> Job:
        # Another agent may have stored the end since `job` was read. The first one stands.
        contents = self.registry.read()
        job = contents.jobs.get(job.id, job)
        if job.id in contents.live:
            ending = ending_of(job, self._stop_reasons.get(job.id))
            job = self.registry.store(job.id, **ending)
        self._stop_reasons.pop(job.id, None)
        return job

    async def _stop(self, job: Job, reason: StopReason) -> None:
        def note_the_reason() -> None:
            # Before the signal, since another agent may see the job end at once.
            first_reason = self._stop_reasons.setdefault(job.id, reason)
            mark_stop_reason(job, first_reason)

        await stop_group(job, note_the_reason)

    async def _evict_if_wedged(self, job: Job) -> None:
        # A step of the date makes every file look old, though the engine has had no time to exit.
        if self._date_steps.seconds_since_last() < EVICT_AFTER_S:
            return
        try:
            if not await is_wedged(job):
                return
            # That walked the worktree, which takes time. The job may have been paused meanwhile.
            if await self.registry.get(job.id) != job:
                return
            logger.warning("job %s printed its final summary and never exited", job.id)
            stopped = await self.stop(job, "evicted")
            self.rescues.start_if_due(stopped)
        except Refusal as refusal:
            logger.error("job %s cannot be evicted: %s", job.id, refusal)
