"""Cached virtual environments. None changes while a run uses it.

A target has as many as its runs have ever needed at once, which is usually one. A run leases one
that holds the code as it is now. If there is none, it first brings one up to date that nobody has
leased.
"""

import itertools
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from talon_conformance.targets import _cache
from talon_conformance.targets._installing import Contents, Order, install, install_alone
from talon_conformance.targets._sources import stamp_of
from talon_conformance.targets._uv import WrongPython, run_uv
from talon_simulator._seal import Seal, files_below, is_intact
from talon_simulator.installation import Installation

Notify = Callable[[str], None]

_SUPPORT = ("time-machine", "respx", "coverage")
_CONTENTS, _AGENTS = "contents.json", "agents"


class Environment:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.contents = Contents(revision=None)
        self._seal = Seal.read(directory)
        try:
            self.contents = Contents.model_validate_json((directory / _CONTENTS).read_bytes())
        except (OSError, ValueError):
            self._seal = None

    def places(self) -> dict[Path, Path]:
        """By each package that was built from a folder, where it is in that folder."""
        each = (build.places(self._site_packages) for build in self.contents.builds)
        return {installed: source for places in each for installed, source in places.items()}

    def is_current(self, order: Order) -> bool:
        return (
            self._suits(order)
            and all(build.edits() == set() for build in self.contents.builds)
            and self._damage() == []
        )

    def update(self, order: Order, notify: Notify) -> None:
        damage = self._damage()
        if damage == [] and self._suits(order) and self._follow_edits(notify):
            return
        _cache.check_cache(holds_programs=True)
        notify(f"Installing {order.requirement}")
        if any(it.is_file() and it.stat().st_nlink > 1 for it in damage or ()):
            # It is a hard link, so the file in uv's cache is damaged too.
            order = replace(order, options=[*order.options, "--no-cache"])
        # uv would take a dependency that was built from a folder for any release of its version.
        has_built_others = any(it.folder != order.requirement for it in self.contents.builds)
        self._forget_agents()
        if self._seal:
            self._seal.remove()
        if damage != [] or has_built_others:
            shutil.rmtree(self.directory, ignore_errors=True)
        self.contents = install(order, self.directory)
        self._save(Seal.of(self.directory))

    @property
    def _site_packages(self) -> Path:
        return next(self.directory.glob("lib/python*/site-packages"))

    def _suits(self, order: Order) -> bool:
        """Whether all is current but, it may be, the code in its folders."""
        archives = self.contents.archives
        return (
            order.revision is not None
            and order.revision == self.contents.revision
            and all(stamp_of(path) == then for path, then in archives.items())
        )

    def _damage(self) -> list[Path] | None:
        """None if it was never finished."""
        if self._seal is None:
            return None
        if not (names := self._seal.damaged()):
            # What a run has written beside the target's code is not in its folder.
            own = (name for it in self.places() for name in files_below(it, self.directory))
            names = [name for name in own if name not in self._seal.stamps]
        return [self.directory / name for name in names]

    def _follow_edits(self, notify: Notify) -> bool:
        """Bring the code of each folder up to date. False if dependencies need that too.

        If this is cut short, the seal no longer fits, and so all is installed again.
        """
        seal, builds = self._seal, self.contents.builds
        assert seal is not None
        has_changed = False
        for index, build in enumerate(builds):
            if (edited := build.edits()) == set():
                continue
            has_changed = True
            self._forget_agents()
            if edited and (replaced := build.carry_over(edited, self._site_packages)):
                seal.note(str(it.relative_to(self.directory)) for it in replaced)
                continue
            notify(f"Building {build.folder}")
            try:
                builds[index] = install_alone(build.folder, self.directory)
            except WrongPython:
                return False
            if builds[index].needs != build.needs:
                return False
            seal = Seal.of(self.directory)
        if has_changed:
            self._save(seal)
        return True

    def _forget_agents(self) -> None:
        """The real host's templates were made with the old code."""
        shutil.rmtree(self.directory / _AGENTS, ignore_errors=True)

    def _save(self, seal: Seal) -> None:
        (self.directory / _CONTENTS).write_text(self.contents.model_dump_json())
        seal.note([_CONTENTS])
        seal.write()


def lease(order: Order, key: object, notify: Notify) -> tuple[Installation, list[Path]]:
    """An installation that stays as it is while the object lives, and the folders it came from."""
    python_id = (sys.base_prefix, sys.version)
    with _cache.cache_entry("targets", str(order.requirement), key, python_id) as entry:
        for number in itertools.count():
            environment = Environment(entry / str(number))
            if not _cache.is_leased(environment.directory):
                environment.update(order, notify)
                break
            if environment.is_current(order):
                break
        directory = environment.directory
        origins = tuple((str(it), str(source)) for it, source in environment.places().items())
        installation = Installation(
            directory / "bin" / "python", cache=directory / _AGENTS, origins=origins
        )
        _cache.lease(directory, installation)
        return installation, [it.folder for it in environment.contents.builds]


def support_for(python: Path, abi: str) -> Path:
    """What a host process needs, kept beside the target's environment so as not to change it."""
    wanted = [f"{name}=={version(name)}" for name in _SUPPORT]
    with _cache.cache_entry("support", abi, wanted) as directory:
        if not is_intact(directory):
            _cache.check_cache(holds_programs=True)
            shutil.rmtree(directory, ignore_errors=True)
            # Copies, so that damage to them cannot reach uv's cache, from which they are mended.
            options: list[str | Path] = ["--target", directory, "--no-deps", "--link-mode=copy"]
            run_uv(" and ".join(wanted), "pip", "install", "--python", python, *options, *wanted)
            Seal.of(directory).write()
        return directory
