"""Finds every checkout and branch that may hold a job's work. In doubt, a place counts."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from talon_reference.git import directories
from talon_reference.git.changes import newest_mtime
from talon_reference.git.directories import Directory
from talon_reference.git.refs import Head, LeftBehind, Refs, Stash
from talon_reference.git.run import GitError
from talon_reference.git.stand_in import common_directory
from talon_reference.git.workspace import Workspace

_OF_AN_ISSUE = re.compile(r"issue-(\d{1,18})(?:-.*)?")


@dataclass(frozen=True)
class Strays:
    """An engine can also work in the clone, or in a worktree or branch of its own making. Nothing
    ties those to a job, except that they changed after its launch."""

    since: float
    in_use: frozenset[str] = frozenset()
    """The real paths in which other jobs are working."""
    known: frozenset[tuple[str, str]] | None = None
    """The paths and branches that were found at the job's end. What changed later is not its."""


@dataclass(frozen=True)
class Sought:
    number: int | None
    """Of the issue or pull request. A batch has none."""
    bases: tuple[Path, ...] = ()
    """Where engines put their worktrees."""
    named: Mapping[Path, str | None] = field(default_factory=dict)
    """The real paths that run locators have named, each with its branch."""
    in_clone: bool = False
    """Whether the work is done in the clone itself."""
    spared: frozenset[str] = frozenset()
    """Tips from before that work. A branch that the clone has left at one is somebody else's."""
    strays: Strays | None = None
    ran: tuple[range, ...] = ()
    """The seconds in which the jobs ran. What a person discards at another time is meant to go."""


@dataclass(frozen=True)
class Place:
    branch: str
    """The issue's branch, even while its checkout is on another or on none. Empty if unknown."""
    tip: str | None = None
    """None if that branch has been deleted or renamed."""
    checkout: Path | None = None
    """None if only the branch is left."""
    head: str | None = None
    stashes: tuple[Stash, ...] = ()
    left_behind: tuple[LeftBehind, ...] = ()
    damage: str | None = None
    """Why git cannot read it."""
    is_aside: bool = False
    """A stray, or a branch that the checkout has only visited."""
    is_own_repository: bool = False
    """A clone of its own, and no worktree of the workspace."""


@dataclass(frozen=True)
class Found:
    places: list[Place]
    other_clones: set[Path]
    """They have a checkout for the same number, and may be of the same repository."""


def issue_of(branch: str | None) -> int | None:
    found = _OF_AN_ISSUE.fullmatch(branch or "")
    return int(found[1]) if found else None


async def places_of(workspace: Workspace, sought: Sought) -> Found:
    refs, common = await Refs.of(workspace.path), await common_directory(workspace.path)
    found, other_clones = await asyncio.to_thread(
        directories.around, workspace, common, sought.bases, sought.named, sought.number
    )
    places: list[Place] = []
    has_branch = (sought.number or -1) in map(issue_of, [*refs.tips, *refs.broken])
    for directory in found:
        if has_branch or not directory.is_plain:
            places += await _places_in(directory, sought, refs, common)
    taken = {place.branch for place in places}
    for branch in dict.fromkeys([*refs.tips, *refs.broken, *(it.branch for it in refs.stashes)]):
        is_its = issue_of(branch) == (sought.number or -1) or branch in sought.named.values()
        if is_its and branch not in taken and not _stash_belongs_to_any(branch, taken, refs):
            places.append(_of_branch(branch, refs))
    if sought.strays:
        places += await _strays(sought.strays, found, places, refs)
    if refs.stash_damage:
        places.append(Place("", damage=refs.stash_damage))
    return Found(places, other_clones)


def _stash_belongs_to_any(name: str, branches: set[str], refs: Refs) -> bool:
    return name not in refs.tips and any(_stems_from(branch, name) for branch in branches)


def _stems_from(branch: str, name: str) -> bool:
    """The engine adds to a branch's name when it moves an attempt aside."""
    return f"{branch}-".startswith(f"{name}-")


def _of_branch(branch: str, refs: Refs) -> Place:
    stashes = tuple(stash for stash in refs.stashes if _stems_from(branch, stash.branch))
    return Place(branch, refs.tips.get(branch), stashes=stashes, damage=refs.broken.get(branch))


async def _places_in(directory: Directory, sought: Sought, refs: Refs, common: Path) -> list[Place]:
    path, number = directory.real, sought.number or -1
    is_named = sought.in_clone if directory.is_clone else path in sought.named
    current = refs.branch_in.get(path)
    # Most checkouts are plainly another issue's, and cost no further process. The clone serves
    # issue after issue, so once it is back on some other branch it is nobody's.
    is_elsewhere = issue_of(current) or (directory.is_clone and current)
    if is_elsewhere and issue_of(current) != number and not is_named:
        return []
    try:
        head = await Head.of(directory.path)
    except (GitError, OSError) as error:
        # A clone whose head is unborn has nothing to lose, and is refused as unsound anyway.
        is_its = not directory.is_clone and (issue_of(current) or directory.issue) in (None, number)
        place = _of_branch(current or sought.named.get(path) or "", refs)
        damaged = replace(place, checkout=directory.path, damage=str(error))
        return [damaged] if is_named or is_its else []
    history = list(dict.fromkeys([head.branch, *head.former_branches]))
    last_issue = next(filter(None, map(issue_of, history)), directory.issue)
    if last_issue != number and not is_named:
        return []
    if head.common != common:
        return [Place(head.branch, checkout=directory.path, is_own_repository=True)]
    its_own = (it for it in history if issue_of(it) == number or it == sought.named.get(path))
    place = _of_branch(next(its_own, head.branch), refs)
    detached = tuple(it for it in refs.stashes if not it.branch and it.parent in head.visited)
    stashes = place.stashes + detached
    left = tuple(it for it in head.left_behind if any(it.at in seconds for seconds in sought.ran))
    place = replace(
        place, checkout=directory.path, head=head.commit, stashes=stashes, left_behind=left
    )
    if directory.is_clone and not is_named:
        return [place]
    aside = [
        replace(_of_branch(name, refs), is_aside=True)
        for name in history
        if name != place.branch and (name == head.branch or not issue_of(name))
        if refs.tips.get(name) in head.visited - sought.spared
    ]
    return [place, *aside]


async def _strays(
    strays: Strays, found: list[Directory], places: list[Place], refs: Refs
) -> list[Place]:
    taken, seen = {place.branch for place in places}, {place.checkout for place in places}
    stray_places = []
    for directory in found:
        branch = refs.branch_in.get(directory.real, "")
        is_anothers = directory.issue or issue_of(branch) or str(directory.real) in strays.in_use
        if is_anothers or directory.path in seen:
            taken.add(branch)
        elif await asyncio.to_thread(_has_changed, directory.path, strays.since):
            taken.add(branch)
            place = Place(branch, refs.tips.get(branch), directory.path, is_aside=True)
            try:
                place = replace(place, head=place.tip or (await Head.of(directory.path)).commit)
            except (GitError, OSError) as error:
                place = replace(place, damage=str(error))
            stray_places.append(place)
    stray_places += [
        Place(branch, tip, is_aside=True)
        for branch, tip in refs.tips.items()
        if refs.committed_at[branch] >= int(strays.since)
        if branch not in taken and not issue_of(branch)
    ]
    clone, known = found[0].path, strays.known
    return [
        it
        for it in stray_places
        if known is None or (str(it.checkout or clone), it.branch) in known
    ]


def _has_changed(checkout: Path, since: float) -> bool:
    try:
        return newest_mtime(checkout) >= since
    except OSError:
        return True
