"""Pushes the commits that an unsuccessful claim left in its checkout, until none can be lost."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from talon_reference.config.model import Settings
from talon_reference.errors import Refusal
from talon_reference.git.preserved import push_attempts
from talon_reference.git.run import GitError
from talon_reference.git.workspace import Workspace
from talon_reference.github.names import same_repo
from talon_reference.jobs import lane
from talon_reference.jobs.ending import ending_of
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.locator import Unobservable, locate, worktrees_of
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Registry
from talon_reference.tasks import BackgroundTasks
from talon_reference.text import one_line, redact, timestamp

# The wait doubles after each failure. It has no last try, since the work exists nowhere else.
_FIRST_RETRY_S, _LONGEST_RETRY_S = 2 * 60, 6 * 60 * 60
# A clone that stays away for this many tries, about a day, was removed and not just unmounted.
_TRIES_WITHOUT_A_CLONE = 10
# The host polls one job after another, so a poll waits for a push only briefly. The job's own
# wake waits a little longer, so that it can mostly say how the push went.
_POLL_WAITS_S, _WAKE_WAITS_S = 5, 30
logger = logging.getLogger(__name__)


class Rescues:
    def __init__(
        self, registry: Registry[Job], tasks: BackgroundTasks, settings: Callable[[], Settings]
    ) -> None:
        self._registry, self._tasks, self._settings = registry, tasks, settings
        self._latest: dict[str, dict[str, Any]] = {}
        """By job id, what this process last tried to store. The disk may have refused it."""
        self._first_tries: dict[str, tuple[asyncio.Task[None], float]] = {}
        """By job id, each one that is under way, and when it began."""

    def start_if_due(self, job: Job) -> None:
        """In the background. Callers share one task, so that two polls do not push twice."""
        if not job.rescue_due:
            return
        name, latest = f"rescue {job.id}", self.up_to_date(job)
        if latest.rescue_due and _has_waited_enough(latest):
            task = self._tasks.start_or_join(name, lambda: self._try(latest))
            if not latest.rescue_tries:
                self._first_tries.setdefault(job.id, (task, asyncio.get_running_loop().time()))
        elif latest is not job:
            self._tasks.start_or_join(name, lambda: self._store(job.id))

    def up_to_date(self, job: Job) -> Job:
        """With the outcome of any try that this process has made since `job` was stored."""
        latest = self._latest.get(job.id)
        if latest and latest["rescue_tries"] > job.rescue_tries:
            return Job.of(job.id, job.record | latest)
        return job

    async def holds_up_wake(self, job: Job) -> bool:
        """Whether the first try is still young and unfinished, after a brief wait for it."""
        if job.id not in self._first_tries:
            return False
        task, began = self._first_tries[job.id]
        clock = asyncio.get_running_loop().time
        # Unlike an await, this leaves the push running if the host cancels its poll.
        await asyncio.wait([task], timeout=max(0, began + _POLL_WAITS_S - clock()))
        return not task.done() and clock() < began + _WAKE_WAITS_S

    async def _try(self, job: Job) -> None:
        try:
            outcome, is_due = await self._push(job)
            self._latest[job.id] = {
                "preserved_work": outcome,
                "rescue_due": is_due,
                "rescue_tries": job.rescue_tries + 1,
                "rescue_tried_at": timestamp(),
            }
            await self._store(job.id)
        finally:
            self._first_tries.pop(job.id, None)

    async def _store(self, job_id: str) -> None:
        try:
            await self._registry.update(job_id, **self._latest[job_id])
        except (OSError, Refusal) as error:
            logger.error("the rescue of job %s cannot be stored: %s", job_id, error)

    def _passed_variables(self) -> tuple[str, ...]:
        try:
            return tuple(self._settings().policy.pass_variables)
        except Refusal:  # broken configuration is no reason to leave work unpushed
            return ()

    async def _push(self, job: Job) -> tuple[dict[str, Any], bool]:
        """The outcome, and whether another try is needed."""
        if not (job.repo and job.workspace and job.issue):
            return {"attempts": []}, False
        passed = await asyncio.to_thread(self._passed_variables)
        workspace, earlier = Workspace(job.repo, Path(job.workspace), passed), job.rescue.attempts
        try:
            running = await asyncio.to_thread(lambda: lane.occupants(self._registry.read()))
            for other in running:
                if other.issue == job.issue and same_repo(other.repo, job.repo):
                    problem = f"not pushed, since job {other.id} has taken over the issue"
                    return {"attempts": earlier, "error": problem}, False
            in_use = await asyncio.to_thread(worktrees_of, running)
            attempts = await push_attempts(workspace, job.issue, in_use=in_use)
        except (GitError, OSError, Refusal) as error:
            has_clone = await asyncio.to_thread(os.path.lexists, workspace.path)
            is_due = has_clone or job.rescue_tries < _TRIES_WITHOUT_A_CLONE
            return {"attempts": earlier, "error": str(error)}, is_due
        # What an earlier try pushed now looks as if it had never needed a push.
        pushed = {each.get("path"): each for each in earlier if each.get("pushed")}
        rows = [attempt.model_dump() for attempt in attempts]
        rows = [row if row["error"] else pushed.get(row["path"], row) for row in rows]
        return {"attempts": rows}, any(attempt.error for attempt in attempts)


def _has_waited_enough(job: Job) -> bool:
    if job.rescue_tried_at is None:
        return True
    doublings = min(max(job.rescue_tries - 1, 0), 16)
    waited_s = time.time() - job.rescue_tried_at.timestamp()
    # Negative if the date was set back, which must not put the next try off.
    return waited_s < 0 or waited_s >= min(_FIRST_RETRY_S << doublings, _LONGEST_RETRY_S)


def is_about_to_be_rescued(job: Job) -> bool:
    """Of a job that is live in the registry: whether it has ended, and without success."""
    try:
        return liveness(job) == "ended" and bool(ending_of(job, None)["rescue_due"])
    except OSError:
        return False


def unpushed_work(job: Job) -> str:
    """What a wake says of a rescue that has not worked. Empty if there is nothing to say."""
    if not job.rescue_due:
        return ""
    problems = [
        f"{each.get('branch')} in {each.get('path')}: {each['error']}"
        for each in job.rescue.attempts
        if each.get("error")
    ]
    if not problems:
        place = f"issue {job.issue}"
        with contextlib.suppress(Unobservable):
            locator = locate(job)
            place = f"{locator.branch or place} in {locator.worktree_path}"
        problems = [f"{place}: {job.rescue.error or 'the push has not finished'}"]
    said = one_line(redact("; ".join(problems)), 2000)
    return f"Its work may exist only on this machine, and the push will be tried again: {said}"
