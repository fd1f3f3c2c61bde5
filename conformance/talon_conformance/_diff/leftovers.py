"""The files and pushed refs that a world holds at the end of its case."""

import contextlib
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from talon_simulator import _toml
from talon_simulator.world import World

Leftover = tuple[str, str, Any]
"""Its kind, its subject and its value."""

_THE_SIMULATORS = ("bin", "engine", "engine-state", "puppets", "remotes", "gitconfig", "world.sock")
_MOST_ENTRIES, _LARGEST_READ = 300, 256 << 10


def of(world: World) -> Iterator[Leftover]:
    hosts_own = (*world.simulator.host_files(world.installation), "host.db")
    for path in sorted(world.root.iterdir()):
        if path.name == "agents":
            for owned in sorted(path.glob("*/*")):
                if not owned.name.startswith(hosts_own):
                    yield from _below(owned, world.root)
        elif path.name not in _THE_SIMULATORS and path.suffix != ".log":
            yield from _below(path, world.root)
    for remote in sorted(world.git.remotes.glob("*/*.git")):
        repo = str(remote.relative_to(world.git.remotes)).removesuffix(".git")
        # A push writes a loose ref, and nothing here packs them.
        for ref in sorted(filter(Path.is_file, (remote / "refs").rglob("*"))):
            commit = ref.read_text(errors="replace").strip()
            yield "pushed ref", f"{repo} {ref.relative_to(remote)}", {"commit": commit}


def _below(path: Path, root: Path) -> Iterator[Leftover]:
    # A live job may be at work in there, and a target may have locked us out.
    with contextlib.suppress(OSError):
        about = path.lstat()
        found: dict[str, Any] = {"mode": stat.filemode(about.st_mode)}
        names = sorted(os.listdir(path)) if stat.S_ISDIR(about.st_mode) else []
        if ".git" in names:  # a checkout is the engine's, but the target writes a clone's settings
            names = [".git/config"]
        elif len(names) > _MOST_ENTRIES:
            found["entries"], names = len(names), []
        if stat.S_ISREG(about.st_mode) and about.st_size <= _LARGEST_READ:
            found |= _content_of(path)
        yield "file", f"<world>/{path.relative_to(root)}", found
        for name in names:
            yield from _below(path / name, root)


def _content_of(path: Path) -> dict[str, Any]:
    try:
        text = path.read_bytes().decode()
    except UnicodeDecodeError:
        return {}
    if text.startswith("#!") or "\0" in text:  # a simulated program, or a database
        return {}
    if path.suffix == ".starts":  # the suite's own trigger script writes its pids there
        return {"lines": text.count("\n")}
    with contextlib.suppress(ValueError, RecursionError):
        return {"content": _toml.loads(text) if path.suffix == ".toml" else json.loads(text)}
    return {"text": text}
