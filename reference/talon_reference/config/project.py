"""A Kestrel project, and where its agents keep their state, found by Sovereign's own rules.

A host tells neither a shell nor a host feature where that is. Its own code is not asked, since
importing that takes seconds.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talon_reference.config.document import BrokenConfiguration, read_toml

ROSTER, DATABASE = "multi_agent.toml", "kestrel_prime.db"
_MARKERS = (ROSTER, "kestrel.toml", ".env")


@dataclass(frozen=True)
class Project:
    agents: dict[str, Path]
    """By name, the directory of each agent that runs on this machine."""
    host_feature: Any = None
    """`[host.features.talon]`."""


def project_directory() -> Path:
    """Where `kestrel start` would run the host."""
    if home := os.environ.get("KESTREL_HOME"):
        return Path(home).expanduser().resolve()
    here = Path.cwd()
    marked = [it for it in (here, *here.parents) if any((it / m).exists() for m in _MARKERS)]
    if marked and (marked[0] / DATABASE).exists():
        # An agent's own directory has a kestrel.toml too, but its host runs further up.
        marked = [it for it in marked if (it / ROSTER).exists()] or marked
    return marked[0] if marked else Path.home() / ".kestrel"


def read_project(directory: Path) -> Project:
    """`directory` is the one in which the host runs."""
    path = directory / (os.environ.get("KESTREL_MULTI_AGENT_CONFIG") or ROSTER)
    if not path.exists():
        found = [it.parent for it in sorted(directory.glob(f"agent_data/*/{DATABASE}"))]
        # A server that was started by hand runs one agent.
        named = os.environ.get("KESTREL_DB_PATH")
        if not found and (named or (directory / DATABASE).exists()):
            found = [directory / (named or "")]
        return Project({it.name: it.resolve() for it in found})
    roster = read_toml(path)[1]
    try:
        agents = {
            name: (directory / Path(entry["data_dir"]).expanduser()).resolve()
            for name, entry in roster.get("agents", {}).items()
            if "url" not in entry
        }
        return Project(agents, roster.get("host", {}).get("features", {}).get("talon"))
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError):
        raise BrokenConfiguration(
            f"in {path}, [host.features] and each [agents.NAME] must be tables, and each agent "
            "needs a data_dir or a url"
        ) from None
