"""What a run has changed in its worktree, seen without disturbing it."""

import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talon_reference.git.run import Git, GitError

_WALK_ENTRIES, _WALK_S = 200_000, 5
_DIFF = ("--numstat", "-z", "--no-renames", "--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
class Changes:
    diffstat: list[dict[str, Any]]
    untracked: list[str]

    @property
    def count(self) -> int:
        return len({*(row["path"] for row in self.diffstat), *self.untracked})


async def changes_since(worktree: Path, base: str) -> Changes:
    git = await Git(worktree).without_filters()
    index = worktree / await git("rev-parse", "--git-path", "index")
    try:
        # `git diff` refreshes the index under its lock, so it gets a copy. The copy keeps its
        # mtime, by which git knows whose stat data it cannot trust.
        with tempfile.TemporaryDirectory(prefix="talon-index-") as scratch:
            git.environment["GIT_INDEX_FILE"] = str(shutil.copy2(index, scratch))

            git.config["core.splitIndex"] = "false"
            rows = await git.fields("diff", *_DIFF, "--ignore-submodules=dirty", base, "--")
            untracked = await git.fields("ls-files", "--others", "--exclude-standard", "-z")
    except OSError as error:
        raise GitError(f"cannot copy the index: {error}") from None
    return Changes([_diffstat_row(row) for row in rows], list(map(_printable, untracked)))


def _diffstat_row(row: str) -> dict[str, Any]:
    added, deleted, path = _printable(row).split("\t", 2)
    if added == "-":
        return {"path": path, "binary": True}
    return {"path": path, "added": int(added), "deleted": int(deleted)}


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def newest_mtime(worktree: Path) -> float:
    """Leaves out `.git` and follows no link. Raises `OSError` rather than give half an answer."""
    newest, pending = worktree.stat().st_mtime, [str(worktree)]
    budget, deadline = _WALK_ENTRIES, time.monotonic() + _WALK_S
    while pending:
        if time.monotonic() > deadline:
            raise TimeoutError(f"the worktree takes over {_WALK_S} s to walk")
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    budget -= 1
                    if budget < 0:
                        raise OSError(f"the worktree has over {_WALK_ENTRIES:,} entries")
                    if entry.name != ".git":
                        newest = max(newest, _mtime(entry))
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(entry.path)
        except FileNotFoundError:
            continue  # the run removed it meanwhile
    return newest


def _mtime(entry: os.DirEntry[str]) -> float:
    try:
        return entry.stat(follow_symlinks=False).st_mtime
    except FileNotFoundError:
        return 0
