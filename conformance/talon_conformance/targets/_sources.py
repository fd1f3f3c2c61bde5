"""Code on this machine that an environment was built from."""

import contextlib
import hashlib
import json
import os
import subprocess
from collections.abc import Iterable, Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

_OUTPUT = {"build", "dist", "node_modules"}
_MARKS_OF_TOOLING = {"CACHEDIR.TAG", "pyvenv.cfg"}


class Source(NamedTuple):
    path: Path
    kind: Literal["folder", "archive", "branch"]


class Stamp(NamedTuple):
    """All of a file that reaches an environment."""

    digest: str
    executable_bits: int

    @classmethod
    def of(cls, content: bytes, mode: int) -> "Stamp":
        return cls(hashlib.sha256(content).hexdigest(), mode & 0o111)


NO_FILE = Stamp("", -1)


def stamp_of(path: Path) -> Stamp:
    with contextlib.suppress(OSError):
        if path.is_file():  # to read a pipe would wait for ever
            return Stamp.of(path.read_bytes(), path.stat().st_mode)
    return NO_FILE


def local_sources(environment: Path) -> dict[str, Source]:
    """By distribution. The installer's own records say so, however a dependency was declared."""
    found = {}
    places = [str(path) for path in environment.glob("lib/python*/site-packages")]
    for distribution in distributions(path=places):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        url, git = urlsplit(origin.get("url", "")), origin.get("vcs_info")
        if url.scheme == "file" and not (git and git.get("requested_revision") == git["commit_id"]):
            path = Path(unquote(url.path))
            found[distribution.name] = Source(
                path, "branch" if git else "folder" if path.is_dir() else "archive"
            )
    return found


def surroundings_of(folder: Path) -> list[Path]:
    """The files above a project that a build may consult: a workspace's, and git's."""
    names = ("pyproject.toml", "uv.toml", ".gitignore")
    return [parent / name for parent in folder.parents for name in names]


def git_state_of(folder: Path) -> str:
    """What a build may take from git: a version, and the list of files."""
    digest = hashlib.sha256()
    for words in (["describe", "--tags", "--always", "--long"], ["ls-files", "-z"]):
        with contextlib.suppress(FileNotFoundError):
            digest.update(subprocess.run(["git", *words], cwd=folder, capture_output=True).stdout)
    return digest.hexdigest()


def names_in(folder: Path) -> set[str]:
    """Every path in a project but what lies in the folders of tools, which may be huge."""
    found: set[str] = set()
    for parent, folders, files in os.walk(folder):  # which passes over what it cannot read
        inside = Path(parent).relative_to(folder)
        if inside.parts and not _MARKS_OF_TOOLING.isdisjoint(files):
            folders.clear()
            continue
        found.update(_sources_among(inside, [*folders, *files]))
        is_at_the_top = not inside.parts
        folders[:] = [
            it
            for it in folders
            if not (is_built(inside / it) or (is_at_the_top and it.startswith(".")))
        ]
    return found


def names_directly_in(folder: Path, parts: Iterable[str]) -> Iterator[str]:
    """In these folders of a project, wherever they are."""
    for part in parts:
        with contextlib.suppress(OSError):
            yield from (f"{part}/{it}" for it in os.listdir(folder / part) if not _is_generated(it))


def is_built(inside: Path) -> bool:
    """Whether a build or a tool usually writes this path in a project folder."""
    return inside.parts[0] in _OUTPUT or any(map(_is_generated, inside.parts))


def _sources_among(inside: Path, names: list[str]) -> Iterator[str]:
    return (str(inside / it) for it in names if not is_built(inside / it))


def _is_generated(name: str) -> bool:
    return name in ("__pycache__", "node_modules") or name.endswith(".egg-info")
