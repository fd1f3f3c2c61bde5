"""Cached virtual environments, built by uv."""

import contextlib
import fcntl
import hashlib
import json
import shutil
import sys
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from talon_conformance._files import cache_directory
from talon_conformance.targets._edits import Build, digests_of
from talon_conformance.targets._sources import Source, local_sources
from talon_conformance.targets._uv import WrongPython, pythons, run_uv
from talon_simulator import _machine
from talon_simulator.errors import MachineUnfit, TargetUnusable

Notify = Callable[[str], None]

_SUPPORT = ("time-machine", "respx", "coverage")
_CACHE_REMEDY = "set TALON_CONFORMANCE_CACHE to another directory"
_SOURCES, _BUILD = "sources.json", "build.json"


@contextlib.contextmanager
def cache_entry(kind: str, *key: object) -> Iterator[Path]:
    """A place in the cache, to be used by one process at a time. It may not exist yet."""
    parent = cache_directory() / kind
    name = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    try:
        parent.mkdir(parents=True, exist_ok=True)
        lock = (parent / f"{name}.lock").open("w")
    except OSError as error:
        problem = f"cannot write to the cache {cache_directory()}: {error.strerror}"
        raise MachineUnfit(f"{problem}; {_CACHE_REMEDY}") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield parent / name


def check_cache(*, holds_programs: bool) -> None:
    """Before anything is added to it."""
    _machine.check_room(cache_directory(), _CACHE_REMEDY)
    if holds_programs:
        _machine.check_programs_run(cache_directory(), _CACHE_REMEDY)


def build(
    requirement: str | Path,
    *,
    revision: str | None,
    also: list[str],
    constraints: Path | None,
    notify: Notify,
    overrides: Path | None = None,
) -> Path:
    """The directory of an environment that holds `requirement`.

    It is installed again whenever `revision` or a local dependency differs from the last time,
    and always if `revision` is None: a branch or an open requirement may have moved. Of a folder,
    only what has changed in it is installed again.
    """
    pins = constraints.read_text() if constraints else ""
    python_id = (sys.base_prefix, sys.version)
    with cache_entry("environments", str(requirement), also, pins, python_id) as directory:
        stamp = directory / "revision"
        is_current = stamp.exists() and stamp.read_text() == revision and _is_current(directory)
        if is_current and isinstance(requirement, Path) and requirement.is_dir():
            is_current = _follow_edits(directory, requirement, notify)
        if is_current:
            return directory
        check_cache(holds_programs=True)
        notify(f"Installing {requirement}")
        stamp.unlink(missing_ok=True)
        shutil.rmtree(directory / "agents", ignore_errors=True)
        others = [*(["--constraint", constraints.as_uri()] if constraints else []), *also]
        others += ["--overrides", overrides.as_uri()] if overrides else []
        sources = _install_on_a_fitting_python(directory, requirement, others)
        (directory / _SOURCES).write_text(json.dumps([asdict(it) for it in sources]))
        stamp.write_text(revision or "")
        return directory


def _follow_edits(directory: Path, folder: Path, notify: Notify) -> bool:
    """Bring the folder's own code up to date. False if its dependencies need that too."""
    record, python = directory / _BUILD, directory / "bin" / "python"
    try:
        built = Build.model_validate_json(record.read_bytes())
    except (FileNotFoundError, ValueError):
        return False
    if (now := digests_of(folder)) == built.digests:
        return True
    (site_packages,) = directory.glob("lib/python*/site-packages")
    record.unlink()  # an update that is cut short must not pass for the earlier state
    shutil.rmtree(directory / "agents", ignore_errors=True)
    if not built.carry_over(folder, now, site_packages):
        notify(f"Building {folder}")
        try:
            with _wheel(folder, python) as wheel:
                needs, built = built.needs, Build.of(now, wheel)
                if built.needs != needs:
                    return False
                words = ("--python", python, "--no-deps", "--reinstall", wheel)
                run_uv(str(folder), "pip", "install", *words)
        except WrongPython:
            return False
    record.write_text(built.model_dump_json())
    return True


