"""Looks at what a job left, and pushes the commits of one that did not succeed."""

import asyncio
import functools
import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from talon_reference.config.model import Settings
from talon_reference.errors import Refusal
from talon_reference.git.attempts import issue_of, places_of
from talon_reference.git.only_copy import RemoteHoldings
from talon_reference.git.preserved import inspect_after_success, push_attempts
from talon_reference.git.run import GitError
from talon_reference.git.workspace import Workspace
from talon_reference.github.names import same_repo
from talon_reference.jobs import lane
from talon_reference.jobs.earlier_work import sought_for, strays_of
from talon_reference.jobs.ending import ending_of
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.locator import checkout_of, worktrees_of
from talon_reference.jobs.record import Job, Rescue
from talon_reference.jobs.registry import Registry
from talon_reference.jobs.site import Site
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

    def passed_variables(self) -> tuple[str, ...]:
        try:
            return tuple(self._settings().policy.pass_variables)
        except Refusal:  # broken configuration is no reason to leave work unpushed
            return ()

    async def _push(self, job: Job) -> tuple[dict[str, Any], bool]:
        """The outcome, and whether another try is needed."""
        if not (site := job.site):
            return {"attempts": []}, False
        workspace = Workspace(site.repo, site.clone, await asyncio.to_thread(self.passed_variables))
        earlier = job.rescue.attempts
        try:
            running = await asyncio.to_thread(lambda: lane.occupants(self._registry.read()))
            if successor := await asyncio.to_thread(_successor, job, site, running):
                problem = f"not pushed, since job {successor} has taken over the issue"
                return Rescue(attempts=earlier, error=problem).model_dump(), False
            sought = await asyncio.to_thread(sought_for, site, [job])
            sought = replace(sought, strays=await asyncio.to_thread(strays_of, job, site, running))
            if job.succeeded:
                places = (await places_of(workspace, sought)).places
                attempts = await inspect_after_success(workspace, places)
                return {"attempts": [each.model_dump() for each in attempts]}, False
            attempts = await push_attempts(
                workspace,
                sought,
                may_push=functools.partial(_may_push, job),
                hooks_at_launch=job.hooks_at_launch,
                in_use=await asyncio.to_thread(worktrees_of, running),
            )
        except (GitError, OSError, Refusal) as error:
            has_clone = await asyncio.to_thread(os.path.lexists, workspace.path)
            is_due = has_clone or job.rescue_tries < _TRIES_WITHOUT_A_CLONE
            return Rescue(attempts=earlier, error=redact(str(error))).model_dump(), is_due
        # What an earlier try pushed now looks as if it had never needed a push.
        pushed = {(each.path, each.branch): each for each in earlier if each.pushed}
        rows = [it if it.error else pushed.get((it.path, it.branch), it) for it in attempts]
        is_due = any(attempt.error and not attempt.held for attempt in attempts)
        return {"attempts": redact([row.model_dump() for row in rows])}, is_due


def _successor(job: Job, site: Site, running: list[Job]) -> str | None:
    # The published feature leaves no marker, but its jobs are in the registry.
    same = (it.id for it in running if it.issue == job.issue and same_repo(it.repo, job.repo))
    return site.occupant() or (next(same, None) if job.issue else None)


def _may_push(job: Job, branch: str, remote: RemoteHoldings) -> bool:
    """Only the branch that the engine would have pushed itself. A batch names none."""
    if job.issue or not job.pr:
        return job.issue is not None and issue_of(branch) == job.issue
    its_head = remote.refs.get(f"refs/pull/{job.pr}/head")
    if (tip := remote.refs.get(f"refs/heads/{branch}")) is None:
        return issue_of(branch) is not None
    return tip == its_head and branch != remote.default_branch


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
        ended = liveness(job) == "ended" and Job.of(job.id, job.record | ending_of(job, None))
    except OSError:
        return False
    return bool(ended and not ended.succeeded)


def unpushed_work(job: Job) -> str:
    """What a wake says of work that may exist nowhere else. Empty if there is none."""
    if not job.has_left_work:
        return ""
    left = [str(each) for each in job.rescue.attempts if each.may_be_the_only_copy]
    if not left:
        checkout = checkout_of(job)
        place = f"{checkout.path}, on branch {checkout.branch}" if checkout else job.workspace
        left = [f"{place}: {job.rescue.error or 'the push has not finished'}"]
    retried = ", and will be looked at again" if job.rescue_due else ""
    return f"Its work may exist only on this machine{retried}: {one_line('; '.join(left), 2000)}"
