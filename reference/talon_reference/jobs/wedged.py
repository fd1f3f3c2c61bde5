"""Tells an engine that has finished and never exits from one that is merely slow."""

import asyncio
import os
import time
from pathlib import Path

from talon_reference.git.changes import newest_mtime
from talon_reference.jobs.ending import recorded_exit
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.locator import Unobservable, locate
from talon_reference.jobs.record import Job

# Generous, because a job that is evicted by mistake loses the step that it was in.
EVICT_AFTER_S = 60 * 60


def printed_summary_without_exiting(job: Job) -> bool:
    if not job.live or recorded_exit(job):
        return False
    # While the engine lives, what follows a summary may be more work.
    return job.summary_in_log(as_last_output=True).disposition != "unknown"


async def is_wedged(job: Job) -> bool:
    """Whether it printed its summary, and has shown no sign of work for `EVICT_AFTER_S`.

    Silence alone proves nothing, as a working engine can be quiet for hours. In any doubt the
    answer is no.
    """
    cutoff = time.time() - EVICT_AFTER_S
    # A paused job could not work, so the hour starts again when it is resumed.
    if job.status == "paused" or (job.resumed_at or job.started_at).timestamp() > cutoff:
        return False
    try:
        if not await asyncio.to_thread(_is_silent_after_summary, job, cutoff):
            return False
        # Last, since it is the slowest check.
        return not await _worktree_changed_after(job, cutoff)
    except OSError:
        return False


def _is_silent_after_summary(job: Job, cutoff: float) -> bool:
    if liveness(job) != "alive" or os.stat(str(job.log_path)).st_mtime > cutoff:
        return False
    return printed_summary_without_exiting(job)


async def _worktree_changed_after(job: Job, cutoff: float) -> bool:
    try:
        worktree = Path((await asyncio.to_thread(locate, job)).worktree_path)
        return await asyncio.to_thread(newest_mtime, worktree) > cutoff
    except (Unobservable, FileNotFoundError):  # it has no worktree, or has removed it
        return False
