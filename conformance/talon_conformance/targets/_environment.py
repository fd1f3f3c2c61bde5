"""Cached virtual environments, built by uv."""

import contextlib
import fcntl
import hashlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

from uv import find_uv_bin

from talon_conformance._files import cache_directory
from talon_simulator.errors import TargetUnusable

Notify = Callable[[str], None]

_SUPPORT = ("time-machine", "respx")
_NOT_SOURCE = {"__pycache__", "build", "dist", "node_modules"}
_STDERR_LINES = 30


def run_uv(what: str, *arguments: str | Path) -> None:
    done = subprocess.run(
        [find_uv_bin(), "--quiet", "--color=never", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise TargetUnusable(f"cannot install {what}:\n{without_traceback(done.stderr)}")


def without_traceback(stderr: str) -> str:
    """A child's last words. Frames of a Python traceback are noise to whoever reads these."""
    kept, frame_indent = [], None
    for line in stderr.strip().splitlines():
        indent = len(line) - len(line.lstrip())
        if line.strip() == "Traceback (most recent call last):":
            frame_indent = indent
        elif frame_indent is None or indent <= frame_indent:
            frame_indent = None
            kept.append(line)
    return "\n".join(kept[-_STDERR_LINES:])


@contextlib.contextmanager
def cache_entry(kind: str, *key: object) -> Iterator[Path]:
    """A place in the cache, to be used by one process at a time. It may not exist yet."""
    parent = cache_directory() / kind
    parent.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    with (parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield parent / name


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


def build(
    requirement: str | Path,
    *,
    revision: str | None,
    also: list[str],
    constraints: Path | None,
    notify: Notify,
) -> Path:
    """The directory of an environment that holds `requirement`.

    It is installed again whenever `revision` differs from the last time, and always if that is
    None: a branch or an open requirement may have moved.
    """
    pins = constraints.read_text() if constraints else ""
    python_id = (sys.base_prefix, sys.version)
    with cache_entry("environments", str(requirement), also, pins, python_id) as directory:
        stamp, python = directory / "revision", directory / "bin" / "python"
        if revision is not None and stamp.exists() and stamp.read_text() == revision:
            return directory
        notify(f"Installing {requirement}")
        stamp.unlink(missing_ok=True)
        shutil.rmtree(directory / "agents", ignore_errors=True)
        if not python.exists():
            run_uv(str(requirement), "venv", "--clear", "--python", sys.executable, directory)
        options: list[str | Path] = ["--python", python, "--exact"]
        options += ["--constraint", constraints.as_uri()] if constraints else []
        with _installable(requirement) as wanted:
            run_uv(str(requirement), "pip", "install", *options, *wanted, *also)
        stamp.write_text(revision or "")
        return directory


@contextlib.contextmanager
def _installable(requirement: str | Path) -> Iterator[list[str | Path]]:
    if isinstance(requirement, str):
        yield ["--upgrade", requirement]
        return
    with tempfile.TemporaryDirectory(prefix="talon-") as built:
        wheel = requirement
        if requirement.suffix != ".whl" or requirement.is_dir():
            # By way of an sdist, or setuptools would pack what is left in the folder's build/.
            run_uv(str(requirement), "build", "--out-dir", built, requirement)
            (wheel,) = Path(built).glob("*.whl")
        yield ["--reinstall-package", wheel.name.partition("-")[0], wheel]


def support_for(python: Path, abi: str) -> Path:
    """What a host process needs, kept beside the target's environment so as not to change it."""
    wanted = [f"{name}=={version(name)}" for name in _SUPPORT]
    with cache_entry("support", abi, wanted) as directory:
        if not (directory / "complete").exists():
            options: list[str | Path] = ["--python", python, "--target", directory, "--no-deps"]
            run_uv(" and ".join(wanted), "pip", "install", *options, *wanted)
            (directory / "complete").touch()
        return directory
