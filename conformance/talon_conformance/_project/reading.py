"""Each kind of file in a project. Every error names the file, and quotes none of it."""

import io
import json
from pathlib import Path
from typing import Any

import yaml
from dotenv import dotenv_values

from talon_conformance import _files
from talon_conformance.errors import BadInput

_LARGEST_JSON, _LARGEST_YAML = 512 << 20, 8 << 20
_DISABLING = "KESTREL_DISABLED_FEATURES"


def text(path: Path, max_bytes: int = _files.MAX_INPUT_BYTES) -> str:
    if path.exists() and not path.is_file():  # reading a pipe would wait for ever
        raise BadInput(f"{path}: not a regular file")
    if path.exists() and path.stat().st_size > max_bytes:
        raise BadInput(f"{path}: larger than the limit of {max_bytes >> 20} MiB")
    return _files.read_text(path, max_bytes)


def toml(path: Path) -> dict[str, Any]:
    return _files.parse_toml(text(path), path, as_python_does=True)


def json_object(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(text(path, _LARGEST_JSON))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise BadInput(f"{path}: not a JSON object")
    return value


def yaml_document(path: Path) -> Any:
    try:
        return yaml.safe_load(text(path, _LARGEST_YAML))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise BadInput(
            f"{path}: not valid YAML{f', at line {mark.line + 1}' if mark else ''}"
        ) from None


def variables(path: Path) -> tuple[set[str], list[str]]:
    """The names in a `.env` that have a value, and the features that it disables."""
    values = dotenv_values(stream=io.StringIO(text(path)), interpolate=False)
    disabled = [name.strip() for name in (values.get(_DISABLING) or "").split(",")]
    return {name for name, value in values.items() if value}, disabled


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The table below these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
