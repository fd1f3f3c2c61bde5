"""Earlier attempts at an issue, whose checkouts may hold the only copy of their work."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from pydantic import BaseModel

from talon_reference.errors import Refusal
from talon_reference.git.run import Git, GitError
from talon_reference.git.workspace import Workspace


class Attempt(BaseModel):
    path: str
    branch: str
    dirty: bool | None = None
    unpushed_commits: int | None = None
    pushed: bool = False
    error: str | None = None


async def find_attempts(workspace: Path, issue: int) -> list[Attempt]:
    """Asks the clone for its worktrees: a directory's name says neither whose nor what it is."""
    listing = await Git(workspace)("worktree", "list", "--porcelain")
    pattern = rf"^worktree (.+)\nHEAD \w+\nbranch refs/heads/(issue-{issue}(?:-.*)?)$"
    found = re.findall(pattern, listing, re.MULTILINE)
    return [await _inspect(path, branch) for path, branch in found if Path(path).is_dir()]


async def _inspect(path: str, branch: str) -> Attempt:
    attempt = Attempt(path=path, branch=branch)
    try:
        git = await Git(Path(path)).without_filters()
        everything = ("--untracked-files=normal", "--ignore-submodules=dirty")
        attempt.dirty = bool(await git("status", "--porcelain", *everything, timeout_s=30))
        count = await git("rev-list", "--count", "HEAD", "--not", "--remotes=origin", timeout_s=30)
        attempt.unpushed_commits = int(count)
    except GitError as error:
        attempt.error = str(error)
    return attempt


async def refuse_if_work_is_unpushed(workspace: Workspace, issue: int) -> None:
    """A fresh claim moves an earlier checkout aside, where its work would be forgotten."""
    try:
        attempts = await find_attempts(workspace.path, issue)
    except GitError as error:
        if not (workspace.path / ".git" / "worktrees").exists():
            return
        message = f"cannot tell whether an earlier attempt holds unpushed work: {error}"
        raise Refusal(message, state="preserved_work_present") from None
    for attempt in attempts:
        if attempt.dirty or attempt.unpushed_commits or attempt.error:
            raise _refusal(workspace.repo, issue, attempt)


def _refusal(repo: str, issue: int, attempt: Attempt) -> Refusal:
    holds = attempt.error or (
        f"{attempt.unpushed_commits} unpushed commit(s)"
        + (" and uncommitted changes" if attempt.dirty else "")
    )
    resume = (
        f"talon_claim(repo={repo!r}, issue={issue}, resume=True, resume_branch={attempt.branch!r})"
    )
    return Refusal(
        f"an earlier attempt is in {attempt.path}, on branch {attempt.branch}: {holds}. "
        f"Continue it with {resume}, or push or remove that checkout.",
        state="preserved_work_present",
        preserved_attempt=attempt.model_dump(exclude={"pushed", "error"}),
        next_step=resume,
    )


async def push_attempts(workspace: Workspace, issue: int, in_use: set[str]) -> list[Attempt]:
    """Push what is committed. Nothing is forced, and nothing is committed for the run."""
    attempts = await find_attempts(workspace.path, issue)
    for attempt in attempts:
        if os.path.realpath(attempt.path) in in_use:
            attempt.error = "not pushed, since a running job works in this checkout"
        elif attempt.unpushed_commits:
            try:
                await _push(workspace, attempt.branch)
                attempt.pushed = True
            except GitError as error:
                attempt.error = str(error)
    return attempts


async def _push(workspace: Workspace, branch: str) -> None:
    """From an empty repository that borrows the objects. The clone's own configuration, which a
    run can write, could name programs, proxies and other remotes."""
    clone, ref = Git(workspace.path), f"refs/heads/{branch}"
    asked = ("--show-object-format", "--path-format=absolute", "--git-common-dir", ref)
    object_format, common, commit = (await clone("rev-parse", *asked)).split("\n")
    with tempfile.TemporaryDirectory(prefix="talon-push-") as scratch:
        git = Git(Path(scratch)).with_token()
        await git("init", "--bare", "--template=", f"--object-format={object_format}")
        Path(scratch, "objects/info/alternates").write_bytes(os.fsencode(f"{common}/objects\n"))
        if Path(common, "shallow").is_file():
            shutil.copy(Path(common, "shallow"), scratch)
        git.environment["GIT_DIR"] = scratch
        await git("push", "--no-signed", workspace.url, f"{commit}:{ref}", timeout_s=180)
    await clone("update-ref", f"refs/remotes/origin/{branch}", commit)
