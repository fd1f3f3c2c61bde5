"""The feature's own configuration: what the host applies, and its stored copy."""

import copy
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from . import arguments, files
from .errors import Refusal
from .host import Host

PATHS = ("engine_executable", "project_parent", "running_agent_source_root")
VARIANTS = ("autonomous", "consent")
SCHEMA: dict[str, Any] = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "config_path": {"type": "string"},
        "pipeline_mode": {"type": "string", "enum": list(VARIANTS)},
        "runtime": {"type": "object", "properties": {key: {"type": "string"} for key in PATHS}},
    },
}


class FeatureConfig:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.applied: dict[str, Any] | None = None

    def read(self) -> dict[str, Any]:
        if self.applied is not None:
            return copy.deepcopy(self.applied)
        if (given := self.host.get("talon_config")) is not None:
            return checked(given)
        if (path := self._path()) is None:
            return {}
        try:
            return checked(tomllib.loads(path.read_text("utf-8-sig")))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, Refusal) as error:
            raise Refusal(f"configuration error in {path}: {error}") from error

    def apply(self, config: Mapping[str, Any]) -> None:
        values = checked(config)
        if path := self._path():
            files.replace(path, tomlkit.dumps(values).encode())
        self.applied = values

    def _path(self) -> Path | None:
        directory = self.host.state_directory()
        return directory / "talon_feature_config.toml" if directory else None


def checked(config: Any) -> dict[str, Any]:
    values = table("the configuration", config, tuple(SCHEMA["properties"]))
    if "config_path" in values:
        values["config_path"] = path_text("config_path", values["config_path"])
    if "runtime" in values:
        runtime = table("runtime", values["runtime"], PATHS)
        values["runtime"] = {key: path_text(key, value) for key, value in runtime.items()}
    if "pipeline_mode" in values and values["pipeline_mode"] not in VARIANTS:
        raise Refusal(f"pipeline_mode must be {' or '.join(VARIANTS)}")
    return values


def table(name: str, value: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise Refusal(f"{name} must be a mapping")
    if unknown := [key for key in value if key not in keys]:
        raise Refusal(f"{name} has unknown keys: {unknown}")
    return {key: item for key, item in value.items() if item is not None}


def path_text(key: str, value: Any) -> str:
    return arguments.text(key, str(value) if isinstance(value, Path) else value)
