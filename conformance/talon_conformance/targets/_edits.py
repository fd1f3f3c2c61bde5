"""Carries an edit in a project folder into its environment, where no build is needed for that.

A build takes seconds, and most edits change only a file that it would copy as it is. Whenever an
edit might do more than that, the answer is to build.
"""

import hashlib
import re
import zipfile
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from talon_conformance.targets._sources import project_files

_RECIPES = ("pyproject.toml", "setup.py", "setup.cfg", "hatch.toml", "uv.toml", "MANIFEST.in")
# What a backend may read or compile without being told to.
_BUILD_INPUT = re.compile(
    r"\.(py|pyx|pxd|c|cc|cpp|h|rs)$|(^|/)(requirements|version|\.gitignore)[^/]*$", re.IGNORECASE
)


class Build(BaseModel):
    """What a folder held when its wheel was built, and which of that went into the wheel."""

    digests: dict[str, str]
    """By path in the folder."""
    copies: dict[str, str] | None
    """Each copied file's path in site-packages. None if the wheel holds anything but copies."""
    version: str
    needs: list[str]
    """All that decides which dependencies are installed."""

    @classmethod
    def of(cls, digests: dict[str, str], wheel: Path) -> "Build":
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
            (metadata,) = (it for it in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", it))
            headers = archive.read(metadata).decode(errors="replace").partition("\n\n")[0]
            packed = {it: _digest(archive.read(it)) for it in names if ".dist-info/" not in it}
        needs = re.findall(r"^(?:Name|Requires-[\w-]+):.*", headers, re.MULTILINE)
        needs += [digests.get(name, "") for name in _RECIPES]
        version = wheel.name.split("-")[1]
        return cls(digests=digests, copies=_copies(digests, packed), version=version, needs=needs)

    def carry_over(self, folder: Path, now: dict[str, str], site_packages: Path) -> bool:
        """Make the environment what a build of `now` would. False if that takes a build."""
        changed = {name for name, _ in self.digests.items() ^ now.items()}
        if self.copies is None:
            return not changed
        edited = {it: (folder / it).read_bytes() for it in changed & now.keys() & set(self.copies)}
        recipe = _recipe_of(folder)
        if any(self._may_steer_a_build(name, recipe) for name in changed - edited.keys()):
            return False
        for name, content in edited.items():
            installed = site_packages / self.copies[name]
            if not installed.is_file() or self._may_change_metadata(installed, content, recipe):
                return False
        self.digests = now | {name: _digest(content) for name, content in edited.items()}
        for name, content in edited.items():
            _replace(site_packages / self.copies[name], content)
        return True

    def _may_steer_a_build(self, name: str, recipe: str) -> bool:
        parts = PurePosixPath(name).parts
        packaged = {PurePosixPath(it).parts[0] for it in self.copies or ()}
        is_named = any(part in recipe for part in parts)
        return (
            name in _RECIPES or parts[0] in packaged or is_named or bool(_BUILD_INPUT.search(name))
        )

    def _may_change_metadata(self, installed: Path, content: bytes, recipe: str) -> bool:
        """A build may take its version from a module, or its requirements from a packaged file."""
        if installed.suffix != ".py":
            return installed.name in recipe
        stated = rf"""version\w*\s*[:=]|["']{re.escape(self.version)}["']"""
        states_it = re.compile(stated.encode(), re.IGNORECASE).search
        old, new = installed.read_bytes().split(b"\n"), content.split(b"\n")
        return list(filter(states_it, old)) != list(filter(states_it, new))


def digests_of(folder: Path) -> dict[str, str]:
    files = [*project_files(folder), *folder.glob(".gitignore")]
    return {path.relative_to(folder).as_posix(): _digest(path.read_bytes()) for path in files}


def _copies(digests: dict[str, str], packed: dict[str, str]) -> dict[str, str] | None:
    copies = {}
    for name, digest in packed.items():
        origins = [
            it for it, own in digests.items() if own == digest and f"/{it}".endswith(f"/{name}")
        ]
        if len(origins) != 1:
            return None
        copies[origins[0]] = name
    return copies


def _recipe_of(folder: Path) -> str:
    paths = (folder / name for name in _RECIPES)
    return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())


def _replace(installed: Path, content: bytes) -> None:
    mode = installed.stat().st_mode
    installed.unlink()  # it may be a hard link into uv's cache
    installed.write_bytes(content)
    installed.chmod(mode)
    # Python would trust byte code from the same second, for a source of the same size.
    for compiled in installed.parent.glob("__pycache__/*.pyc"):
        if compiled.name.partition(".")[0] == installed.stem:
            compiled.unlink()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
