"""Tells the kinds of target apart, and readies each."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel

from talon_conformance import _files
from talon_conformance.errors import BadInput
from talon_conformance.targets import _cache, _environment
from talon_conformance.targets._environment import Notify
from talon_conformance.targets._installing import Order
from talon_conformance.targets._uv import without_traceback
from talon_conformance.targets.identity import TargetIdentity
from talon_simulator._machine import library_path
from talon_simulator.errors import TargetUnusable
from talon_simulator.installation import HostKind, Installation

__all__ = ["REFERENCE", "SOVEREIGN", "Target", "in_place", "resolve", "resolve_again"]

REFERENCE = "reference"
"""The name of the target that ships with the kit."""
SOVEREIGN = "0.55.3"
"""The real host, unless the target is a release that has pins of its own."""
_NEWEST = "newest"
_PINS = _files.FIXTURES / "pins"
_ARCHIVES = (".whl", ".tar.gz")
_KINDS = "reference, a requirement, a wheel, a project folder, a git URL or a Python interpreter"


class Target(BaseModel):
    """A feature that is ready to run."""

    spec: str
    """Its name, as it was given."""
    identity: TargetIdentity
    """Which build it is."""
    installation: Installation
    """Pass this to `Simulator.world`, or to an agent's `boot`."""
    code: Path | None = None
    """The package or module that holds its entry point."""
    sovereign: str | None = None
    """The version of the real host, if one was asked for."""
    surroundings: dict[str, str] = {}
    """Internal: digests of all but the Python files in `code`, by what to call each."""
    folders: list[Path] = []
    """Internal: those from which the kit has built it or its dependencies."""
    last_edit_ns: int | None = None
    """Internal: when its code was last saved, if the kit runs that code where it lies."""

    def check_unchanged(self) -> None:
        """Internal: the kit can take no snapshot in an interpreter of the user's."""
        if self.last_edit_ns is None:
            return
        now = _identify(self.spec, self.installation)
        if (now["digest"], now["last_edit_ns"]) != (self.identity.digest, self.last_edit_ns):
            raise TargetUnusable(
                f"the code in {self.spec} changed during the run, so there is no verdict. "
                "Run again, or name the project's folder, so that the kit takes a snapshot."
            )


def resolve(
    spec: str,
    host: HostKind = "simulated",
    notify: Notify = lambda _: None,
    *,
    sovereign: str | None = None,
) -> Target:
    """Install a target, named as for `--target`, unless it is cached.

    `notify` gets a line of text for each slow step. `sovereign` is a version of the real host, or
    `newest`. Raises `BadInput` for a name that is no target, and `TargetUnusable` if it cannot be
    installed. What the kit installs is a snapshot: no later edit reaches it for as long as you keep
    the target or its `installation`.
    """
    if sovereign and host != "sovereign":
        raise BadInput("--sovereign names a version of the real host, so it needs --host sovereign")
    if sovereign and not re.fullmatch(rf"{_NEWEST}|\d[\w.]*", sovereign):
        raise BadInput(f"--sovereign takes a version, such as {SOVEREIGN}, or {_NEWEST}")
    installation, folders = _install(spec.strip(), host, notify, sovereign)
    found = _identify(spec, installation)
    abi, code = found.pop("abi"), Path(found.pop("code"))
    around, last_edit_ns = found.pop("surroundings"), found.pop("last_edit_ns")
    is_the_users = not (installation.cache or installation.paths)
    if installation.python != Path(sys.executable):
        support = _environment.support_for(installation.python, abi)
        installation = replace(leased := installation, support=support)
        _cache.hand_over(leased, installation)
    identity = TargetIdentity(**found)
    return Target(
        spec=spec,
        identity=identity,
        installation=installation,
        code=code,
        sovereign=sovereign,
        surroundings=around,
        folders=folders,
        last_edit_ns=last_edit_ns if is_the_users else None,
    )


def resolve_again(elsewhere: Target, host: HostKind) -> Target:
    """Internal: ready on this machine what another machine has resolved."""
    try:
        here = resolve(elsewhere.spec, host, sovereign=elsewhere.sovereign)
    except BadInput as error:
        raise TargetUnusable(f"on a worker, {error}") from None
    if here.identity != elsewhere.identity:
        raise TargetUnusable(f"on a worker, {here.spec} has different code: {here.identity}")
    return here


