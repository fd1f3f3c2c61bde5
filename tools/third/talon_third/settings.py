"""The operator's file, and the runtime paths from all three of their sources."""

import os
import shutil
import stat
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from . import arguments, backends, files
from .errors import Refusal
from .feature_config import PATHS, FeatureConfig, path_text
from .host import Host, member

Rules = dict[str, tuple[Any, Callable[[str, Any], Any]]]


def backend_list(key: str, value: Any) -> list[str]:
    if not isinstance(value, list):
        raise Refusal(f"{key} must be a list, not {value!r}")
    return [backends.known_backend(key, name) for name in value]


# Each key has its default, and the check for a value that the operator wrote.
RUNTIME: Rules = dict.fromkeys(PATHS, (None, path_text))
POLICY: Rules = {
    "allowed_backends": (list(backends.LANES), backend_list),
    "allow_api_billing": (False, arguments.flag),
    "require_worktree": (True, arguments.flag),
    "require_sandboxed_workspace": (True, arguments.flag),
    "allow_background_jobs": (True, arguments.flag),
    "dispatcher": (None, arguments.text),
}
PREFERENCE: Rules = {
    "default_backend": ("claude", backends.known_backend),
    "default_model": (None, arguments.text),
    "default_auth_lane": (None, arguments.text),
    "max_iterations": (3, arguments.positive),
    "max_turns": (50, arguments.positive),
    "skip_clarification": (True, arguments.flag),
    "self_review": (True, arguments.flag),
}


@dataclass(frozen=True)
class Settings:
    runtime: dict[str, str | None]
    policy: dict[str, Any]
    preference: dict[str, Any]

    def directory(self, key: str) -> Path:
        if (value := self.runtime[key]) is None:
            raise Refusal(f"configuration error: {key} is not set in [talon.runtime]")
        return absolute(value)

    def engine(self) -> str:
        name = os.path.expanduser(self.runtime["engine_executable"] or "kestrel-talon")
        if (found := shutil.which(name)) is None:
            raise Refusal(f"the engine {name} is missing or not executable; see engine_executable")
        return os.path.abspath(found)


class SettingsFile:
    """Nothing is cached, since other programs edit the file at any time."""

    def __init__(self, host: Host, config: FeatureConfig) -> None:
        self.host = host
        self.config = config

    def read(self) -> Settings:
        document = parse(self._path())
        runtime = section(document, "runtime", RUNTIME) | self.config.read().get("runtime", {})
        return Settings(
            {key: runtime[key] or self._context_path(key) for key in PATHS},
            section(document, "policy", POLICY),
            section(document, "preference", PREFERENCE),
        )

    def prefer(self, changes: dict[str, Any]) -> dict[str, Any]:
        if (path := self._path()) is None:
            raise Refusal("there is no config_path, so a preference has nowhere to go")
        path = path.resolve()  # a link to the file must stay a link
        old = parse(path)
        preference = section(old, "preference", PREFERENCE, changes)
        backends.choose(section(old, "policy", POLICY), preference)
        exists = path.exists()
        document = tomlkit.parse(path.read_bytes().decode("utf-8-sig") if exists else "")
        holder: Any = document
        for key in ("talon", "preference"):
            if key not in holder:
                holder[key] = {}
            holder = holder[key]
        holder.update(changes)
        mode = stat.S_IMODE(path.stat().st_mode) if exists else 0o600
        files.replace(path, tomlkit.dumps(document).encode(), mode)
        return preference

    def _path(self) -> Path | None:
        name = self.config.read().get("config_path")
        return absolute(name) if name else None

    def _context_path(self, key: str) -> str | None:
        value = self.host.override(key) or member(self.host.override("runtime"), key)
        return path_text(key, value) if value else None


def absolute(name: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(name)))


def parse(path: Path | None) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path else {}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise Refusal(f"configuration error in {path}: {error}") from error


def section(
    document: dict[str, Any], name: str, rules: Rules, changes: dict[str, Any] | None = None
) -> dict[str, Any]:
    talon = document.get("talon", {})
    written = talon.get(name, {}) if isinstance(talon, dict) else None
    if not isinstance(written, dict):
        raise Refusal(f"configuration error: [talon.{name}] is no table")
    values = written | (changes or {})
    try:
        return {
            key: check(key, values[key]) if key in values else default
            for key, (default, check) in rules.items()
        }
    except Refusal as error:
        raise Refusal(f"configuration error in [talon.{name}]: {error}") from error
