"""Keeps track of each commit and edit that a story's engines have made."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from talon_conformance._invariants import marks
from talon_simulator import git_states
from talon_simulator.git import run_git
from talon_simulator.world import World

Place = Literal["remote", "machine", "nowhere", "discarded"]


@dataclass
class Piece:
    """A `commit`, or else a `file` with its `content`."""

    what: str
    issue: int
    pid: int
    clause: str
    repo: str
    commit: str = ""
    file: Path | None = None
    content: bytes = b""
    is_lfs: bool = False
    place: Place | None = None


class Work:
    def __init__(self, world: World) -> None:
        self._world = world
        self.pieces: list[Piece] = []

    def survey(self) -> None:
        """Record what has moved since the last survey."""
        # No step takes work off the remote again.
        if not (at_risk := [it for it in self.pieces if it.place in (None, "machine")]):
            return
        for repo in dict.fromkeys(it.repo for it in at_risk):
            self._survey(repo, [it for it in at_risk if it.repo == repo])
        self._world.trace.record(marks.StepEnded())

    def _survey(self, repo: str, at_risk: list[Piece]) -> None:
        git = self._world.git
        pushed = set(run_git(git.remote(repo), "rev-list", "--all").split())
        clone = git.workspace(repo)
        kept = {*clone.git("rev-list", "--all").split()}
        if any(it.commit and it.commit not in kept for it in at_risk):
            kept |= {*clone.git("stash", "list", "--format=%H").split()}
        for piece in at_risk:
            if piece.commit:
                is_pushed, is_kept = piece.commit in pushed, piece.commit in kept
            else:
                assert piece.file is not None
                is_kept = piece.file.is_file() and piece.file.read_bytes() == piece.content
                is_pushed = piece.is_lfs and git_states.has_lfs_content(
                    self._world, repo, piece.content
                )
            self._move(piece, "remote" if is_pushed else "machine" if is_kept else "nowhere")

    def forget(self, pid: int) -> None:
        for piece in self.pieces:
            if piece.pid == pid:
                self._move(piece, "discarded")

    def _move(self, piece: Piece, place: Place) -> None:
        if place != piece.place:
            piece.place = place
            self._world.trace.record(
                marks.WorkFound(
                    what=piece.what,
                    issue=piece.issue,
                    pid=piece.pid,
                    clause=piece.clause,
                    place=place,
                    repo=piece.repo,
                )
            )
