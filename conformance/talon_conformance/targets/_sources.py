"""Code on this machine that an environment was built from, and whether it has changed."""

import hashlib
import json
import os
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
    """Of a target's file or folder. A workspace above a folder may say where its parts are."""
    above = [parent / "pyproject.toml" for parent in path.resolve().parents if path.is_dir()]
    return "".join(content_digest(it) for it in (path, *filter(os.path.isfile, above)))


def content_digest(path: Path) -> str:
    """Of a file, or of what in a project folder could end up in its wheel."""
    digest = hashlib.sha256()
    if path.is_file():
        digest.update(path.read_bytes())
    elif path.is_dir() and not (path / "pyvenv.cfg").exists():
        is_project = (path / "pyproject.toml").exists() or (path / "setup.py").exists()
        skipped = _NOT_SOURCE if is_project else {"__pycache__"}
        for child in sorted(path.iterdir()):
            is_tooling = child.name.startswith(".") or child.name.endswith(".egg-info")
            loops = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
            if not (is_tooling or loops or child.name in skipped):
                digest.update(f"{child.name}\0{content_digest(child)}".encode(errors="replace"))
    return digest.hexdigest()
