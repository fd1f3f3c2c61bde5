"""A checkout of one ref, which nobody else uses and which ends with its task."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from talon_reference.git.run import Git, GitError
from talon_reference.git.stand_in import Layout, fetch, make_stand_in
from talon_reference.git.workspace import Workspace
from talon_reference.scratch import scratch_directory


@dataclass(frozen=True)
class PrivateCheckout:
    commit: str
    directory: Path
    """The counterpart of the directory that was given."""


@contextlib.asynccontextmanager
async def private_checkout(
    directory: Path, ref: str, workspace: Workspace
) -> AsyncIterator[PrivateCheckout]:
    """Of the repository that `directory` is in. It lies beside `workspace`."""
    top = await asyncio.to_thread(_top_of, directory.resolve())
    layout = await Layout.of(top)
    common = layout.common
    origin = (await workspace.of_clone(common.parent if common.name == ".git" else top)).origin
    async with scratch_directory(workspace.path.parent) as scratch:
        # Some projects take their name from their directory's.
        place = scratch / top.name
        await asyncio.to_thread((place / ".git").mkdir, parents=True)
        git = await make_stand_in(layout, place / ".git", origin)
        git.move_to(place)
        commit = await _fetched(git, ref, Git(top))
        await git("checkout", "--quiet", "--detach", commit, timeout_s=300)
        if (common / "modules").is_dir():
            await git("submodule", "update", "--init", "--recursive", timeout_s=300)
        yield PrivateCheckout(commit, place / directory.resolve().relative_to(top))


def _top_of(directory: Path) -> Path:
    for candidate in (directory, *directory.parents):
        if (candidate / ".git").exists():
            return candidate
    raise GitError(f"{directory} is in no checkout, so it has no refs")


async def _fetched(git: Git, ref: str, original: Git) -> str:
    """What the remote means by `ref`, or else what the original checkout does."""
    meanings = [(git, f"refs/remotes/origin/{ref}"), (git, ref), (original, ref)]
    if pull := re.fullmatch(r"(#|pr/)?(\d{1,9})", ref, re.IGNORECASE):
        head = f"refs/pull/{pull[2]}/head"
        # With a pattern, a pull request that does not exist is no error. A bare number may be
        # the name of a branch too.
        await fetch(git, f"+{head}*:{head}*")
        with contextlib.suppress(GitError):
            return await git("rev-parse", "--verify", head)
    await fetch(git, "--tags")
    for asked, name in meanings:
        with contextlib.suppress(GitError):
            return await asked("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    raise GitError(f"{ref!r} is no branch, tag, commit or pull request")
