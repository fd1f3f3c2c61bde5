"""Pushes the commits that an unsuccessful claim left in its checkout, so that none is lost."""

import logging
from pathlib import Path
from typing import Any

from talon_reference.errors import Refusal
from talon_reference.git.preserved import push_attempts
from talon_reference.git.run import GitError
from talon_reference.git.workspace import Workspace
from talon_reference.github.names import same_repo
from talon_reference.jobs import lane
from talon_reference.jobs.locator import worktrees_of
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Registry

logger = logging.getLogger(__name__)


async def push_leftover_work(registry: Registry, job: Job) -> None:
    """Stores the outcome, even that of a failed push. Until it is stored, the rescue stays due."""
    try:
        outcome = await _push(job, running=lane.occupants(registry.read()))
        registry.store(job.id, preserved_work=outcome, rescue_due=False)
    except (OSError, Refusal) as error:
        logger.error("the rescue of job %s cannot be stored: %s", job.id, error)


async def _push(job: Job, running: list[Job]) -> dict[str, Any]:
    for other in running:
        if other.issue == job.issue and same_repo(other.repo, job.repo):
            problem = f"not pushed, since job {other.id} has taken over the issue"
            return {"attempts": [], "error": problem}
    if not (job.repo and job.workspace and job.issue):
        return {"attempts": []}
    workspace = Workspace(job.repo, Path(job.workspace))
    try:
        attempts = await push_attempts(workspace, job.issue, in_use=worktrees_of(running))
    except GitError as error:
        return {"attempts": [], "error": str(error)}
    return {"attempts": [attempt.model_dump() for attempt in attempts]}
