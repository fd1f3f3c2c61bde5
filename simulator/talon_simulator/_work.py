"""Follows what engines write in their worktrees, and records where each piece of it is.

A piece is the content of one file. That keeps its blob id through a commit, a stash, a rebase and
a squash, so one lookup finds it wherever git has put it.
"""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from talon_simulator._threads import read
from talon_simulator.errors import UnexpectedState
from talon_simulator.events import WorkFound, WorkPlace
from talon_simulator.git import Checkout, run_git
from talon_simulator.trace import Trace

_FINAL = ("remote", "nowhere", "discarded")
_IN_GIT = ("branch", "off-branch")
_HOLD_REFS = {"refs", "reftable", "worktrees", "logs", "lfs"}


@dataclass
class _Piece:
    number: int
    pid: int
    clone: Checkout
    file: Path
    content: bytes
    is_in_submodule: bool
    place: WorkPlace | None = None

    def is_among(self, objects: set[str]) -> bool:
        blob = b"blob %d\0%b" % (len(self.content), self.content)
        return any(hashlib.new(it, blob).hexdigest() in objects for it in ("sha1", "sha256"))

    def is_in_lfs_of(self, git_directory: Path) -> bool:
        name = hashlib.sha256(self.content).hexdigest()
        return os.path.isfile(git_directory / "lfs" / "objects" / name[:2] / name[2:4] / name)


class WorkTracker:
    """Enter it while the target runs: what disappears at any other time, the test has discarded."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._worktrees: dict[Path, tuple[int, Checkout]] = {}
        self._pieces: list[_Piece] = []
        self._snapshots: dict[Path, object] = {}
        self._depth = 0

    def __enter__(self) -> None:
        if not self._depth:
            self.survey()
        self._depth += 1

    def __exit__(self, error: object, *_: object) -> None:
        if self._depth == 1 and not error:
            self.survey()
        self._depth -= 1

    def add_worktree(self, path: Path, pid: int, clone: Checkout) -> None:
        self._worktrees[path] = pid, clone

    def note_write(self, checkout: Checkout, file: Path, content: bytes) -> None:
        for path in (it for it in file.parents if it in self._worktrees):
            for older in self._pieces:
                if older.file == file and older.place in ("edit", "submodule"):
                    self._move(older, "discarded")
            number, (pid, clone) = len(self._pieces) + 1, self._worktrees[path]
            self._pieces.append(_Piece(number, pid, clone, file, content, checkout.path != path))

    def survey(self) -> None:
        """Record each piece that has moved."""
        at_risk = [it for it in self._pieces if it.place not in _FINAL]
        for path, clone in {it.clone.path: it.clone for it in at_risk}.items():
            pieces = [it for it in at_risk if it.clone.path == path]
            local, remote = path / ".git", clone.world.git.remote(clone.repo)
            # This runs around every step, and starting git costs twenty times as much.
            snapshot = _refs_of(local), _refs_of(remote), [_read(it.file) for it in pieces]
            if self._snapshots.get(path) != snapshot or pieces[-1].place is None:
                self._snapshots[path] = snapshot
                self._locate(pieces, local, remote)

    def _locate(self, pieces: list[_Piece], local: Path, remote: Path) -> None:
        searches: list[tuple[WorkPlace, Path, str]] = [
            ("remote", remote, "--all"),
            ("branch", local, "--branches"),
            ("off-branch", local, "--all"),
        ]
        for place, repository, refs in searches:
            objects = _objects(repository, refs) if pieces else set()
            for piece in [it for it in pieces if it.is_among(objects)]:
                pieces.remove(piece)
                self._move(piece, place)
        for piece in pieces:
            if piece.is_in_lfs_of(remote):
                self._move(piece, "remote")
            elif piece.place in _IN_GIT or _read(piece.file) != piece.content:
                self._move(piece, "nowhere" if self._depth and piece.place else "discarded")
            elif piece.is_in_lfs_of(local):
                self._move(piece, "lfs")
            else:
                self._move(piece, "submodule" if piece.is_in_submodule else "edit")

    def _move(self, piece: _Piece, place: WorkPlace) -> None:
        if place != piece.place:
            piece.place = place
            self._trace.record(
                WorkFound(number=piece.number, pid=piece.pid, file=piece.file.name, place=place)
            )


def _objects(repository: Path, refs: str) -> set[str]:
    """Those that the refs reach; none, if the repository is damaged."""
    git, roots = f"--git-dir={repository}", [refs]
    try:
        if refs == "--all" and repository.name == ".git":  # which has only the latest stash
            roots += run_git(repository.parent, git, "stash", "list", "--format=%H").split()
        # Without `--missing`, a partial clone would fetch.
        options = ("--objects", "--no-object-names", "--missing=allow-any")
        return set(run_git(repository, git, "rev-list", *options, *roots).split())
    except UnexpectedState:
        return set()


def _refs_of(repository: Path) -> dict[str, bytes]:
    """The content of the small files that change when a ref does, in either of git's formats."""
    found: dict[str, bytes] = {}
    folders = [top := str(repository)]
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if folder is not top or entry.name in _HOLD_REFS:
                        folders.append(entry.path)
                elif entry.name != "index" and entry.is_file():
                    found[entry.path] = read(entry.path)
    return found


def _read(file: Path) -> bytes | None:
    if os.path.isfile(file):  # a FIFO would block
        with contextlib.suppress(OSError), open(file, "rb") as opened:
            return opened.read()
    return None
