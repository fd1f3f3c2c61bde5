"""The table `[tool.talon-conformance]`, which is read only in the working directory."""

import re
from pathlib import Path

from talon_conformance import _files
from talon_conformance._extending import tables
from talon_conformance._extending.tables import Table, Text
from talon_conformance.errors import BadInput

FILE = Path("pyproject.toml")
TABLE = "talon-conformance"
PLACE = f"{FILE}: [tool.{TABLE}]"
_ANY_SPELLING = re.compile(r"talon[-_ ]?conformance", re.IGNORECASE)


class Settings(Table):
    target: Text | None = None
    baseline: Text | None = None
    extend: Text | None = None

    @property
    def folder(self) -> Path | None:
        return Path(self.extend) if self.extend else None


def read() -> Settings | None:
    # A file that does not mention the kit is none of its business, even if it is broken.
    if not FILE.is_file() or not _ANY_SPELLING.search(text := _files.read_text(FILE)):
        return None
    document = _files.parse_toml(text, FILE)
    tools = document["tool"] if isinstance(document.get("tool"), dict) else {}
    misplaced = [*document, *(f"tool.{it}" for it in tools if it != TABLE)]
    for name in misplaced:
        if _ANY_SPELLING.fullmatch(name.removeprefix("tool.")):
            raise BadInput(f"{FILE}: [{name}]: the table's name is [tool.{TABLE}]")
    if TABLE not in tools:
        return None
    settings = tables.checked(Settings, tools[TABLE], PLACE)
    if settings.folder and Path.cwd().resolve() not in settings.folder.resolve().parents:
        raise BadInput(f"{PLACE}: extend: {settings.extend!r} is no folder below this directory")
    return settings


_in_force = [Settings()]


def in_force() -> Settings:
    """Empty until `enforce`, so that a program which imports the kit gets none by accident."""
    return _in_force[-1]


def enforce() -> Settings:
    _in_force.append(read() or Settings())
    return in_force()
