"""Pushes a branch, once that is shown to publish nothing that it should not."""

import asyncio
import os
import re
from pathlib import Path

from talon_reference import unpacking
from talon_reference.git import lfs
from talon_reference.git.hooks import OperatorHooks
from talon_reference.git.only_copy import RemoteHoldings, contents
from talon_reference.git.run import Git, GitError, OutputTooLong
from talon_reference.git.stand_in import stand_in
from talon_reference.git.workspace import Workspace
from talon_reference.held_secrets import held_forms
from talon_reference.masking import credentials_in, forms_in

_PUSH = ("push", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")


class Held(GitError):
    """Trying again cannot help."""


async def publish(
    remote: RemoteHoldings, workspace: Workspace, branch: str, commit: str, hooks_at_launch: str
) -> None:
    if remote.failure:  # then nothing says which objects the push would send
        raise remote.failure
    git, storage = remote.git, await lfs.storage_of(workspace.path)
    try:
        sent = await contents(git, await remote.objects_lacked(commit))
        large = {storage / it for it in lfs.pointed_to(sent).values()}
        secrets = await asyncio.to_thread(_secrets_in, [os.fsencode(branch), *sent.values()], large)
    except (OutputTooLong, unpacking.Unreadable) as error:
        raise Held(f"not pushed, since it cannot be searched for secrets: {error}") from None
    for secret in secrets:
        # A test database's password, say, is no secret if the default branch has it.
        if not await remote.has_published(secret):
            raise Held("not pushed, since its commits hold a secret or a credential")
    await git("update-ref", f"refs/heads/{branch}", commit)
    if large:
        await lfs.lend(git, storage)
        # The run can write that address, so it gets no content; and nobody would look on GitHub.
        if await lfs.names_another_server(git, commit):
            raise Held("not pushed, since .lfsconfig names a server for its LFS files")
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


def _secrets_in(objects: list[bytes], large: set[Path]) -> set[str]:
    held = held_forms()
    # Content that is not here is the server's already, or the upload fails.
    chunks = unpacking.chunks_of(objects, filter(os.path.lexists, large))
    texts = map(os.fsdecode, chunks)
    return {form for text in texts for form in (*forms_in(text, held), *credentials_in(text))}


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
