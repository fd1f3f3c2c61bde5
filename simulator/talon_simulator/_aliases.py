"""Keeps the released import paths of modules that have moved."""

import importlib
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Sequence
from types import ModuleType

MOVED = {
    "engine.programs": "programs.programs",
    "engine.puppet": "programs.puppet",
    "host": "_host",
    "host.setup": "setup",
    "link": "_kernel.link",
    "processes": "_kernel.processes",
    "scheduler": "_kernel.scheduler",
    "trees": "_kernel.trees",
    "zygote": "_kernel.zygote",
}
"""The released path of a module below `talon_simulator`, and today's."""


def _today(released: str) -> str | None:
    """A package takes its modules along, unless one has an entry of its own."""
    for old in sorted(MOVED, key=len, reverse=True):
        if f"{released}.".startswith(f"{__package__}.{old}."):
            return released.replace(f"{__package__}.{old}", f"{__package__}.{MOVED[old]}", 1)
    return None


class _MovedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        today = _today(fullname)
        if today is None:
            return None
        return importlib.machinery.ModuleSpec(fullname, self, loader_state=today)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        # The very same module under both names, so that `isinstance` holds across them.
        moved = importlib.import_module(module.__spec__.loader_state)
        sys.modules[module.__name__] = moved


def install() -> None:
    sys.meta_path.insert(0, _MovedModules())
