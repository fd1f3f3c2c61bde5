"""Carries an edit in a project folder into its environment, where no build is needed for that.

A build takes seconds, and most edits change only a file that it would copy as it is. Which files
those are is read from the sdist and the wheel that the backend made. Whenever an edit might do
more than that, as when a file comes or goes, the answer is to build.
"""

import re
from pathlib import Path

from pydantic import BaseModel

from talon_conformance.targets._sources import (
    Stamp,
    git_state_of,
    names_directly_in,
    names_in,
    stamp_of,
)


class Build(BaseModel):
    """What a folder held when its wheel was built, and which of that went into the wheel."""

    folder: Path
    names: set[str]
    packed_folders: set[str]
    """Those from which the sdist has a file."""
    steering: dict[str, Stamp]
    """The files that may do more than be copied, by path from the folder."""
    copied: dict[str, Stamp]
    """The other files that the wheel has."""
    origins: dict[str, str]
    """By path in site-packages, the file that it is a copy of."""
    git_state: str | None
    """None if the build has no use for git."""
    is_settled: bool
    """False if files came or went while the backend was looking."""
    version: str
    needs: list[str]
    """All that decides which dependencies are installed."""

    def edits(self) -> set[str] | None:
        """The copied files that have changed since, or None if something else has."""
        folder = self.folder
        is_alike = (
            self.is_settled
            and self.names == names_in(folder).union(names_directly_in(folder, self.packed_folders))
            and all(stamp_of(folder / name) == then for name, then in self.steering.items())
            and (self.git_state is None or self.git_state == git_state_of(folder))
        )
        edited = (name for name, then in self.copied.items() if stamp_of(folder / name) != then)
        return set(edited) if is_alike else None

    def carry_over(self, edited: set[str], site_packages: Path) -> list[Path] | None:
        """Gives the files that it has replaced, or None if only a build can tell what to do."""
        copies = {site_packages / it: name for it, name in self.origins.items() if name in edited}
        try:
            contents = {name: (self.folder / name).read_bytes() for name in edited}
            now = {it: Stamp.of(contents[it], (self.folder / it).stat().st_mode) for it in edited}
            if any(now[it].executable_bits != self.copied[it].executable_bits for it in edited):
                return None
            if any(self._states_another_version(it, contents[name]) for it, name in copies.items()):
                return None
        except OSError:
            return None
        for installed, name in copies.items():
            _replace(installed, contents[name])
        self.copied |= now
        return list(copies)

    def places(self, site_packages: Path) -> dict[Path, Path]:
        """By each installed package or module, where it is in the folder."""
        tops = ((it.split("/")[0], origin.removesuffix(it)) for it, origin in self.origins.items())
        return {site_packages / top: self.folder / above / top for top, above in set(tops)}

    def _states_another_version(self, installed: Path, content: bytes) -> bool:
        """A build may take its version from a module."""
        stated = rf"""version\w*\s*[:=]|["']{re.escape(self.version)}["']"""
        states_it = re.compile(stated.encode(), re.IGNORECASE).search
        old, new = installed.read_bytes().split(b"\n"), content.split(b"\n")
        return list(filter(states_it, old)) != list(filter(states_it, new))


def _replace(installed: Path, content: bytes) -> None:
    mode = installed.stat().st_mode
    installed.unlink()  # it may be a hard link into uv's cache
    installed.write_bytes(content)
    installed.chmod(mode)
    # Python would trust byte code from the same second, for a source of the same size.
    for compiled in installed.parent.glob("__pycache__/*.pyc"):
        if compiled.name.partition(".")[0] == installed.stem:
            compiled.unlink()
