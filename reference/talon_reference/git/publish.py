"""Pushes a branch, once that is shown to publish nothing that it should not."""

import asyncio
import contextlib
import os
import re
import shutil
from pathlib import Path

from talon_reference import files
from talon_reference.git.hooks import OperatorHooks
from talon_reference.git.only_copy import RemoteHoldings
from talon_reference.git.run import Git, GitError, OutputTooLong
from talon_reference.git.stand_in import common_directory, stand_in
from talon_reference.git.workspace import Workspace
from talon_reference.held_secrets import held_forms
from talon_reference.masking import forms_in

_PUSH = ("push", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")
_LFS_POINTER = re.compile(r"^version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:(\w{64})$", re.M)
_CHUNK_BYTES, _OVERLAP_BYTES = 8 << 20, 64 << 10


class Held(GitError):
    """Trying again cannot help."""


async def publish(
    remote: RemoteHoldings, workspace: Workspace, branch: str, commit: str, hooks_at_launch: str
) -> None:
    if remote.failure:  # then nothing says which objects the push would send
        raise remote.failure
    git, storage = remote.git, await common_directory(workspace.path) / "lfs" / "objects"
    try:
        sent = f"{branch}\n{await remote.objects_lacked(commit)}"
    except OutputTooLong:
        raise Held("not pushed, since it is too large to search for secrets") from None
    large = [storage / it[:2] / it[2:4] / it for it in set(_LFS_POINTER.findall(sent))]
    await _hold_for_secrets(remote, sent, large)
    await git("update-ref", f"refs/heads/{branch}", commit)
    if large:
        await _prepare_lfs(git, commit, storage)
    refspec = ("origin", f"refs/heads/{branch}:refs/heads/{branch}")
    await _ask_hooks(git, workspace, branch, refspec, hooks_at_launch)
    # The content goes first: once the branch is on the remote, its work counts as safe.
    if large:
        await git("lfs", "push", "origin", branch, timeout_s=600)
    try:
        await git(*_PUSH, "--no-verify", *refspec, timeout_s=180)
    except GitError as error:
        if re.search(r"refusing to allow .* workflow", str(error)):
            raise Held(f"{error}. Give the token the `workflow` scope, and resume it") from None
        raise
    async with stand_in(workspace.path, writes_through=True) as clone:
        await clone("update-ref", f"refs/remotes/origin/{branch}", commit)


async def _hold_for_secrets(remote: RemoteHoldings, sent: str, large: list[Path]) -> None:
    for form in await asyncio.to_thread(_secrets_in, sent, large):
        # A test database's password, say, is no secret if the default branch has it.
        if not await remote.has_published(form):
            raise Held("not pushed, since its commits hold one of the agent's secrets")


def _secrets_in(sent: str, large: list[Path]) -> set[str]:
    held = held_forms()
    found = forms_in(sent, held)
    for path in large:
        # One that is not here is the server's already, or the upload fails.
        with contextlib.suppress(FileNotFoundError), files.open_regular(path) as file:
            chunk = b""
            while more := file.read(_CHUNK_BYTES):
                chunk = chunk[-_OVERLAP_BYTES:] + more
                found |= forms_in(os.fsdecode(chunk), held)
    return found


async def _prepare_lfs(git: Git, commit: str, storage: Path) -> None:
    if not shutil.which("git-lfs"):
        raise GitError("not pushed, since it has LFS files and git-lfs is not on PATH")
    if await git("ls-tree", commit, "--", ".lfsconfig"):
        keys = await git.fields("config", "--blob", f"{commit}:.lfsconfig", "-lz", "--name-only")
        # The run can write that address, so it gets no content; and nobody would look on GitHub.
        if any(key.endswith("url") for key in keys):
            raise Held("not pushed, since .lfsconfig names a server for its LFS files")
    await asyncio.to_thread(_link, Path(git.environment["GIT_DIR"], "lfs", "objects"), storage)


def _link(link: Path, storage: Path) -> None:
    link.parent.mkdir(exist_ok=True)
    with contextlib.suppress(FileExistsError):  # from an earlier branch
        link.symlink_to(storage)


async def _ask_hooks(
    git: Git, workspace: Workspace, branch: str, refspec: tuple[str, str], at_launch: str
) -> None:
    hooks = await OperatorHooks.of(workspace.path)
    if hooks.digest != at_launch:
        raise Held("not pushed, since the operator's git hooks have changed since the launch")
    if not hooks.digest:
        return
    # A hook may read the files or the head, as it can in any checkout.
    tree = git.directory / "checkout"
    await asyncio.to_thread(tree.mkdir, exist_ok=True)
    checkout = git.copy_in(tree)
    checkout.environment["GIT_WORK_TREE"] = str(tree)
    await checkout("checkout", "--force", "--quiet", branch, "--", timeout_s=300)
    checkout.config |= hooks.config
    # A dry run calls the hook before any LFS content leaves.
    try:
        await checkout(*_PUSH, "--dry-run", *refspec, timeout_s=600)
    except GitError as error:
        await git(*_PUSH, "--dry-run", "--no-verify", *refspec, timeout_s=60)  # or it is no hook
        raise Held(f"not pushed, since the operator's pre-push hook refused: {error}") from None
