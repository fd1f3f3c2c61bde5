"""Finds the earlier attempts at an issue. A directory's name says neither whose nor what it is."""

import asyncio
import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from talon_reference.git.run import Git

_WORKTREE = re.compile(r"^worktree (.+)\nHEAD \w+\n(?:branch refs/heads/(.+)|detached)$", re.M)
_OF_AN_ISSUE = re.compile(r"issue-(\d+)(?:-.*)?")
_LEFT_BRANCH = re.compile(r"\t(?:checkout: moving from |Branch: renamed refs/heads/)(\S+) to ")


@dataclass(frozen=True)
class Place:
    branch: str
    """The issue's branch, even while its checkout is on another or on none."""
    tip: str | None
    """None if that branch has been deleted or renamed."""
    checkout: Path | None
    """None if only the branch is left."""


async def places_of(clone: Path, issue: int) -> list[Place]:
    git, prefix = Git(clone), f"refs/heads/issue-{issue}"
    patterns = (prefix, f"{prefix}-*", f"{prefix}-*/**")
    listed = await git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", *patterns)
    tips = dict(line.split(" ") for line in listed.split("\n") if line)
    worktrees = _WORKTREE.findall(await git("worktree", "list", "--porcelain"))
    found = await asyncio.to_thread(_issue_branches, worktrees)
    places = [Place(it, tips.get(it), path) for path, it in found.items() if _issue_of(it) == issue]
    with_checkout = {place.branch for place in places}
    return places + [
        Place(branch, tip, None)
        for branch, tip in tips.items()
        if branch not in with_checkout and _issue_of(branch) == issue
    ]


def _issue_of(branch: str) -> int | None:
    found = _OF_AN_ISSUE.fullmatch(branch)
    return int(found[1]) if found else None


def _issue_branches(worktrees: list[tuple[str, str]]) -> dict[Path, str]:
    """By each checkout that still exists, the issue's branch on which it is, or last was."""
    found = {}
    for name, branch in worktrees:
        path = Path(name)
        if not path.is_dir():
            continue
        # The clone itself serves issue after issue, so once it is back on a branch it is nobody's.
        if _issue_of(branch) or (branch and (path / ".git").is_dir()):
            found[path] = branch
        else:
            found[path] = next(filter(_issue_of, _former_branches(path / ".git")), branch)
    return found


def _former_branches(dot_git: Path) -> list[str]:
    """The latest first."""
    own = dot_git.parent / (_text_of(dot_git).removeprefix("gitdir: ") or dot_git)
    unfinished = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
    names = [_text_of(own / name).removeprefix("refs/heads/") for name in unfinished]
    return names + _LEFT_BRANCH.findall(_text_of(own / "logs" / "HEAD"))[::-1]


def _text_of(path: Path) -> str:
    with contextlib.suppress(OSError):
        if path.is_file():
            return os.fsdecode(path.read_bytes()).strip()
    return ""
