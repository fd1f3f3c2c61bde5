"""A clone's branches and stashes, and where a checkout's head has been.

All of it is asked of git, since under reftable no ref and no reflog is a file.
"""

import asyncio
import itertools
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from talon_reference import files
from talon_reference.git.run import Git, GitError

_STASH = "refs/stash"
_LEFT_BRANCH = re.compile(r" (?:checkout: moving from |Branch: renamed refs/heads/)(\S+) to ")
_UNFINISHED = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
# The clone's own configuration may name a program that verifies signatures.
_LOG = ("log", "--no-show-signature")


class Stash(NamedTuple):
    branch: str
    """Empty if it was made on a detached head."""
    parent: str
    parts: tuple[str, ...]
    """The commits that hold its files, its index and its untracked files."""


@dataclass
class Refs:
    tips: dict[str, str] = field(default_factory=dict)
    committed_at: dict[str, int] = field(default_factory=dict)
    """By branch, the date of its tip."""
    branch_in: dict[Path, str] = field(default_factory=dict)
    """By the real path of each checkout that git knows to be on a branch."""
    broken: dict[str, str] = field(default_factory=dict)
    """By branch, git's complaint."""
    stashes: list[Stash] = field(default_factory=list)
    stash_damage: str | None = None

    @classmethod
    async def of(cls, clone: Path) -> "Refs":
        refs, git = cls(), Git(clone)
        row = "--format=%(refname)%00%(objectname) %(committerdate:unix)%00%(worktreepath)%00"
        listed, warnings = await git.with_warnings("for-each-ref", row, "refs/heads", _STASH)
        has_stash = False
        for name, tip, date, checkout in re.findall(r"([^\0\n]+)\0(\w+) (\d*)\0([^\0]*)\0", listed):
            has_stash |= name == _STASH
            if name != _STASH:
                refs.tips[branch := name.removeprefix("refs/heads/")] = tip
                refs.committed_at[branch] = int(date or 0)
                if checkout:
                    refs.branch_in[Path(os.path.realpath(checkout))] = branch
        # git leaves out a ref that it cannot read, and only warns.
        for found in re.finditer(r"^.*?refs/(?:heads/(\S+)|stash).*", warnings, re.MULTILINE):
            if found[1]:
                refs.broken[found[1]] = found[0]
            else:
                refs.stash_damage = found[0]
        if has_stash:
            refs.stashes = await _stashes(git)
        return refs


async def _stashes(git: Git) -> list[Stash]:
    # Without its reflog, the newest stash is still there.
    listed = await git(*_LOG, "--walk-reflogs", "--format=%H %P%x00%s", _STASH, "--")
    listed = listed or await git(*_LOG, "-1", "--format=%H %P%x00%s", _STASH, "--")
    rows = re.findall(r"^(\w+) (\w*)(.*)\0(?:(?:WIP on|On) ([^: ]+):)?", listed, re.MULTILINE)
    return [Stash(branch, parent, (own, *rest.split())) for own, parent, rest, branch in rows]


class LeftBehind(NamedTuple):
    """A commit from which a head moved away just after it was made, other than to rework it."""

    commit: str
    at: int
    was_detached: bool


def _left_behind(reflog: str) -> list[LeftBehind]:
    rows = re.findall(r"^(\w+) \S+@\{(\d+)\} (.*)", reflog, re.MULTILINE)
    return [
        LeftBehind(commit, int(at), was_detached)
        for (_, at, move), (commit, _, making) in itertools.pairwise(rows)
        if making.startswith(("commit", "cherry-pick", "revert"))
        if (was_detached := move.startswith(f"checkout: moving from {commit} "))
        or re.match(r"reset: moving to (?!HEAD|@|ORIG_HEAD)", move)
    ]


@dataclass(frozen=True)
class Head:
    commit: str
    branch: str
    """Empty if it is detached."""
    common: Path
    former_branches: list[str]
    """The latest first."""
    visited: frozenset[str]
    """The commits at which it has been."""
    left_behind: list[LeftBehind]

    @classmethod
    async def of(cls, checkout: Path) -> "Head":
        git = Git(checkout)
        asked = ("--path-format=absolute", "--git-common-dir", "--git-dir", "HEAD^{commit}")
        answers = (await git("rev-parse", *asked, "--symbolic-full-name", "HEAD")).split("\n")
        if len(answers) != 4:
            raise GitError(f"git cannot say where the head of {checkout} is")
        common, own, commit, name = answers
        reflog = await git(
            *_LOG, "--walk-reflogs", "--date=unix", "--format=%H %gd %gs", "HEAD", "--"
        )
        unfinished = await asyncio.to_thread(_unfinished_on, Path(own))
        return cls(
            commit,
            name.removeprefix("refs/heads/") if name != "HEAD" else "",
            Path(os.path.realpath(common)),
            unfinished + _LEFT_BRANCH.findall(reflog),
            frozenset([commit, *re.findall(r"^\w+", reflog, re.MULTILINE)]),
            _left_behind(reflog),
        )


def _unfinished_on(own: Path) -> list[str]:
    """The branch of a rebase or bisect that is under way. These are files in every ref format."""
    return [files.line_in(own / name).removeprefix("refs/heads/") for name in _UNFINISHED]
