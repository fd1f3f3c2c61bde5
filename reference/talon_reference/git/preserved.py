"""Earlier attempts, which may hold the only copy of their work, and their rescue."""

import os
from collections.abc import Callable

from pydantic import BaseModel

from talon_reference.git import lfs, only_copy
from talon_reference.git.attempts import Place, Sought, places_of
from talon_reference.git.only_copy import RemoteHoldings
from talon_reference.git.publish import Held, publish
from talon_reference.git.run import Git, GitError
from talon_reference.git.stand_in import stand_in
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
    held: bool = False
    """Whether the `error` is one that only a person can clear."""

    @property
    def may_be_the_only_copy(self) -> bool:
        return bool(self.dirty or self.error or (self.unpushed_commits and not self.pushed))

    def __str__(self) -> str:
        holds = [self.error] if self.error else []
        if self.unpushed_commits and not self.pushed:
            holds.append(f"{self.unpushed_commits} unpushed commit(s)")
        if self.dirty:
            holds.append(
                "edits, a stash, a submodule's work, LFS content, "
                "or commits off that branch (see `git reflog`)"
            )
        where = f"{self.path}, on branch {self.branch}" if self.branch else self.path
        return f"{where}: {'; '.join(holds)}"


async def inspect(workspace: Workspace, places: list[Place]) -> list[Attempt]:
    if not places:
        return []
    async with stand_in(workspace.path, workspace.origin) as git:
        remote = await RemoteHoldings.ask(git)
        return _worth_telling(places, [await _inspect(workspace, it, remote) for it in places])


async def inspect_after_success(workspace: Workspace, places: list[Place]) -> list[Attempt]:
    """The remote is asked only if the clone has not heard that it has every commit."""
    tips = [commit for place in places for commit in (place.tip, place.head) if commit]
    if tips and (
        any(place.stashes or place.left_behind for place in places)
        or await lfs.is_used_in(workspace.path)
        or await Git(workspace.path)("rev-list", "-1", *tips, "--not", "--remotes=origin")
    ):
        return await inspect(workspace, places)
    return _worth_telling(places, [await _inspect(workspace, it, None) for it in places])


def _worth_telling(places: list[Place], attempts: list[Attempt]) -> list[Attempt]:
    pairs = zip(places, attempts, strict=True)
    return [it for place, it in pairs if not place.is_aside or it.pushed or it.may_be_the_only_copy]


async def _inspect(workspace: Workspace, place: Place, remote: RemoteHoldings | None) -> Attempt:
    """Without a `remote`, its commits are known to be safe."""
    path = place.checkout or workspace.path
    attempt = Attempt(path=str(path), branch=place.branch)
    try:
        on_branch = await remote.lacks(place.tip) if remote and place.tip else set()
        attempt.unpushed_commits = len(on_branch)
        if place.damage:
            raise GitError(place.damage)
        attempt.dirty = await _has_work_set_aside(place, remote)
        if remote and place.tip:
            attempt.dirty |= await lfs.is_only_here(remote, workspace.path, place.tip)
        if remote and place.head and place.head != place.tip:
            attempt.dirty |= bool(await remote.lacks(place.head) - on_branch)
        if place.is_own_repository:
            attempt.dirty |= await only_copy.has_own_commits(path)
        if place.checkout and not attempt.dirty:
            attempt.dirty = await only_copy.has_edits(path)
    except (GitError, OSError) as error:
        attempt.error = f"git cannot read it, so it may hold work ({error})"
    return attempt


async def _has_work_set_aside(place: Place, remote: RemoteHoldings | None) -> bool:
    """A stash, or a commit that was left behind, holds nothing more once the branch has it."""
    left = [it.commit for it in place.left_behind if remote and await remote.lacks(it.commit)]
    for part in (*left, *(part for stash in place.stashes for part in stash.parts)):
        if not (remote and place.tip and await only_copy.adds_nothing(remote.git, part, place.tip)):
            return True
    return False


async def push_attempts(
    workspace: Workspace,
    sought: Sought,
    *,
    may_push: Callable[[str, RemoteHoldings], bool],
    hooks_at_launch: str,
    in_use: set[str],
) -> list[Attempt]:
    """Push what is committed. Nothing is forced, and nothing is committed for the run."""
    if not (places := (await places_of(workspace, sought)).places):
        return []
    async with stand_in(workspace.path, workspace.origin) as git:
        remote = await RemoteHoldings.ask(git)
        attempts = [await _inspect(workspace, place, remote) for place in places]
        for place, attempt in zip(places, attempts, strict=True):
            if os.path.realpath(attempt.path) in in_use:
                attempt.error = "not pushed, since a running job works in this checkout"
            elif place.tip and attempt.unpushed_commits and may_push(place.branch, remote):
                try:
                    await publish(remote, workspace, place.branch, place.tip, hooks_at_launch)
                    attempt.pushed = True
                except (GitError, OSError) as error:
                    attempt.error, attempt.held = str(error), isinstance(error, Held)
    return _worth_telling(places, attempts)
