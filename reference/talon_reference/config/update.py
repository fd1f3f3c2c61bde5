"""Changes `[talon.preference]` in a file that is otherwise the operator's."""

import secrets
import stat
import tomllib
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import tomlkit

from talon_reference.config.document import BrokenConfiguration, read_toml
from talon_reference.config.model import Settings
from talon_reference.config.source import settings_in
from talon_reference.files import PRIVATE, write_atomically
from talon_reference.text import redact

_OF_ONE_BACKEND = ("default_model", "default_auth_lane")


def update_preference(
    path: Path, changes: dict[str, Any], check: Callable[[Settings], object]
) -> dict[str, Any]:
    """`check` is given the changed settings, and raises to keep them from being saved."""
    path = path.resolve()  # a link must stay a link
    text, values = read_toml(path)
    before = _preference_table(values, path).copy()
    wanted = dict(before)
    backend = str(before.get("default_backend", "claude"))
    if changes.get("default_backend", backend).lower() != backend.lower():
        wanted = {key: value for key, value in wanted.items() if key not in _OF_ONE_BACKEND}
    values["talon"]["preference"] = wanted = wanted | changes
    settings = settings_in(values, path)
    check(settings)
    backup = None
    if wanted != before:
        backup = _save(path, _rewritten(text, before, wanted, path))
    return {
        "changed": wanted != before,
        "path": str(path),
        "backup_path": backup and str(backup),
        "comments_preserved": True,
        "preference": redact(settings.preference.model_dump(mode="json")),
    }


def _preference_table(values: dict[str, Any], path: Path) -> dict[str, Any]:
    for key in ("talon", "preference"):
        values = values.setdefault(key, {})
        if not isinstance(values, dict):
            raise BrokenConfiguration(f"in {path}, {key} must be a table")
    return values


def _rewritten(text: str, before: dict[str, Any], wanted: dict[str, Any], path: Path) -> str:
    document = tomlkit.parse(text)
    talon = document.setdefault("talon", tomlkit.table(is_super_table=True))
    if "preference" not in talon:
        talon["preference"] = {}
    for key in before.keys() - wanted.keys():
        del document["talon"]["preference"][key]
    for key, value in wanted.items():
        if key not in before or before[key] != value:
            document["talon"]["preference"][key] = value
    rewritten = tomlkit.dumps(document)
    # An edit in place can move a key into the wrong table when a file is laid out unusually.
    expected = tomllib.loads(text, parse_float=str)
    _preference_table(expected, path)
    try:
        found = tomllib.loads(rewritten, parse_float=str)
        saved = tomllib.loads(rewritten)["talon"]["preference"]
        found["talon"]["preference"] = expected["talon"]["preference"]
    except (tomllib.TOMLDecodeError, KeyError):
        found = saved = {}
    if (found, saved) != (expected, wanted):
        raise BrokenConfiguration(f"{path} is laid out so that it must be edited by hand")
    return rewritten


def _save(path: Path, text: str) -> Path | None:
    backup, mode = None, PRIVATE
    if path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
        stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S}.{secrets.token_hex(4)}"
        backup = path.with_name(f"{path.name}.{stamp}.bak")
        write_atomically(backup, path.read_bytes(), mode)
    write_atomically(path, text.encode(), mode)
    return backup
