"""The directories that are, or once were, checkouts of a clone.

`git worktree list` is not enough: it leaves out one that was moved, pruned or damaged.
"""

import contextlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from talon_reference import files
from talon_reference.git.workspace import Workspace

_NAMED_FOR = re.compile(r"(?:talon-preserved-)?(.*)-issue-(\d{1,18})(?:-.*|$)")


@dataclass(frozen=True)
class Directory:
    path: Path
    real: Path
    is_clone: bool
    issue: int | None
    """The one for which it is named, or was when git made it. That is only a hint."""
    is_plain: bool = False
    """Nothing but its name says that it ever was a checkout."""


def around(
    workspace: Workspace,
    common: Path,
    bases: Iterable[Path],
    named: Iterable[Path],
    number: int | None,
) -> tuple[list[Directory], set[Path]]:
    """Gives them, and the other clones that have a checkout named for this number."""
    clone = _real(workspace.path)
    registered = (_linked(own / "gitdir") for own in _entries(common / "worktrees"))
    paths = [*(dot_git.parent for dot_git in registered if dot_git), *named]
    other_clones = set()
    plain: list[Path] = []
    for base in {*map(_real, bases)}:
        for path in _entries(base):
            owner, found = _owner_of(path), _NAMED_FOR.fullmatch(path.name)
            if owner == common:
                paths.append(path)
            elif found and int(found[2]) == number:
                if owner and os.path.isdir(owner):
                    other_clones.add(owner.parent)
                elif found[1].lower() == workspace.name:
                    (paths if os.path.lexists(path / ".git") else plain).append(path)
    directories = {clone: Directory(workspace.path, clone, True, None)}
    for path in filter(_is_there, paths + plain):
        own = _linked(path / ".git") or path
        hints = filter(None, map(_NAMED_FOR.fullmatch, (path.name, own.name)))
        issue = next((int(hint[2]) for hint in hints), None)
        directories.setdefault(
            _real(path), Directory(path, _real(path), False, issue, path not in paths)
        )
    return list(directories.values()), other_clones


def worktree_base(workspace: Workspace, number: int | None) -> Path:
    """The engine leaves the owner out of a worktree's name. So if two owners' repositories have
    one name, each gets a directory, and only a worktree from before that stays where it is."""
    base = Path(os.environ.get("KESTREL_TALON_WORKTREE_BASE") or workspace.path.parent)
    owner, _, name = workspace.repo.partition("/")
    others = {it.name.lower() for it in workspace.namesakes()} - {f"{owner}__{name}".lower()}
    if not others or _owner_of(base / f"{name}-issue-{number}") == _real(workspace.path / ".git"):
        return base
    return base / f"of-{owner.lower()}"


def _owner_of(worktree: Path) -> Path | None:
    """The `.git` of the clone that it names."""
    own = _linked(worktree / ".git")
    return _real(own.parents[1]) if own and own.parent.name == "worktrees" else None


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _entries(directory: Path) -> list[Path]:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        return sorted(directory.iterdir())
    return []


def _linked(file: Path) -> Path | None:
    """A worktree and its entry in the clone each have a file that names the other."""
    named = files.line_in(file).removeprefix("gitdir: ")
    return Path(os.path.normpath(file.parent / named)) if named and "\0" not in named else None


def _is_there(path: Path) -> bool:
    """One that cannot be listed is, and an empty one is as good as gone."""
    try:
        return bool(os.listdir(path))
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