def _install(
    spec: str, host: HostKind, notify: Notify, sovereign: str | None
) -> tuple[Installation, list[Path]]:
    if spec == REFERENCE and host == "simulated":
        return in_place(_files.REFERENCE), []
    path = _files.REFERENCE if spec == REFERENCE else Path(os.path.expanduser(spec)).absolute()
    pins = _PINS / "sovereign.txt" if host == "sovereign" else None
    requirement: str | Path
    if re.match(r"git\+|\w+://|git@", spec):
        requirement, revision = _url(spec)
    elif spec and path.is_file() and not spec.endswith(_ARCHIVES):
        if not os.access(path, os.X_OK):
            raise BadInput(f"{spec} is neither a wheel nor a program; a target is {_KINDS}")
        if sovereign:
            raise BadInput(
                f"{spec} is a Python interpreter, in which the kit installs nothing; "
                f"install Sovereign {sovereign} there yourself, and leave out --sovereign"
            )
        return Installation(path), []
    elif spec and (path.is_file() or _is_project(path)):
        requirement, revision = path.resolve(), "on this machine"
    else:
        parsed = _requirement(spec, path)
        if not (parsed.specifier or parsed.url):
            notify(
                f"There is no project in ./{spec}, so the name is taken as a package in the index"
            )
        exact = re.fullmatch(r"==([^*,]+)", str(parsed.specifier))
        requirement, revision = str(parsed), exact[1] if exact else None
        own_pins = _PINS / f"{canonicalize_name(parsed.name)}-{revision}.txt"
        if own_pins.exists() and not sovereign:
            pins = own_pins
    # Own pins cover the real host already, so both hosts share that environment.
    also: list[str] = []
    if pins == _PINS / "sovereign.txt":
        version = "" if sovereign == _NEWEST else f"=={sovereign or SOVEREIGN}"
        also = [f"kestrel-sovereign{version}", "kestrel-feature-workflows"]
        also += ["--overrides", (_PINS / "sovereign-overrides.txt").as_uri()]
    if sovereign == _NEWEST:
        also, revision = [*also, "--upgrade"], None
    key = ([it for it in also if not it.startswith("file:")], pins and pins.read_text())
    options = [*(["--constraint", pins.as_uri()] if pins else []), *also]
    return _environment.lease(Order(requirement, revision, options), key, notify)


def _is_project(path: Path) -> bool:
    return (path / "pyproject.toml").is_file() or (path / "setup.py").is_file()


def _url(spec: str) -> tuple[str, str | None]:
    if spec.startswith("git@"):
        spec = "ssh://" + spec.replace(":", "/", 1)
    if not spec.startswith("git+") and not spec.endswith(_ARCHIVES):
        spec = f"git+{spec}"
    commit = re.search(r"@([0-9a-f]{40})\b", spec)
    return spec, commit[1] if commit else None


def _requirement(spec: str, path: Path) -> Requirement:
    looks_like_path = ("/" in spec and "@" not in spec) or spec.startswith(".")
    if looks_like_path or spec.endswith(_ARCHIVES):
        why = "has no pyproject.toml or setup.py" if path.is_dir() else "does not exist"
        raise BadInput(f"the target {spec} {why}")
    try:
        return Requirement(spec)
    except InvalidRequirement:
        raise BadInput(f"{spec!r} is not a valid target; a target is {_KINDS}") from None


def in_place(project: Path) -> Installation:
    """Run a flat project on the kit's own interpreter: offline, and installing nothing.

    Its metadata goes where only a host process looks, so no agent ever discovers it.
    """
    about = _files.read_toml(project / "pyproject.toml")["project"]
    groups = (
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
        for group, entries in about["entry-points"].items()
    )
    lines = ["Metadata-Version: 2.1", f"Name: {about['name']}", f"Version: {about['version']}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in about["dependencies"]]
    texts = {"entry_points.txt": "\n".join(groups), "METADATA": "\n".join(lines) + "\n"}
    with _cache.cache_entry("metadata", texts) as directory:
        info = directory / f"{about['name'].replace('-', '_')}-{about['version']}.dist-info"
        for path, content in ((info / name, it.encode()) for name, it in texts.items()):
            if not (path.exists() and path.read_bytes() == content):
                _cache.check_cache(holds_programs=False)
                info.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
    return Installation(Path(sys.executable), paths=(directory, project))


def _identify(spec: str, installation: Installation) -> dict[str, Any]:
    search = os.pathsep.join(map(str, installation.paths))
    try:
        done = subprocess.run(
            [installation.python, "-sP", Path(__file__).with_name("_identify.py")],
            env={"PYTHONPATH": search, "PATH": os.defpath, **library_path()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TargetUnusable(f"cannot run {installation.python}: {error}") from None
    try:
        return dict(json.loads(done.stdout.splitlines()[-1]))
    except (IndexError, ValueError, TypeError):
        said = without_traceback(done.stderr) or "it is not Python 3.11 or later"
        raise TargetUnusable(f"{spec} has no usable Talon feature:\n{said}") from None
