"""Follows jobs to their end: notices it, stores it, and rescues what they left."""

import asyncio
import contextlib
import logging
import signal
from pathlib import Path
from typing import Any

import psutil

from talon_reference.errors import Refusal
from talon_reference.git.preserved import push_attempts
from talon_reference.git.run import GitError
from talon_reference.git.workspace import Workspace
from talon_reference.github.names import same_repo
from talon_reference.jobs import lane
from talon_reference.jobs.ending import StopReason, announce_stop, ending_of
from talon_reference.jobs.identity import liveness, members, signal_group, survivors
from talon_reference.jobs.launch import Launcher
from talon_reference.jobs.locator import worktrees_of
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Registry
from talon_reference.jobs.wedged import is_wedged
from talon_reference.tasks import Errands
from talon_reference.text import timestamp

_ESCALATION = ((signal.SIGTERM, 2), (signal.SIGKILL, 5))
_FIRST_LOOK_S = 0.02
logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, directory: Path) -> None:
        self.registry = Registry(directory)
        self.launcher = Launcher(self.registry)
        self.errands = Errands()
        self._stopping: dict[str, StopReason] = {}

    def refresh(self, job: Job) -> Job:
        """The job as it is now. An end that cannot be stored is not reported yet."""
        self.launcher.reap()
        if job.live and liveness(job) == "ended":
            try:
                job = self._store_end(job)
            except OSError as error:
                logger.error("the end of job %s cannot be stored: %s", job.id, error)
        return job

    def tend(self, job: Job) -> Job:
        """`refresh`, and begin what is due without waiting for it."""
        job = self.refresh(job) if job.live else job
        if job.live:
            self.errands.once(f"evict {job.id}", lambda: self._evict_if_wedged(job))
        elif job.rescue_due:
            self.rescue(job)
        return job

    def is_stopped_but_unrecorded(self, job: Job) -> bool:
        return job.live and job.id in self._stopping and liveness(job) == "ended"

    async def stop(self, job: Job, reason: StopReason) -> Job:
        """Returns once no holder lives. The job is still `live` if that could not be stored."""
        await asyncio.shield(self.errands.once(f"stop {job.id}", lambda: self._stop(job, reason)))
        return self.refresh(job)

    def set_paused(self, job: Job, paused: bool) -> None:
        """Freeze or thaw the group. Stored last, so that a crash leaves it to be done again."""
        if job.live and (job.status == "paused") != paused:
            signal_group(job, signal.SIGSTOP if paused else signal.SIGCONT)
            resumed = {"status": "running", "resumed_at": timestamp()}
            self.registry.store(job.id, **({"status": "paused"} if paused else resumed))

    def rescue(self, job: Job) -> "asyncio.Task[None]":
        return self.errands.once(f"rescue {job.id}", lambda: self._rescue(job))

    def _store_end(self, job: Job) -> Job:
        with self.registry.locked() as contents:
            job = contents.jobs.get(job.id, job)
            if job.id in contents.live:
                job = self.registry.store(job.id, **ending_of(job, self._stopping.get(job.id)))
        self._stopping.pop(job.id, None)
        return job

    async def _stop(self, job: Job, reason: StopReason) -> None:
        clock, group = asyncio.get_running_loop().time, members(job)

        def is_gone() -> bool:
            return liveness(job) == "ended" and not survivors(job, group)

        for number, patience_s in _ESCALATION:
            if liveness(job) == "alive":
                announce_stop(job, self._stopping.setdefault(job.id, reason))
            signal_group(job, number)
            if number == signal.SIGKILL:
                # Without the identity the group's number proves nothing, so each goes by itself.
                for survivor in survivors(job, group) if liveness(job) == "ended" else []:
                    with contextlib.suppress(psutil.Error):
                        survivor.kill()
            deadline, look_s = clock() + patience_s, _FIRST_LOOK_S
            while not is_gone() and (left_s := deadline - clock()) > 0:
                await asyncio.sleep(min(look_s, left_s))
                look_s *= 2
            if is_gone():
                return
        raise Refusal(f"job {job.id} was killed, but a process of it lives on")

    async def _evict_if_wedged(self, job: Job) -> None:
        try:
            # Asked twice, as an operator may have paused it while its worktree was walked.
            if await is_wedged(job) and self.registry.find(job.id) == job:
                logger.warning("job %s printed its final summary and never exited", job.id)
                self.tend(await self.stop(job, "evicted"))
        except Refusal as refusal:
            logger.error("job %s cannot be evicted: %s", job.id, refusal)

    async def _rescue(self, job: Job) -> None:
        outcome: dict[str, Any] = {"attempts": []}
        try:
            running = lane.occupants(self.registry.read())
            rivals = [
                it.id for it in running if it.issue == job.issue and same_repo(it.repo, job.repo)
            ]
            if rivals:
                outcome["error"] = f"not pushed, since job {rivals[0]} has taken over the issue"
            elif job.repo and job.workspace and job.issue:
                try:
                    attempts = await push_attempts(
                        Workspace(job.repo, Path(job.workspace)), job.issue, worktrees_of(running)
                    )
                    outcome["attempts"] = [attempt.model_dump() for attempt in attempts]
                except GitError as error:
                    outcome["error"] = str(error)
            self.registry.store(job.id, preserved_work=outcome, rescue_due=False)
        except (OSError, Refusal) as error:
            logger.error("the rescue of job %s cannot be stored: %s", job.id, error)
