"""Creates the real host's agent once: an identity and a migrated database take seconds."""

import contextlib
import functools
import hashlib
import json
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from talon_simulator.zygote import Installation

if TYPE_CHECKING:
    from talon_simulator.simulator import Simulator

AGENT = "agent"
MODULES = "modules.json"
"""What one boot imported lazily. A zygote that loads these first forks faster hosts."""

_PER_WORLD = shutil.ignore_patterns("kestrel.toml", "STRATEGY*", "talon_*")


@functools.cache
def fingerprint() -> str:
    """Changes with the code that makes a template, so that a cached one is never stale."""
    sources = [Path(__file__), *sorted(Path(__file__).parent.glob("host/sovereign/*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def build(simulator: "Simulator", installation: Installation, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with (
        simulator.world(installation) as world,
        tempfile.TemporaryDirectory(dir=destination.parent) as staging,
    ):
        agent, built = world.agent, Path(staging, "template")
        agent.spawn()
        modules = agent.call("incept")
        agent.stop()
        world.verify()
        shutil.copytree(agent.directory, built / AGENT, ignore=_PER_WORLD)
        (built / MODULES).write_text(json.dumps(modules))
        with contextlib.suppress(OSError):  # another worker was faster
            built.rename(destination)
