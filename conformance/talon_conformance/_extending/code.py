"""Runs a project's own code, so that what it raises is blamed on nobody else."""

import contextlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from talon_conformance._selection import digest_of
from talon_conformance.errors import ProjectFault
from talon_simulator.errors import MachineUnfit


@contextlib.contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except (ProjectFault, MachineUnfit):
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f":{it.lineno}" for it in reversed(frames) if it.filename == str(path)), "")
        raise ProjectFault(f"{shown(path)}{line}: {type(error).__name__}: {error}") from None


def imported(path: Path) -> ModuleType:
    """Under a name of its own, since one such as `conftest` may be taken."""
    name = f"_project_{path.stem}_{digest_of([str(path)])}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        with blamed_on(path):
            # Not through a .pyc, which misses an edit of the same size within one second.
            exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return sys.modules[name]


def shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
