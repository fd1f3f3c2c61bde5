"""Git LFS keeps a file's content outside its commit, so a pushed commit can still lack it."""

import asyncio
import contextlib
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from talon_reference.git.only_copy import RemoteHoldings, contents
from talon_reference.git.run import Git, GitError
from talon_reference.git.stand_in import common_directory
from talon_reference.scratch import scratch_directory

_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:(\w{64})\n")
_SMALL_OBJECTS = ("--objects", "--no-object-names", "--filter=blob:limit=1024")


async def storage_of(clone: Path) -> Path:
    return await common_directory(clone) / "lfs" / "objects"


async def is_used_in(clone: Path) -> bool:
    storage = await storage_of(clone)
    return await asyncio.to_thread(lambda: any(storage.glob("*/*/*")))


def pointed_to(objects: Mapping[str, bytes]) -> dict[str, Path]:
    """For each object that is a pointer, where its content lies in a storage."""
    ids = {name: it[1].decode() for name, data in objects.items() if (it := _POINTER.match(data))}
    return {name: Path(it[:2], it[2:4], it) for name, it in ids.items()}


async def names_another_server(git: Git, commit: str) -> bool:
    if not await git("ls-tree", commit, "--", ".lfsconfig"):
        return False
    keys = await git.fields("config", "--blob", f"{commit}:.lfsconfig", "-lz", "--name-only")
    return any(key.endswith("url") for key in keys)


async def is_only_here(remote: RemoteHoldings, clone: Path, tip: str) -> bool:
    """Whether the remote has a commit of this branch without its content, which the clone has.

    git-lfs can show that a server has content only by downloading it.
    """
    git, default = remote.git, remote.refs.get("HEAD")
    if not (default and await is_used_in(clone)) or await names_another_server(git, tip):
        return False
    added = set((await git("rev-list", *_SMALL_OBJECTS, tip, f"^{default}", timeout_s=60)).split())
    pushed = sorted(added - set(await remote.objects_lacked(tip)))
    storage, objects = await storage_of(clone), await contents(git, pushed)
    here = {
        objects[name]: it
        for name, it in pointed_to(objects).items()
        if os.path.exists(storage / it)
    }
    return bool(here) and not await _can_download(git, here)


async def _can_download(stand_in: Git, pointers: dict[bytes, Path]) -> bool:
    # In a repository of their own, since git-lfs would copy from the clone of a stand-in.
    async with scratch_directory() as directory:
        git = stand_in.copy_in(directory)
        git.environment["GIT_DIR"] = str(directory)
        await git("init", "--bare", "--template=")
        commit = "commit refs/heads/pointers\ncommitter talon <> 0 +0000\ndata 0\n"
        for pointer, path in pointers.items():
            commit += f"M 644 inline {path.name}\ndata {len(pointer)}\n{os.fsdecode(pointer)}\n"
        await git("fast-import", given=commit)
        with contextlib.suppress(GitError):  # what it has not fetched is missing below
            await git(
                "lfs", "fetch", "--include=", "--exclude=", "origin", "pointers", timeout_s=600
            )
        return all(os.path.exists(directory / "lfs" / "objects" / it) for it in pointers.values())


async def lend(git: Git, storage: Path) -> None:
    """Let a stand-in upload from a clone's storage."""
    if not shutil.which("git-lfs"):
        raise GitError("not pushed, since it has LFS files and git-lfs is not on PATH")

    def link() -> None:
        (own := Path(git.environment["GIT_DIR"], "lfs")).mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError):  # from an earlier branch
            (own / "objects").symlink_to(storage)

    await asyncio.to_thread(link)
