"""Follows jobs to their end: notices it, stores it, and rescues what they left."""

import asyncio
import logging
import signal
from pathlib import Path
from typing import Any

from talon_reference.errors import Refusal
from talon_reference.git.preserved import push_attempts
from talon_reference.git.run import GitError
from talon_reference.github.names import same_repo
from talon_reference.jobs import lane
from talon_reference.jobs.ending import StopReason, announce_stop, ending_of
from talon_reference.jobs.identity import liveness, signal_group
from talon_reference.jobs.launch import Launcher
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Registry
from talon_reference.tasks import Errands

_ESCALATION = ((signal.SIGTERM, 2), (signal.SIGKILL, 5))
_LOOK_S = 0.05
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
        if job.rescue_due:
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
            self.registry.store(job.id, status="paused" if paused else "running")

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
        clock = asyncio.get_running_loop().time
        for number, patience_s in _ESCALATION:
            if liveness(job) == "alive":
                announce_stop(job, self._stopping.setdefault(job.id, reason))
            signal_group(job, number)
            deadline = clock() + patience_s
            while liveness(job) != "ended" and clock() < deadline:
                await asyncio.sleep(_LOOK_S)
            if liveness(job) == "ended":
                return
        raise Refusal(f"job {job.id} was killed, but a process outside its group lives on")

    async def _rescue(self, job: Job) -> None:
        outcome: dict[str, Any] = {"attempts": []}
        try:
            rivals = [
                other.id
                for other in lane.occupants(self.registry.read())
                if other.issue == job.issue and same_repo(other.repo, job.repo)
            ]
            if rivals:
                outcome["error"] = f"not pushed, since job {rivals[0]} has taken over the issue"
            elif job.workspace and job.issue:
                try:
                    attempts = await push_attempts(Path(job.workspace), job.issue)
                    outcome["attempts"] = [attempt.model_dump() for attempt in attempts]
                except GitError as error:
                    outcome["error"] = str(error)
            self.registry.store(job.id, preserved_work=outcome, rescue_due=False)
        except (OSError, Refusal) as error:
            logger.error("the rescue of job %s cannot be stored: %s", job.id, error)
