"""The operator's TOML file, which an agent's `config_path` names."""

from pathlib import Path
from typing import Any

import tomli_w

from talon_simulator import _toml

__all__ = ["SettingsFile"]


class SettingsFile:
    """`world.settings`. It starts with a working `[talon.runtime]`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        """Where the file is. Write to it for TOML that `set` cannot make."""

    def read(self) -> dict[str, Any]:
        """The whole file, parsed."""
        return _toml.loads(self.path.read_text(encoding="utf-8-sig"))

    def set(self, table: str, **values: Any) -> None:
        """Change keys of `[talon.<table>]`. None removes a key."""
        document = self.read() if self.path.exists() else {}
        section = document.setdefault("talon", {}).setdefault(table, {})
        for key, value in values.items():
            if value is None:
                section.pop(key, None)
            else:
                section[key] = str(value) if isinstance(value, Path) else value
        self.path.write_text(tomli_w.dumps(document), encoding="utf-8")
