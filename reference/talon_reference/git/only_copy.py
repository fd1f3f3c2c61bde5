"""The one rule for whether work exists nowhere else.

A commit exists elsewhere if a ref of the remote reaches it, or if its branch was squashed or
rebased into one. An edit never does, wherever it is: in a file, the index, a stash or a submodule.
Ignored files are not work.
"""

import asyncio
import contextlib
import io
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from talon_reference.git.refs import Head
from talon_reference.git.run import Git, GitError
from talon_reference.git.stand_in import Layout, fetch, stand_in

_MERGES_TRIED, _PATHS_FOLLOWED = 100, 100
_AUTOSTASHES = ("rebase-merge/autostash", "rebase-apply/autostash")
_GITLINK = "160000"


class RemoteHoldings:
    """What the remote has now. If it cannot be asked, what the clone last heard from it."""

    def __init__(self, git: Git, listed: str = "", failure: GitError | None = None) -> None:
        """`git` runs in a stand-in."""
        self.git, self.failure = git, failure
        rows = re.findall(r"^([0-9a-f]+)\t(.+)$", listed, re.MULTILINE)
        self.refs = {name: commit for commit, name in rows}
        default = re.search(r"^ref: refs/heads/(.+)\tHEAD$", listed, re.MULTILINE)
        self.default_branch = default[1] if default else None

    @classmethod
    async def ask(cls, git: Git) -> "RemoteHoldings":
        try:
            await fetch(git, "--no-tags", timeout_s=60)
            # Tags and pull requests keep commits too.
            return cls(git, await git("ls-remote", "--symref", "origin", timeout_s=60))
        except GitError as error:
            return cls(git, failure=error)

    async def lacks(self, tip: str) -> set[str]:
        """The commits of `tip` that would be lost with the clone."""
        commits = (await self._beyond(tip)).split()
        return set() if not commits or await self._was_merged(tip) else set(commits)

    async def objects_lacked(self, tip: str) -> list[str]:
        """Every commit, tree and file that a push of `tip` would send."""
        return (await self._beyond(tip, "--objects", "--no-object-names")).split()

    async def has_published(self, text: str) -> bool:
        """Whether a file of the default branch holds it."""
        with contextlib.suppress(GitError, KeyError):
            search = ("grep", "--quiet", "--fixed-strings", "-f", "-", self.refs["HEAD"], "--")
            await self.git(*search, given=text, timeout_s=60)
            return True
        return False

    async def _beyond(self, tip: str, *options: str) -> str:
        await self.git("cat-file", "-e", tip)  # or a damaged one would be ignored as missing
        # Of the advertised commits, the clone has only some.
        advertised = "".join(f"^{commit}\n" for commit in sorted(set(self.refs.values())))
        words = ("--ignore-missing", "--stdin", tip, "--not", "--remotes=origin")
        return await self.git("rev-list", *options, *words, given=advertised, timeout_s=60)

    async def _was_merged(self, tip: str) -> bool:
        """Whether the remote has a commit to which merging `tip` would add nothing."""
        git = self.git
        changed = ("--format=", "--name-only", "--no-renames", "-z", "--no-show-signature")
        paths = sorted(set(await git.fields("log", *changed, tip, "--not", "--remotes=origin")))
        if not paths:
            return False
        walk = ("--reverse", "--remotes=origin", f"^{tip}")
        listed = await git("rev-list", *walk, "--", *paths[:_PATHS_FOLLOWED], timeout_s=60)
        for commit in listed.split()[:_MERGES_TRIED]:
            if await adds_nothing(git, tip, commit):
                return True
        return False


async def contents(git: Git, objects: Iterable[str]) -> dict[str, bytes]:
    asked = "".join(f"{name}\n" for name in objects)
    listed = io.BytesIO(os.fsencode(await git("cat-file", "--batch", given=asked, timeout_s=180)))
    found = {}
    while header := listed.readline().decode().split():
        if not header[-1].isdecimal():
            raise GitError(f"object {' '.join(header)}")
        found[header[0]] = listed.read(int(header[-1]))
        listed.readline()
    return found


