"""The operator's TOML file, as people really write it."""

import contextlib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from talon_reference.config.model import Policy, Preference, Runtime
from talon_reference.errors import Refusal
from talon_reference.files import head

MAX_BYTES, MAX_DEPTH = 1 << 20, 50
_KEYS = {
    "runtime": Runtime.model_fields,
    "policy": Policy.model_fields,
    "preference": Preference.model_fields,
}
# Words that the host's own tables may well use.
_COMMON_KEYS = {"dispatcher", "default_model", "default_backend", "max_turns", "max_iterations"}


class BrokenConfiguration(Refusal):
    def __init__(self, message: str) -> None:
        super().__init__(message, state="configuration_error")


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    """The text and the values. A file that does not exist yet is an empty one."""
    content, too_deep = b"", f"{path} is nested more than {MAX_DEPTH} deep"
    try:
        with contextlib.suppress(FileNotFoundError):
            content = head(path, MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise BrokenConfiguration(f"{path} is larger than {MAX_BYTES >> 20} MiB")
        text = content.decode("utf-8-sig")
        values = tomllib.loads(text)
    except UnicodeDecodeError:
        raise BrokenConfiguration(f"{path} is not UTF-8, which TOML requires") from None
    except ValueError as error:
        raise BrokenConfiguration(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise BrokenConfiguration(too_deep) from None
    except OSError as error:
        raise BrokenConfiguration(f"{path} cannot be read: {error.strerror or error}") from None
    if _is_deeper(values, MAX_DEPTH):
        raise BrokenConfiguration(too_deep)
    return text, values


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in inner)


def talon_table(document: dict[str, Any], path: Path | None) -> Any:
    """`[talon]` and its tables, in whatever letter case they are written."""
    found: dict[str, Any] = {}
    for name, value in document.items():
        if name.lower() == "talon":
            _add(found, name, value, (), path)
    return found.get("talon", {})


def _add(
    table: dict[str, Any], name: str, value: Any, above: tuple[str, ...], path: Path | None
) -> None:
    key = name.lower()
    if isinstance(value, dict) and len(above) < 2 and isinstance(table.setdefault(key, {}), dict):
        for inner_name, inner in value.items():
            _add(table[key], inner_name, inner, (*above, name), path)
    elif key not in table:
        table[key] = value
    elif table[key] != value:
        raise BrokenConfiguration(
            f"in {path}, {'.'.join((*above, name))} is also set in another letter case"
        )


def misplaced_keys(table: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[str]:
    """Talon's keys that stand outside `[talon]`, where nothing reads them."""
    for name, value in table.items():
        if not above and name.lower() == "talon":
            continue
        if isinstance(value, dict):
            yield from misplaced_keys(value, (*above, name))
        for home, keys in _KEYS.items():
            is_near = [it.lower() for it in above[-1:]] == [home]
            if name.lower() in keys and (is_near or name.lower() not in _COMMON_KEYS):
                yield f"{'.'.join((*above, name))} (Talon reads it under [talon.{home}])"
