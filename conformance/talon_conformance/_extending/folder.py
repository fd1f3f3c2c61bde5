"""Adds a project's folder to the contract and to every world, for the rest of this process."""

import functools
import os
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from talon_conformance import catalogue
from talon_conformance._extending import clauses_file, code, engine_file, invariants_file, settings
from talon_conformance._extending.clauses_file import ClausesFile
from talon_conformance._report.model import Waiver
from talon_conformance._selection import digest_of
from talon_conformance.errors import BadInput, ProjectFault, unknown
from talon_simulator.simulator import PREPARATIONS
from talon_simulator.world import World

SCENARIOS = "scenarios"
_PREPARE = "prepare.py"
_TABLES = {"clause": clauses_file.NAME, "waiver": clauses_file.NAME, "flag": engine_file.NAME}


@dataclass(frozen=True)
class Folder:
    path: Path
    """Absolute, without symbolic links."""
    clauses: ClausesFile
    stamp: str
    """Of its files when they were loaded."""

    @property
    def has_changed(self) -> bool:
        return self.stamp != _stamp_of(self.path)

    def waivers(self, cases: Collection[str], rules: Collection[str]) -> list[Waiver]:
        path = code.shown(self.path / clauses_file.NAME)
        return clauses_file.waivers_of(self.clauses, path, cases, rules)

    def conftests(self) -> dict[Path, ModuleType]:
        return {it: code.imported(it) for it in sorted(self.path.rglob("conftest.py"))}


_loaded: list[Folder] = []


def loaded() -> Folder | None:
    return next(iter(_loaded), None)


def loaded_path() -> Path | None:
    """For `load` in a worker process."""
    return _loaded[0].path if _loaded else None


def holds(path: Path) -> bool:
    return any(path.is_relative_to(it.path) for it in _loaded)


def load(named: Path | None) -> None:
    if named is None or _loaded:
        return
    if not named.is_dir():
        raise BadInput(f"{settings.PLACE}: extend: there is no folder {named}; `init` creates it")
    path = named.resolve()
    stamp, clauses = _stamp_of(path), ClausesFile()
    _refuse_misplaced_files(named)
    if (file := named / clauses_file.NAME).exists():
        clauses = clauses_file.read(file)
    if (file := named / engine_file.NAME).exists():
        additions = engine_file.read(file)
        PREPARATIONS.append(lambda world: setattr(world.engine, "additions", additions))
    catalogue.CLAUSES.update({it.id: it for it in clauses.own_clauses()})
    catalogue.PROMISES.update({it.id: it for it in clauses.own_promises()})
    sys.path.append(str(path))  # for the helper modules that lie beside its cases
    if (file := path / invariants_file.NAME).exists():
        invariants_file.load(file)
    if (file := path / _PREPARE).exists():
        if not callable(getattr(code.imported(file), "prepare", None)):
            raise ProjectFault(f"{code.shown(file)}: it has no function prepare(world)")
        PREPARATIONS.append(functools.partial(_prepare, file))
    _loaded.append(Folder(path, clauses, stamp))


def _prepare(file: Path, world: World) -> None:
    with code.blamed_on(file):
        code.imported(file).prepare(world)


def _refuse_misplaced_files(folder: Path) -> None:
    """Such a file would be passed over, and the gate would be green without it."""
    for path in folder.iterdir():
        if path.name.lower() in ("scenario", SCENARIOS) and path.name != SCENARIOS:
            raise BadInput(f"{path}: {unknown('folder', path.name, [SCENARIOS])}")
        if path.suffix.lower() != ".toml" or path.name in _TABLES.values():
            continue
        lines = path.read_bytes().replace(b" ", b"").splitlines()
        homes = {f"[[{key}]]": name for key, name in _TABLES.items()}
        homes |= dict.fromkeys(("[[step]]", "step=["), f"{SCENARIOS}/")
        for start, home in homes.items():
            if any(line.startswith(start.encode()) for line in lines):
                raise BadInput(f"{path}: what it holds is read only from {folder / home}")


def _stamp_of(folder: Path) -> str:
    """Without what a run itself may write there, such as the baseline or a report."""
    stamps = []
    for directory, subfolders, names in os.walk(folder):
        subfolders[:] = [it for it in subfolders if not it.startswith((".", "__pycache__"))]
        for path in (Path(directory, name) for name in names):
            is_read = path.suffix == ".py" or path.name in _TABLES.values()
            if (is_read or path.parent != folder) and path.name[0] != "." and path.exists():
                stamps.append(f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}")
    return digest_of(stamps)
