"""Has uv build a target and install it, with all that it needs."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from talon_conformance import _files
from talon_conformance.errors import BadInput
from talon_conformance.targets._building import BuildWatcher
from talon_conformance.targets._cache import cache_entry
from talon_conformance.targets._edits import Build
from talon_conformance.targets._sources import Source, Stamp, local_sources, stamp_of
from talon_conformance.targets._uv import WrongPython, pythons, run_uv
from talon_simulator import _machine
from talon_simulator.errors import TargetUnusable


class Contents(BaseModel):
    """What of this machine an environment holds."""

    revision: str | None
    """None if it may have moved, unseen, as a branch or an open requirement may."""
    archives: dict[Path, Stamp] = {}
    builds: list[Build] = []


@dataclass(frozen=True)
class Order:
    requirement: str | Path
    revision: str | None
    options: list[str]
    """Further words for `uv pip install`."""


def install(order: Order, directory: Path) -> Contents:
    """On the kit's own Python, unless the target or anything that it needs refuses that."""
    refusals = {}
    for number, python in pythons():
        if not (directory / "bin" / f"python{number}").exists():
            run_uv(str(order.requirement), "venv", "--clear", "--python", python, directory)
        try:
            return _install(order, directory)
        except WrongPython as refusal:
            refusals[number] = refusal
    reasons = "\n".join(f"On Python {number}: {refusal}" for number, refusal in refusals.items())
    raise TargetUnusable(
        f"no Python on this machine can install the target.\n{reasons}\n"
        "Put a Python that it accepts on PATH, or pass one that has it installed as --target."
    )


def install_alone(folder: Path, directory: Path) -> Build:
    """Build a folder and install it, without its dependencies."""
    with _built(folder, directory) as (wheel, build):
        _pip_install(folder, directory, "--no-deps", "--reinstall", wheel)
    assert build is not None
    return build


def _install(order: Order, directory: Path) -> Contents:
    requirement, contents = order.requirement, Contents(revision=order.revision)
    # uv keeps its build of a local project until that project's metadata changes. So each is built
    # anew once it is known to be local, which may in turn reveal others.
    rebuilt: dict[str, Source] = {}
    with _installable(requirement, directory, contents) as (wanted, own_wheel):
        while True:
            again = (f"--reinstall-package={name}" for name in rebuilt)
            _pip_install(requirement, directory, "--exact", *wanted, *order.options, *again)
            local = {k: v for k, v in local_sources(directory).items() if v.path != own_wheel}
            if local.keys() <= rebuilt.keys():
                break
            rebuilt |= local
            archives = (it.path for it in local.values() if it.kind == "archive")
            contents.archives |= {path: stamp_of(path) for path in archives}
    for source in local.values():
        if source.kind == "branch":
            contents.revision = None
        elif source.kind == "folder":
            # As a copy, even if it was declared editable: a later edit must not reach a run.
            try:
                contents.builds.append(install_alone(source.path, directory))
            except TargetUnusable:  # not every project can be built from its sdist
                _pip_install(requirement, directory, "--no-deps", "--reinstall", source.path)
                contents.revision = None
    return contents


def _pip_install(what: str | Path, directory: Path, *words: str | Path) -> None:
    run_uv(str(what), "pip", "install", "--python", directory / "bin" / "python", *words)


@contextlib.contextmanager
def _installable(
    requirement: str | Path, directory: Path, contents: Contents
) -> Iterator[tuple[list[str], Path | None]]:
    """What to ask uv for, and the target's own wheel."""
    if isinstance(requirement, str):
        yield ["--upgrade", requirement], None
        return
    declared = requirement / "pyproject.toml"
    try:
        has_table = declared.is_file() and "project" in _files.read_toml(declared)
    except BadInput as error:
        raise TargetUnusable(f"cannot install {requirement}:\n{error}") from None
    if requirement.is_file():
        contents.archives[requirement] = stamp_of(requirement)
    with _built(requirement, directory) as (wheel, build):
        contents.builds += [build] if build else []
        wanted = ["--reinstall-package", wheel.name.partition("-")[0], str(wheel)]
        # A wheel has lost `tool.uv.sources`, which say where its dependencies are.
        yield wanted + ["--requirements", str(declared)] * has_table, wheel


@contextlib.contextmanager
def _built(source: Path, directory: Path) -> Iterator[tuple[Path, Build | None]]:
    """A wheel and, of a folder, what went into it."""
    if source.suffix == ".whl" and source.is_file():
        yield source, None
        return
    with _machine.scratch_directory() as out:
        # One at a time, since setuptools lays out an sdist in the folder itself.
        with cache_entry("builds", source):
            watcher = BuildWatcher(source, time.time_ns()) if source.is_dir() else None
            # By way of an sdist, or setuptools would pack what is left in the folder's build/.
            steps = [] if watcher else ["--wheel"]
            python = directory / "bin" / "python"
            run_uv(str(source), "build", *steps, "--python", python, "--out-dir", out, source)
            (wheel,) = out.glob("*.whl")
            build = watcher.build(next(out.glob("*.tar.gz")), wheel) if watcher else None
        yield wheel, build
