"""Builds in a world what an agent's files describe. No path in it leads out of that world."""

import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

import tomli_w

from talon_conformance._project import reading
from talon_conformance._project.project import (
    SETTING_KEYS,
    TOKEN_NAMES,
    AgentFiles,
    Project,
)
from talon_conformance._rehearse import machine, suspects
from talon_conformance._rehearse.private import PrivateTexts
from talon_conformance.errors import BadInput
from talon_conformance.vocabulary import Talon
from talon_simulator.world import World

_STAND_IN = "left out"
_KEYS_OF_PATHS = ("config_path", *SETTING_KEYS["runtime"])
_KEYS_OF_MODELS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY")


def name_in_the_world(name: str) -> str:
    """It names a directory, and is part of an id."""
    if re.fullmatch(r"(?a)(?!console$)[\w-]{0,59}[^\W_]", name.strip()):
        return name.strip()
    return f"agent-{zlib.crc32(name.strip().encode()):x}"


class Mirror:
    def __init__(self, world: World, project: Project, *, lacks_nothing: bool) -> None:
        """With `lacks_nothing` the world has all that the files name, whatever this machine has."""
        self.world, self._project, self._lacks_nothing = world, project, lacks_nothing
        self._machine = world.root / "machine"
        self.private = PrivateTexts()

    def unmapped(self, text: str) -> str:
        """With each path as the files have it, and nothing private."""
        return self.private.masked(text.replace(str(self._machine), ""))

    def build(self, files: AgentFiles, repos: list[str]) -> Talon:
        """The agent has not booted yet."""
        world, name = self.world, name_in_the_world(files.name)
        self.private.add(files)
        agent = world.agent if name == world.agent.name else world.add_agent(name)
        agent.config = self._config(files) if files.config else None
        agent.setup.scan_repos, agent.setup.consent = repos, "granted"
        del agent.environment["GITHUB_TOKEN"]
        for variable in self._project.variables:
            if variable in (*TOKEN_NAMES, *_KEYS_OF_MODELS):
                agent.environment[variable] = (
                    world.github.token if variable in TOKEN_NAMES else _STAND_IN
                )
        if "engine_executable" not in files.paths and self._has(machine.has_engine(files)):
            agent.environment["PATH"] += f"{os.pathsep}{world.engine.executable.parent}"
        self._populate(files, repos)
        if suspects.registry_damage(files):
            _write(agent.directory / "talon_jobs" / "jobs.json", "{")
        return Talon(world, agent)

    def _has(self, is_on_this_machine: bool) -> bool:
        return is_on_this_machine or self._lacks_nothing

    def _mapped(self, path: Path) -> Path:
        return self._machine / path.relative_to("/")

    def _config(self, files: AgentFiles) -> dict[str, Any]:
        named, settings = files.named_settings, self._moved(files, files.settings_as_written)
        if named and settings and self._has(os.path.exists(named)):
            _write(self._mapped(named), tomli_w.dumps(settings))
        return dict(self._moved(files, files.config))

    def _moved(self, files: AgentFiles, value: Any, key: str = "") -> Any:
        """The same value, with each path and the dispatcher's name as they are in the world."""
        if isinstance(value, dict):
            return {name: self._moved(files, it, name.lower()) for name, it in value.items()}
        if isinstance(value, list):
            return [self._moved(files, it) for it in value]
        if not (isinstance(value, str) and value):
            return value
        if key in _KEYS_OF_PATHS or value.startswith(("/", "~", "../")):
            return str(self._mapped(files.folder.absolute(value)))
        return name_in_the_world(value) if key == "dispatcher" else value

    def _populate(self, files: AgentFiles, repos: list[str]) -> None:
        world, paths = self.world, files.paths
        for key in ("project_parent", "running_agent_source_root"):
            if key in paths and self._has(os.path.isdir(paths[key])):
                self._mapped(paths[key]).mkdir(parents=True, exist_ok=True)
        if "engine_executable" in paths and self._has(machine.has_engine(files)):
            engine = self._mapped(paths["engine_executable"])
            if not engine.exists():
                engine.parent.mkdir(parents=True, exist_ok=True)
                engine.symlink_to(world.engine.executable)
        for repo in repos:
            world.git.publish(repo)
            is_there = "project_parent" in paths and self._has(machine.has_workspace(files, repo))
            if is_there and not self._mapped(machine.workspace_of(files, repo)).exists():
                world.git.provision(repo, self._mapped(paths["project_parent"]))
        if (lane := files.lane_path) and lane.exists():
            _write(self._mapped(paths["project_parent"]) / lane.name, _lane_like(lane))


def _lane_like(path: Path) -> str:
    try:
        size = reading.json_object(path).get("size")
    except BadInput:
        return "{"
    return json.dumps({"size": size if isinstance(size, int) else _STAND_IN})


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
