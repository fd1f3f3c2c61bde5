"""Keeps a real host's agent for reuse: an identity and a migrated database take seconds."""

import contextlib
import functools
import hashlib
import json
import shutil
import tempfile
from pathlib import Path

from talon_simulator._seal import Seal, is_intact

AGENT = "agent"
MODULES = "modules.json"
"""What one boot imported lazily. A zygote that loads these first forks faster hosts."""

_PER_WORLD = shutil.ignore_patterns("kestrel.toml", "STRATEGY*", "talon_*")


@functools.cache
def fingerprint() -> str:
    """Changes with the code that makes a template, so that a cached one is never stale."""
    sources = [Path(__file__), *sorted(Path(__file__).parents[1].glob("_host/sovereign/*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def save(agent_directory: Path, modules: list[str], destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as staging:
        built = Path(staging, "template")
        shutil.copytree(agent_directory, built / AGENT, ignore=_PER_WORLD)
        (built / MODULES).write_text(json.dumps(modules))
        Seal.of(built).write()
        with contextlib.suppress(OSError):  # another worker was faster
            built.rename(destination)


def discard_if_damaged(template: Path) -> None:
    if template.exists() and not is_intact(template):
        shutil.rmtree(template, ignore_errors=True)
