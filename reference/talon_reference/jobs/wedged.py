"""Tells an engine that has finished and never exits from one that is merely slow."""

import asyncio
import contextlib
import os
import time
from pathlib import Path

from talon_reference.git.changes import newest_mtime
from talon_reference.jobs.ending import recorded_exit
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.locator import Unobservable, locate
from talon_reference.jobs.record import Job

PATIENCE_S = 60 * 60


def has_said_its_last(job: Job) -> bool:
    return job.live and not recorded_exit(job) and job.summary_in_log().disposition != "unknown"


async def is_wedged(job: Job) -> bool:
    """In any doubt it is not."""
    if job.status == "paused" or liveness(job) != "alive":
        return False
    quiet_from = time.time() - PATIENCE_S
    try:
        signs = [
            os.stat(str(job.log_path)).st_mtime,
            (job.resumed_at or job.started_at).timestamp(),
        ]
        if max(signs) > quiet_from or not has_said_its_last(job):
            return False
        with contextlib.suppress(Unobservable, FileNotFoundError):  # it has no worktree (any more)
            return (
                await asyncio.to_thread(newest_mtime, Path(locate(job).worktree_path)) <= quiet_from
            )
    except OSError:
        return False
    return True
