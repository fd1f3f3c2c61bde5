"""Where a job works, and the markers that keep a second engine out of that place.

Each agent and the console has a registry of its own, so the markers lie beside the checkouts. A
marker is a link to its job's identity, and counts only while that is held.
"""

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talon_reference import files
from talon_reference.errors import Refusal
from talon_reference.jobs.identity import liveness_at

_MARKERS = ".talon-running"


@dataclass(frozen=True)
class Site:
    repo: str
    clone: Path
    number: int | None
    """Of its issue or pull request."""
    base: Path | None
    """Where its worktree goes. None if it works in the clone itself."""

    @classmethod
    def of(cls, record: Mapping[str, Any], argv: Sequence[str]) -> "Site":
        clone, after = Path(record["workspace"]), dict(itertools.pairwise(argv))
        # The engine starts in the directory above the workspaces.
        base = clone.parent.parent / after.get("--worktree-base", clone.parent)
        number = record.get("issue") or record.get("pr")
        return cls(record["repo"], clone, number, base if "--worktree" in argv else None)

    def occupant(self) -> str | None:
        """The id of a live job that works there."""
        return next(filter(None, map(_occupant, self._markers())), None)

    def refuse_if_occupied(self) -> None:
        if job_id := self.occupant():
            raise Refusal(
                f"job {job_id} is still working in the checkout that this one would use. It may "
                "be another agent's or the console's; wait for it, or cancel it there",
                state="job_already_running",
                running_job_id=job_id,
            )

    @contextlib.contextmanager
    def taken_for(self, identity: Path) -> Iterator[None]:
        """Start the job inside the block, so that nobody finds the site free meanwhile."""
        markers = self._markers()
        with contextlib.ExitStack() as locks:
            # In one order, or two launches could each wait for the other.
            for directory in sorted({marker.parent for marker in markers}):
                directory.mkdir(parents=True, exist_ok=True)
                locks.enter_context(files.locked_directory(directory))
                for marker in directory.iterdir():
                    if not _occupant(marker):
                        marker.unlink()
            self.refuse_if_occupied()
            for marker in markers:
                marker.symlink_to(identity)
            yield

    def _markers(self) -> list[Path]:
        dot_git = self.clone / ".git"
        own = Path(os.path.realpath(dot_git if dot_git.is_dir() else self.clone.parent), _MARKERS)
        markers = [own / f"issue-{self.number}"] if self.number else []
        if self.base is None:
            return [*markers, own / "clone"]
        # The engine leaves the owner out of a worktree's name.
        name = f"{self.repo.partition('/')[2].lower()}-issue-{self.number}"
        return [*markers, Path(os.path.realpath(self.base), _MARKERS, name)]


def _occupant(marker: Path) -> str | None:
    try:
        identity = marker.readlink()
        identity.lstat()
    except FileNotFoundError:  # the job never started, or has been archived
        return None
    except OSError:
        return f"unknown (see {marker})"
    return None if liveness_at(identity) == "ended" else identity.name.partition(".")[0]
