"""Code on this machine that an environment was built from, and whether it has changed."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

_NOT_SOURCE = {"__pycache__", "build", "dist", "node_modules"}


@dataclass(frozen=True)
class Source:
    """A folder, an archive or a git branch, from which a distribution was installed."""

    path: str
    kind: Literal["copy", "editable", "branch"]
    digest: str

    @property
    def is_current(self) -> bool:
        return self.kind != "branch" and self.digest == content_digest(Path(self.path))


def local_sources(environment: Path) -> dict[str, Source]:
    """By distribution. The installer's own records say so, however a dependency was declared."""
    found = {}
    places = [str(path) for path in environment.glob("lib/python*/site-packages")]
    for distribution in distributions(path=places):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        url, git = urlsplit(origin.get("url", "")), origin.get("vcs_info")
        if url.scheme != "file" or (git and git.get("requested_revision") == git["commit_id"]):
            continue
        path = unquote(url.path)
        if git:
            found[distribution.name] = Source(path, "branch", "")
        elif origin.get("dir_info", {}).get("editable"):
            found[distribution.name] = Source(path, "editable", content_digest(Path(path)))
        else:
            found[distribution.name] = Source(path, "copy", content_digest(Path(path)))
    return found


def revision_of(path: Path) -> str:
    """Of a file, or of the workspaces above a folder, which may say where its parts are."""
    if path.is_file():
        return content_digest(path)
    above = [parent / "pyproject.toml" for parent in path.resolve().parents]
    return "folder" + "".join(content_digest(it) for it in above if it.is_file())


def project_files(path: Path) -> Iterator[Path]:
    """A file, or what in a project folder could end up in its wheel."""
    if path.is_file():
        yield path
    elif path.is_dir() and not (path / "pyvenv.cfg").exists():
        is_project = (path / "pyproject.toml").exists() or (path / "setup.py").exists()
        skipped = _NOT_SOURCE if is_project else {"__pycache__"}
        for child in sorted(path.iterdir()):
            is_tooling = child.name.startswith(".") or child.name.endswith(".egg-info")
            loops = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
            if not (is_tooling or loops or child.name in skipped):
                yield from project_files(child)


def is_built(inside: Path) -> bool:
    """Whether a build or a tool writes this path in a project folder."""
    is_tooling = any(it.startswith(".") or it.endswith(".egg-info") for it in inside.parts)
    return is_tooling or inside.parts[0] in _NOT_SOURCE


def content_digest(path: Path) -> str:
    digest = hashlib.sha256()
    for file in project_files(path):
        digest.update(os.fsencode(file.relative_to(path)) + b"\0")
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()
