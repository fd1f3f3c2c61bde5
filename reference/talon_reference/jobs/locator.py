"""The run locator: the engine's own word on where it works. No layout is guessed."""

import contextlib
import os
import re
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from talon_reference import files
from talon_reference.errors import first_problem
from talon_reference.github.names import same_repo
from talon_reference.jobs.record import Checkout, Job

_LINE = re.compile(
    r"^(?:Run locator: (/.*run-locator\.json)|[ \t]*WARNING: could not write the run locator.*)\n",
    re.MULTILINE,
)
_LOG_BYTES, _FILE_BYTES = 256 << 10, 64 << 10


class Unobservable(Exception):
    """Says why a signal is unknown."""


class Locator(BaseModel, strict=True):
    version: Literal[1] = Field(alias="schema")
    worktree_path: str = Field(pattern=r"^/[^\x00]*$")
    branch: str | None = None
    base_sha: str | None = Field(None, pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")
    base_unknown_reason: str | None = None
    pid: int | None = Field(None, gt=0, lt=1 << 31)
    pgid: int | None = None
    repo: str | None = None
    issue_number: int | None = None
    pr_number: int | None = None


def locate(job: Job) -> Locator:
    if job.prd or "--worktree" not in job.command_argv:
        raise Unobservable("this job has no single worktree")
    try:
        line = _LINE.search(files.head_text(job.log_path or "", _LOG_BYTES))
        if not (line and line[1]):
            why = "could not write" if line else "has not printed the path of"
            raise Unobservable(f"the engine {why} run-locator.json, which names its worktree")
        locator = Locator.model_validate_json(files.head_text(line[1], _FILE_BYTES))
    except ValidationError as invalid:
        raise Unobservable(f"the run locator is bad: {first_problem(invalid)}") from None
    except (OSError, ValueError) as error:
        files.raise_shortage(error)
        raise Unobservable(f"the run locator cannot be read: {error}") from None
    same_subject = locator.pr_number == job.pr if job.pr else locator.issue_number == job.issue
    if not (same_subject and locator.pgid == job.pgid and same_repo(locator.repo, job.repo)):
        raise Unobservable("the run locator belongs to another run")
    return locator


def checkout_of(job: Job) -> Checkout | None:
    if job.checkout:
        return job.checkout
    with contextlib.suppress(Unobservable):
        locator = locate(job)
        return Checkout(path=locator.worktree_path, branch=locator.branch)
    return None


def worktrees_of(jobs: list[Job]) -> set[str]:
    return {os.path.realpath(each.path) for each in map(checkout_of, jobs) if each}
