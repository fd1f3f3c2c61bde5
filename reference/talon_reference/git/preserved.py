"""Earlier attempts at an issue, which may hold the only copy of their work, and their rescue."""

import asyncio
import contextlib
import os
import shutil
from pathlib import Path

from pydantic import BaseModel

from talon_reference.errors import Refusal
from talon_reference.git import only_copy
from talon_reference.git.attempts import Place, places_of
from talon_reference.git.only_copy import RemoteHoldings
from talon_reference.git.run import Git, GitError
from talon_reference.git.stand_in import Layout, stand_in
from talon_reference.git.workspace import Workspace


class Attempt(BaseModel):
    path: str
    """The workspace's, if the attempt's own checkout is gone."""
    branch: str
    dirty: bool | None = None
    """Whether it holds work that a push of the branch would not save."""
    unpushed_commits: int | None = None
    """On the branch."""
    pushed: bool = False
    error: str | None = None

    @property
    def may_be_the_only_copy(self) -> bool:
        return bool(self.dirty or self.unpushed_commits or self.error)


async def find_attempts(workspace: Workspace, issue: int) -> list[Attempt]:
    if not (places := await places_of(workspace.path, issue)):
        return []
    async with stand_in(workspace.path, workspace.origin) as git:
        return await _inspect_all(workspace, places, git)


async def _inspect_all(workspace: Workspace, places: list[Place], git: Git) -> list[Attempt]:
    remote = await RemoteHoldings.ask(git)
    stashed = await only_copy.stashed_branches(workspace.path)
    return [await _inspect(workspace, place, remote, stashed) for place in places]


async def _inspect(
    workspace: Workspace, place: Place, remote: RemoteHoldings, stashed: list[str]
) -> Attempt:
    attempt = Attempt(path=str(place.checkout or workspace.path), branch=place.branch)
    try:
        on_branch = await remote.lacks(place.tip) if place.tip else set()
        attempt.unpushed_commits = len(on_branch)
        # The engine adds to a branch's name when it moves an attempt aside.
        attempt.dirty = any(f"{place.branch}-".startswith(f"{name}-") for name in stashed)
        if place.checkout and not attempt.dirty:
            head = await Git(place.checkout)("rev-parse", "HEAD")
            beside_branch = head != place.tip and await remote.lacks(head) - on_branch
            attempt.dirty = bool(beside_branch) or await only_copy.has_edits(place.checkout)
    except (GitError, OSError) as error:
        attempt.error = str(error)
    return attempt


async def refuse_if_work_is_unpushed(workspace: Workspace, issue: int) -> None:
    """A fresh claim moves an earlier checkout aside, where its work would be forgotten."""
    try:
        attempts = await find_attempts(workspace, issue)
    except (GitError, OSError) as error:
        if not (workspace.path / ".git" / "worktrees").exists():
            return
        message = f"cannot tell whether an earlier attempt holds unpushed work: {error}"
        raise Refusal(message, state="preserved_work_present") from None
    for attempt in attempts:
        if attempt.may_be_the_only_copy:
            raise _refusal(workspace.repo, issue, attempt)


def _refusal(repo: str, issue: int, attempt: Attempt) -> Refusal:
    other_work = " and other work (edits, a stash, a submodule, or commits off that branch)"
    holds = attempt.error or (
        f"{attempt.unpushed_commits} unpushed commit(s)" + (other_work if attempt.dirty else "")
    )
    resume = (
        f"talon_claim(repo={repo!r}, issue={issue}, resume=True, resume_branch={attempt.branch!r})"
    )
    return Refusal(
        f"an earlier attempt is in {attempt.path}, on branch {attempt.branch}: {holds}. "
        f"Continue it with {resume}, or push it, or remove its worktree and its branch.",
        state="preserved_work_present",
        preserved_attempt=attempt.model_dump(exclude={"pushed", "error"}),
        next_step=resume,
    )


async def push_attempts(workspace: Workspace, issue: int, in_use: set[str]) -> list[Attempt]:
    """Push what is committed. Nothing is forced, and nothing is committed for the run."""
    if not (places := await places_of(workspace.path, issue)):
        return []
    async with stand_in(workspace.path, workspace.origin) as git:
        attempts = await _inspect_all(workspace, places, git)
        for place, attempt in zip(places, attempts, strict=True):
            if os.path.realpath(attempt.path) in in_use:
                attempt.error = "not pushed, since a running job works in this checkout"
            elif place.tip and attempt.unpushed_commits:
                try:
                    await _push(git, workspace.path, place.branch, place.tip)
                    attempt.pushed = True
                except GitError as error:
                    attempt.error = str(error)
    return attempts


async def _push(git: Git, clone: Path, branch: str, commit: str) -> None:
    git.with_token()
    storage = (await Layout.of(clone)).common / "lfs"
    # The content goes first: once the branch is on the remote, its work counts as safe.
    if await asyncio.to_thread(lambda: any(storage.glob("objects/*/*/*"))):
        if not shutil.which("git-lfs"):
            raise GitError("not pushed, since the clone has LFS files and git-lfs is not on PATH")
        await asyncio.to_thread(_link_lfs, git.directory, storage)
        await git("update-ref", f"refs/heads/{branch}", commit)
        await git("lfs", "push", "origin", branch, timeout_s=600)
    options = ("--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")
    await git("push", *options, "origin", f"{commit}:refs/heads/{branch}", timeout_s=180)
    await Git(clone)("update-ref", f"refs/remotes/origin/{branch}", commit)


def _link_lfs(directory: Path, storage: Path) -> None:
    (directory / "lfs").mkdir(exist_ok=True)
    with contextlib.suppress(FileExistsError):  # from an earlier branch
        (directory / "lfs" / "objects").symlink_to(storage / "objects")
