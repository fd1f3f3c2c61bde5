"""Follows jobs to their end: notices it, stores it, and starts the rescue of what they left.

It has no timer of its own. A job is looked at when the host polls it, a tool asks about it, or the
operator's worker comes round.
"""

import asyncio
import contextlib
import logging
import signal
from pathlib import Path

import psutil

from talon_reference.errors import Refusal
from talon_reference.jobs.ending import StopReason, ending_of, mark_stop_reason
from talon_reference.jobs.identity import group_members, liveness, signal_group, survivors
from talon_reference.jobs.launch import Launcher
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Registry
from talon_reference.jobs.rescue import push_leftover_work
from talon_reference.jobs.wedged import is_wedged
from talon_reference.tasks import BackgroundTasks
from talon_reference.text import timestamp

# Each signal, and how many seconds to wait after it. SIGTERM lets the engine clean up. SIGKILL
# also ends a process that ignores SIGTERM, or that is paused and so cannot handle it.
_ESCALATION = ((signal.SIGTERM, 2), (signal.SIGKILL, 5))
_FIRST_POLL_S = 0.02
logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, directory: Path) -> None:
        self.registry = Registry(directory)
        self.launcher = Launcher(self.registry)
        self.tasks = BackgroundTasks()
        self._stop_reasons: dict[str, StopReason] = {}
        """By job id, from the first signal that this process sends until the end is stored."""

    def refresh(self, job: Job) -> Job:
        """The job as it is now. If it has ended, that is stored first.

        An end that cannot be stored is not reported, because a restart would take it back.
        """
        self.launcher.reap()
        if job.live and liveness(job) == "ended":
            try:
                job = self._store_end(job)
            except OSError as error:
                logger.error("the end of job %s cannot be stored: %s", job.id, error)
        return job

    def supervise(self, job: Job) -> Job:
        """`refresh`, then start an eviction or a rescue if one is due.

        Both can be slow, so they run in the background and the caller gets its answer at once.
        """
        if job.live:
            job = self.refresh(job)
        if job.live:
            self.tasks.start_or_join(f"evict {job.id}", lambda: self._evict_if_wedged(job))
        elif job.rescue_due:
            self.rescue(job)
        return job

    def is_stopped_but_unrecorded(self, job: Job) -> bool:
        return job.live and job.id in self._stop_reasons and liveness(job) == "ended"

    async def stop(self, job: Job, reason: StopReason) -> Job:
        """Returns once the job's processes are gone.

        The job that it gives is still `live` if the end could not be stored.
        """
        stopping = self.tasks.start_or_join(f"stop {job.id}", lambda: self._stop(job, reason))
        # Shielded, so that a caller who gives up after SIGTERM does not call off the SIGKILL.
        await asyncio.shield(stopping)
        return self.refresh(job)

    def set_paused(self, job: Job, paused: bool) -> None:
        """Suspend or continue the job's process group."""
        is_paused = job.status == "paused"
        if not job.live or is_paused == paused:
            return
        # Signal first, store second. After a crash between the two the record is unchanged, so
        # the signal is sent again, which does no harm.
        if paused:
            signal_group(job, signal.SIGSTOP)
            self.registry.store(job.id, status="paused")
        else:
            signal_group(job, signal.SIGCONT)
            self.registry.store(job.id, status="running", resumed_at=timestamp())

    def rescue(self, job: Job) -> "asyncio.Task[None]":
        """Callers share one task, so that two polls do not push twice."""
        return self.tasks.start_or_join(
            f"rescue {job.id}", lambda: push_leftover_work(self.registry, job)
        )

    def _store_end(self, job: Job) -> Job:
        with self.registry.locked() as contents:
            # Another agent may have stored the end since `job` was read. The first one stands.
            job = contents.jobs.get(job.id, job)
            if job.id in contents.live:
                ending = ending_of(job, self._stop_reasons.get(job.id))
                job = self.registry.store(job.id, **ending)
        self._stop_reasons.pop(job.id, None)
        return job

    async def _stop(self, job: Job, reason: StopReason) -> None:
        # Listed before any signal: only while the identity is held is the group known to be ours.
        group = group_members(job)
        for number, timeout_s in _ESCALATION:
            if liveness(job) == "alive":
                # Before the signal, since another agent may see the job end at once.
                first_reason = self._stop_reasons.setdefault(job.id, reason)
                mark_stop_reason(job, first_reason)
            signal_group(job, number)
            if number == signal.SIGKILL and liveness(job) == "ended":
                # With the identity free, the group's id may be someone else's by now. So the
                # processes that were listed, and still live, are killed one by one.
                for survivor in survivors(job, group):
                    with contextlib.suppress(psutil.Error):
                        survivor.kill()
            await _wait_until_gone(job, group, timeout_s)
            if _is_gone(job, group):
                return
        raise Refusal(f"job {job.id} was killed, but a process of it lives on")

    async def _evict_if_wedged(self, job: Job) -> None:
        try:
            if not await is_wedged(job):
                return
            # That walked the worktree, which takes time. The job may have been paused meanwhile.
            if self.registry.find(job.id) != job:
                return
            logger.warning("job %s printed its final summary and never exited", job.id)
            stopped = await self.stop(job, "evicted")
            self.supervise(stopped)  # starts the rescue
        except Refusal as refusal:
            logger.error("job %s cannot be evicted: %s", job.id, refusal)


def _is_gone(job: Job, group: list[psutil.Process]) -> bool:
    # A child can close the identity file and keep running, so a free lock is not enough.
    return liveness(job) == "ended" and not survivors(job, group)


async def _wait_until_gone(job: Job, group: list[psutil.Process], timeout_s: float) -> None:
    """Polls, since an adopted job is not our child and cannot be waited for.

    Most jobs die at once, so the first sleep is short, and each one after it twice as long.
    """
    clock = asyncio.get_running_loop().time
    deadline = clock() + timeout_s
    poll_s = _FIRST_POLL_S
    while not _is_gone(job, group):
        left_s = deadline - clock()
        if left_s <= 0:
            return
        await asyncio.sleep(min(poll_s, left_s))
        poll_s *= 2