async def adds_nothing(git: Git, tip: str, to: str) -> bool:
    """Whether merging `tip` into that commit would leave its files as they are."""
    # It fails on a conflict, and on a git before 2.38. Neither is proof.
    with contextlib.suppress(GitError):
        merged = await git("merge-tree", "--write-tree", "--allow-unrelated-histories", to, tip)
        return merged == await git("rev-parse", f"{to}^{{tree}}")
    return False


async def has_edits(checkout: Path, *, untracked: bool = True) -> bool:
    """Whether it, or a repository inside it, holds anything that pushing its head would miss."""
    layout = await Layout.of(checkout)
    # `--revs-only` leaves out a ref that does not exist.
    asked = ("rev-parse", "--revs-only", "HEAD^{commit}", "MERGE_AUTOSTASH")
    head, *autostash = (await Git(checkout)(*asked)).split("\n")
    if not head:
        raise GitError(f"the head of {checkout} is no commit")
    if autostash:
        return True
    async with stand_in(checkout, layout=layout) as git:
        if await asyncio.to_thread(_take_state, layout.own, head, git.directory):
            return True
        git.move_to(checkout)
        git.environment["GIT_WORK_TREE"] = str(checkout)
        entries = await git.fields("ls-files", "--stage", "-v", "-z")
        overlooked, nested, has_unseen = await asyncio.to_thread(_unusual, checkout, entries)
        if has_unseen and untracked:
            return True
        if overlooked:
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                await git("update-index", flag, "-z", "--stdin", given="\0".join(overlooked))
        # git would look into a submodule under that one's own configuration.
        shown = (
            f"--untracked-files={'normal' if untracked else 'no'}",
            "--ignore-submodules=dirty",
        )
        for change in await git.fields("status", "--porcelain=v2", "-z", *shown, timeout_s=60):
            if not await _has_the_same_bytes(git, change):
                return True
    for inner in nested:
        if await has_own_commits(inner) or await has_edits(inner, untracked=untracked):
            return True
    return False


async def _has_the_same_bytes(git: Git, change: str) -> bool:
    """git calls a file modified if it was committed with line endings that it would now convert."""
    found = re.fullmatch(r"1 \.M N\.{3} (100\d+) \1 \1 \w+ (\w+) (.+)", change, re.DOTALL)
    return bool(found and found[2] == await git("hash-object", "--no-filters", "--", found[3]))


def _take_state(own: Path, head: str, directory: Path) -> bool:
    """Give a stand-in a checkout's head and index. True if an operation has set edits aside."""
    (directory / "HEAD").write_text(f"{head}\n")
    # A copy keeps its mtime, by which git knows whose stat data it cannot trust.
    for index in (*own.glob("index"), *own.glob("sharedindex.*")):
        shutil.copy2(index, directory)
    return any((own / name).exists() for name in _AUTOSTASHES)


def _unusual(checkout: Path, entries: list[str]) -> tuple[list[str], list[Path], bool]:
    """The files that the index says not to look at, and the repositories inside the checkout. And
    whether anything is in the folder of a submodule that is not set up, where git never looks."""
    overlooked, nested, has_unseen = [], [], False
    for entry in entries:
        facts, _, name = entry.partition("\t")
        tag, mode, *_ = facts.split()
        if mode != _GITLINK:
            if (tag == "S" or tag.islower()) and os.path.lexists(checkout / name):
                overlooked.append(name)
        elif (path := checkout / name).is_dir() and not path.is_symlink():
            if (path / ".git").exists():
                nested.append(path)
            else:
                has_unseen |= any(path.iterdir())
    return overlooked, nested, has_unseen


async def has_own_commits(submodule: Path) -> bool:
    """By what it last heard of its remote, whose address is the run's word and so is not used."""
    left = [it.commit for it in (await Head.of(submodule)).left_behind]
    own, fetched = ("HEAD", "--branches", "refs/stash"), ("--remotes", "--tags", "FETCH_HEAD")
    words = ("--ignore-missing", *own, *left, "--not", *fetched)
    return bool(await Git(submodule)("rev-list", "-1", *words))
