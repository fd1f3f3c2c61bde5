"""A project's agents, each with the files that configure it."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from talon_conformance._project import reading
from talon_conformance.errors import BadInput, unknown

ROSTER = "multi_agent.toml"
MAX_AGENTS = 1000
TOKEN_NAMES = ("GITHUB_TOKEN", "GH_TOKEN", "GITHUB_PAT")
CONFIG_KEYS = ("config_path", "runtime", "pipeline_mode")
SETTING_KEYS = {
    "runtime": ("engine_executable", "project_parent", "running_agent_source_root"),
    "policy": (
        *("allowed_backends", "allow_api_billing", "allow_background_jobs", "dispatcher"),
        *(
            "require_worktree",
            "require_sandboxed_workspace",
            "archive_after_days",
            "pass_variables",
        ),
    ),
    "preference": (
        *("default_backend", "default_model", "default_auth_lane", "max_iterations", "max_turns"),
        *("skip_clarification", "self_review"),
    ),
}


class Folder:
    """The project's directory, which may be a copy from another machine."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def absolute(self, named: str) -> Path:
        """As an agent that runs in the project would take it."""
        return Path(os.path.normpath(self.root / os.path.expanduser(named.replace("\0", ""))))

    def locate(self, path: Path) -> Path:
        """`path`, unless only a copy is here: the longest end of it that the folder has."""
        if os.path.exists(path) or path.is_relative_to(self.root):
            return path
        ends = (self.root.joinpath(*path.parts[start:]) for start in range(1, len(path.parts)))
        return next(filter(os.path.exists, ends), path)


@dataclass
class AgentFiles:
    """Each file is read when it is first asked for, and raises `BadInput` if it cannot be."""

    name: str
    folder: Folder
    directory: Path
    entry: dict[str, Any]
    """Its table in `multi_agent.toml`."""

    @property
    def toml_path(self) -> Path:
        return self.directory / "kestrel.toml"

    @property
    def strategy_path(self) -> Path:
        return self.directory / "STRATEGY.yaml"

    @property
    def jobs_directory(self) -> Path:
        return self.directory / "talon_jobs"

    @cached_property
    def toml(self) -> dict[str, Any]:
        return reading.toml(self.toml_path) if self.toml_path.exists() else {}

    @cached_property
    def config_file(self) -> Path:
        """Without a table in `kestrel.toml`, what the feature has stored is in force."""
        stored = self.directory / "talon_feature_config.toml"
        is_declared = "config" in reading.table(self.toml, "features", "talon")
        return stored if stored.exists() and not is_declared else self.toml_path

    @cached_property
    def config(self) -> dict[str, Any]:
        if self.config_file == self.toml_path:
            return reading.table(self.toml, "features", "talon", "config")
        return reading.toml(self.config_file)

    @cached_property
    def named_settings(self) -> Path | None:
        named = self.config.get("config_path")
        return self.folder.absolute(named) if named and isinstance(named, str) else None

    @cached_property
    def settings_path(self) -> Path | None:
        return self.named_settings and self.folder.locate(self.named_settings)

    @cached_property
    def settings_as_written(self) -> dict[str, Any]:
        """The `[talon]` table, under each spelling of its name that the file has."""
        path = self.settings_path
        document = reading.toml(path) if path and os.path.exists(path) else {}
        return {name: value for name, value in document.items() if name.lower() == "talon"}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Its tables and their keys in lower case. Whether a feature reads others, a play shows."""
        found: dict[str, Any] = {}
        for talon in self.settings_as_written.values():
            for name, table in reading.table(talon).items():
                lowered = {key.lower(): value for key, value in reading.table(table).items()}
                found.setdefault(name.lower(), {}).update(lowered)
        return found

    @property
    def policy(self) -> dict[str, Any]:
        return reading.table(self.settings, "policy")

    @cached_property
    def paths(self) -> dict[str, Path]:
        """Those of `[talon.runtime]` that are set."""
        named = reading.table(self.settings, "runtime") | reading.table(self.config, "runtime")
        return {
            key: self.folder.absolute(value)
            for key, value in named.items()
            if key in SETTING_KEYS["runtime"] and value and isinstance(value, str)
        }

    @property
    def lane_path(self) -> Path | None:
        parent = self.paths.get("project_parent")
        return parent and self.folder.locate(parent) / ".talon-lane.json"

    @cached_property
    def scan_repos(self) -> list[str]:
        path = self.strategy_path
        strategy = reading.yaml_document(path) if path.exists() else {}
        listed = reading.table(strategy, "morning_signal_config").get("scan_repos") or []
        if not (isinstance(listed, list) and all(isinstance(it, str) for it in listed)):
            raise BadInput(f"{path}: morning_signal_config.scan_repos is not a list of owner/name")
        return list(dict.fromkeys(listed))


class Project:
    def __init__(self, directory: Path) -> None:
        if not directory.is_dir():
            raise BadInput(f"{directory}: no such directory")
        # `--keep-world` puts a world's files one level down.
        root = (
            directory / "files" if (directory / "files" / ROSTER).exists() else directory
        ).resolve()
        self.folder, self.roster_path = Folder(root), root / ROSTER
        self.env_path, self.toml_path = root / ".env", root / "kestrel.toml"
        self.entries = self._entries()
        """Of every agent, those on other machines too."""
        self.agents = [
            AgentFiles(name, self.folder, self.folder.locate(self.folder.absolute(place)), entry)
            for name, entry in self.entries.items()
            if "url" not in entry and (place := entry["data_dir"])
        ]
        self.toml = reading.toml(self.toml_path) if self.toml_path.exists() else {}
        self.variables, self.disabled_by_env = (
            reading.variables(self.env_path) if self.env_path.exists() else (set(), [])
        )

    def _entries(self) -> dict[str, dict[str, Any]]:
        databases = sorted(self.folder.root.glob("agent_data/*/kestrel_prime.db"))
        if databases and not self.roster_path.exists():  # as Sovereign finds them then
            return {it.parent.name: {"data_dir": str(it.parent)} for it in databases}
        entries = reading.table(reading.toml(self.roster_path), "agents")
        if len(entries) > MAX_AGENTS:
            raise BadInput(f"{self.roster_path}: more than the limit of {MAX_AGENTS} agents")
        for name in entries:
            entry = reading.table(entries, name)
            if "url" not in entry and not (
                entry.get("data_dir") and isinstance(entry["data_dir"], str)
            ):
                raise BadInput(f"{self.roster_path}: agents.{name} has neither data_dir nor url")
        return entries

    def find(self, name: str) -> AgentFiles:
        """By its name, in any letter case that fits only one."""
        alike = [it for it in self.entries if it.casefold() == name.strip().casefold()]
        if name not in alike and len(alike) != 1:
            if alike:
                raise BadInput(f"the name {name!r} is ambiguous: it fits {' and '.join(alike)}")
            raise unknown("agent", name, self.entries)
        chosen = name if name in alike else alike[0]
        if found := [agent for agent in self.agents if agent.name == chosen]:
            return found[0]
        raise BadInput(f"the agent {chosen} is on another machine, so its files are not here")
