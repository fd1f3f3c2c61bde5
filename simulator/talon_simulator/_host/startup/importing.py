"""Imports the target in the zygote, and finds out whether hosts can share that import.

Most can, which is what makes a boot cheap. But an import that reads the environment, starts a
thread or opens a file belongs to one process in one world. Each host then imports the target for
itself, and the zygote loads only its libraries.
"""

import contextlib
import importlib.abc
import importlib.machinery
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType, ModuleType
from typing import Any

# These differ from world to world. Libraries read many others, which no world sets.
_WORLD_VARIABLES = {"GITHUB_TOKEN", "HOME", "HTTP_PROXY", "HTTPS_PROXY", "PATH", "TMPDIR"}
# A real host has imported these before any feature, so what they read is not the target's doing.
_OF_THE_HOST = {"kestrel_sdk", "kestrel_sovereign", "kestrel_feature_workflows"}
_ENVIRONMENT_PLUMBING = {"os", "collections.abc", "_collections_abc", __name__}

CANNOT_BE_SIMULATED = {
    "uvloop": "its timers and sockets are in C. Use asyncio's own loop",
    "gevent": "its timers and sockets are in C. Use asyncio or threads",
    "pycares": "it sends DNS queries from C. Use the system's resolver",
}
"""Importing one fails, so code that can do without it, as aiohttp can without pycares, does."""


class ImportFilter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self) -> None:
        self.left_to_hosts: set[str] = set()
        self.on_import: Callable[[str], None] = lambda name: None

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        self.on_import(fullname)
        is_refused = fullname in CANNOT_BE_SIMULATED or fullname in self.left_to_hosts
        if is_refused and importlib.machinery.PathFinder.find_spec(fullname):
            return importlib.machinery.ModuleSpec(fullname, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        why = CANNOT_BE_SIMULATED.get(name, "each host imports it for itself")
        raise ModuleNotFoundError(f"{name} cannot be simulated: {why}.", name=name)


def ignore_damaged_byte_code() -> None:
    """Python trusts a cached file whose header fits. The rest may be lost, as in a power cut."""
    machinery: Any = sys.modules["_frozen_importlib_external"]
    load = machinery._compile_bytecode

    def load_or_compile(*arguments: Any, **paths: Any) -> Any:
        try:
            return load(*arguments, **paths)
        except (EOFError, ValueError, TypeError):
            if not (source := paths.get("source_path")):
                raise
        with open(source, "rb") as file:
            return compile(file.read(), source, "exec", dont_inherit=True)

    machinery._compile_bytecode = load_or_compile


@contextlib.contextmanager
def finding_unshareable(package: str) -> Iterator[set[str]]:
    """Collects the top-level packages whose import, within the block, hosts cannot share."""
    found: set[str] = set()

    def note_use(variable: str | None) -> None:
        frames = [name for name in _callers() if name[0] not in _ENVIRONMENT_PLUMBING]
        is_own = bool(frames) and frames[0][0].partition(".")[0] == package
        importing = [module for module, function in frames if function == "<module>"]
        names = [module.partition(".")[0] for module in importing if module != "__main__"]
        # What a module of the standard library reads for itself is no concern of the target's.
        is_for_the_target = bool(names) and names[0] not in sys.stdlib_module_names
        if _OF_THE_HOST.intersection(names):
            return
        if is_own or (variable in _WORLD_VARIABLES and is_for_the_target):
            found.update([package, *names])

    plain: Any = type(os.environ)

    class Watched(plain):  # type: ignore[misc]
        def __getitem__(self, variable: str) -> Any:
            note_use(variable)
            return super().__getitem__(variable)

        def __setitem__(self, variable: str, value: str) -> None:
            note_use(variable)
            super().__setitem__(variable, value)

    before = _held_by_this_process()
    os.environ.__class__ = Watched
    try:
        yield found
    finally:
        os.environ.__class__ = plain
        if _held_by_this_process() - before:
            found.add(package)


def _callers() -> Iterator[tuple[str, str]]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame.f_globals.get("__name__", ""), frame.f_code.co_name
        frame = frame.f_back


def _held_by_this_process() -> set[str]:
    """Threads and children, which a fork loses, and descriptors, which forks would share."""
    # Python's threads only. A library that has its own, such as OpenBLAS, restarts them in a fork.
    held = {f"thread {each}" for each in sys._current_frames()}
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            held.add(os.readlink(f"/proc/self/fd/{descriptor}"))
    with contextlib.suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        held.add("a child")
    return held
