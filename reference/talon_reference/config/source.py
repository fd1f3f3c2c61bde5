"""Finds the configuration in force. Files are read at each call, so an edit needs no restart."""

import contextlib
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
from pydantic import BaseModel, ValidationError

from talon_reference.config import form
from talon_reference.config.document import (
    BrokenConfiguration,
    misplaced_keys,
    read_toml,
    talon_table,
)
from talon_reference.config.model import FeatureConfig, Runtime, Settings, absolute
from talon_reference.errors import first_problem
from talon_reference.files import PRIVATE, write_atomically
from talon_reference.host import UNSET, Host

STORED_NAME = "talon_feature_config.toml"
Model = TypeVar("Model", bound=BaseModel)


class Configuration:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._applied: FeatureConfig | None = None

    def apply(self, values: object) -> None:
        """Take the host's values for this process, and store them for the next."""
        current = None
        with contextlib.suppress(BrokenConfiguration):  # which new values may well be to mend
            current = self.feature()
        config = validated(FeatureConfig, form.read(values, current), "the feature's configuration")
        if stored := self._stored_path:
            content = tomlkit.dumps(config.model_dump(exclude_none=True)).encode()
            # A host applies its values at every boot, which a full disk must not prevent.
            if not stored.is_file() or stored.read_bytes() != content:
                stored.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(stored, content)
            elif stat.S_IMODE(stored.stat().st_mode) != PRIVATE:
                stored.chmod(PRIVATE)
        self._applied = config

    def feature(self) -> FeatureConfig:
        if self._applied is not None:
            return self._applied
        if (explicit := self._host.get("talon_config")) is not None:
            return validated(FeatureConfig, explicit, "talon_config")
        stored = self._stored_path
        return validated(FeatureConfig, read_toml(stored)[1] if stored else {}, stored)

    def settings_path(self) -> Path | None:
        named = self.feature().config_path
        return absolute(named) if named else None

    def settings(self) -> Settings:
        offered = {name: self._host.from_context(name) for name in Runtime.model_fields}
        offered = {name: value for name, value in offered.items() if value is not UNSET}
        if isinstance(nested := self._host.from_context("runtime"), Mapping):
            offered |= nested
        return load_settings(self.feature(), validated(Runtime, offered, "talon_host_context"))

    @property
    def _stored_path(self) -> Path | None:
        directory = self._host.state_directory
        return directory / STORED_NAME if directory else None


def load_settings(config: FeatureConfig, fallback: Runtime) -> Settings:
    path = absolute(config.config_path) if config.config_path else None
    settings = settings_in(read_toml(path)[1] if path else {}, path)
    weakest_first = (fallback, settings.runtime, config.runtime or Runtime())
    paths = {name: value for layer in weakest_first for name, value in layer if value}
    return settings.model_copy(update={"runtime": Runtime(**paths)})


def settings_in(document: dict[str, Any], path: Path | None) -> Settings:
    settings = validated(Settings, talon_table(document, path), path, "talon")
    settings.note_misplaced(list(misplaced_keys(document)))
    return settings


def validated(model: type[Model], values: object, origin: object, *within: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as invalid:
        raise BrokenConfiguration(f"in {origin}, {first_problem(invalid, *within)}") from None


def required_path(runtime: Runtime, name: str) -> Path:
    if not (value := getattr(runtime, name)):
        raise BrokenConfiguration(
            f"{name} is not set. Put it under [talon.runtime] in the file that config_path names."
        )
    return absolute(value)