def _is_current(directory: Path) -> bool:
    if not (directory / "bin" / "python").exists():
        return False
    if not (directory / _SOURCES).exists():  # an earlier kit built it
        return not local_sources(directory)
    recorded = json.loads((directory / _SOURCES).read_bytes())
    return all(Source(**fields).is_current for fields in recorded)


def _install_on_a_fitting_python(
    directory: Path, requirement: str | Path, others: list[str]
) -> list[Source]:
    """The kit's own Python, unless the target or anything that it needs refuses that."""
    refusals = {}
    for number, python in pythons():
        if not (directory / "bin" / f"python{number}").exists():
            run_uv(str(requirement), "venv", "--clear", "--python", python, directory)
        try:
            return _install(directory, requirement, others)
        except WrongPython as refusal:
            refusals[number] = refusal
    reasons = "\n".join(f"On Python {number}: {refusal}" for number, refusal in refusals.items())
    raise TargetUnusable(
        f"no Python on this machine can install the target.\n{reasons}\n"
        "Put a Python that it accepts on PATH, or pass one that has it installed as --target."
    )


def _install(directory: Path, requirement: str | Path, others: list[str]) -> list[Source]:
    python = directory / "bin" / "python"

    def install(*words: str | Path) -> None:
        run_uv(str(requirement), "pip", "install", "--python", python, *words)

    # uv keeps its build of a local project until that project's metadata changes. So each is built
    # anew once it is known to be local, which may in turn reveal others.
    rebuilt: dict[str, Source] = {}
    folder = requirement if isinstance(requirement, Path) and requirement.is_dir() else None
    # Before the build, so that a file which is saved during it counts as changed afterwards.
    digests = digests_of(folder) if folder else {}
    with _installable(requirement, python) as (wanted, own_wheel):
        if folder and own_wheel:
            (directory / _BUILD).write_text(Build.of(digests, Path(own_wheel)).model_dump_json())
        while True:
            install("--exact", *wanted, *others, *(f"--reinstall-package={it}" for it in rebuilt))
            local = {k: v for k, v in local_sources(directory).items() if v.path != own_wheel}
            if local.keys() <= rebuilt.keys():
                break
            rebuilt = local | rebuilt
    for name, source in local.items():
        if source.kind == "copy" and Path(source.path, "build").is_dir():
            # Not every project can be built from its sdist. Its build in place then stands.
            with contextlib.suppress(TargetUnusable), _wheel(Path(source.path), python) as wheel:
                install("--no-deps", f"--reinstall-package={name}", wheel)
    return [rebuilt[name] for name in local]


@contextlib.contextmanager
def _installable(requirement: str | Path, python: Path) -> Iterator[tuple[list[str], str | None]]:
    """What to ask uv for, and the path of the target's own wheel."""
    if isinstance(requirement, str):
        yield ["--upgrade", requirement], None
        return
    with _wheel(requirement, python) as wheel:
        wanted = ["--reinstall-package", wheel.name.partition("-")[0], str(wheel)]
        declared = requirement / "pyproject.toml"
        if declared.is_file() and "project" in tomllib.loads(declared.read_text("utf-8-sig")):
            # A wheel has lost `tool.uv.sources`, which say where its dependencies are.
            wanted += ["--requirements", str(declared)]
        yield wanted, str(wheel)


@contextlib.contextmanager
def _wheel(source: Path, python: Path) -> Iterator[Path]:
    if source.suffix == ".whl" and source.is_file():
        yield source
        return
    with _machine.scratch_directory() as built:
        # By way of an sdist, or setuptools would pack what is left in the folder's build/.
        steps = [] if source.is_dir() else ["--wheel"]
        run_uv(str(source), "build", *steps, "--python", python, "--out-dir", built, source)
        (wheel,) = built.glob("*.whl")
        yield wheel


def support_for(python: Path, abi: str) -> Path:
    """What a host process needs, kept beside the target's environment so as not to change it."""
    wanted = [f"{name}=={version(name)}" for name in _SUPPORT]
    with cache_entry("support", abi, wanted) as directory:
        if not (directory / "complete").exists():
            check_cache(holds_programs=True)
            options: list[str | Path] = ["--python", python, "--target", directory, "--no-deps"]
            run_uv(" and ".join(wanted), "pip", "install", *options, *wanted)
            (directory / "complete").touch()
        return directory
