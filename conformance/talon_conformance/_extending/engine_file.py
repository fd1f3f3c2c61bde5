"""`engine.toml`: the flags and subcommands that a project's engine has beyond the simulated one."""

import re
from pathlib import Path
from typing import Literal

import tomlkit
from pydantic import Field, field_validator

from talon_conformance import _files
from talon_conformance._extending import tables
from talon_conformance._extending.tables import Table, Text, Texts
from talon_conformance.errors import BadInput, unknown
from talon_simulator.engine._arguments import interface
from talon_simulator.engine.interface import Additions, Flag

NAME = "engine.toml"
FLAG = r"--?[A-Za-z0-9][\w-]*"
COMMAND = r"[a-z][\w-]*"


class _Flag(Table):
    name: Text
    commands: Texts = Field(min_length=1)
    takes_value: bool = True
    choices: Texts = []  # noqa: RUF012
    required: bool = False
    repeatable: bool = False

    @field_validator("name")
    @classmethod
    def _is_a_flag(cls, name: str) -> str:
        if not re.fullmatch(FLAG, name):
            raise ValueError(f"{name!r} is no flag; write it alone and with hyphens, as --effort")
        return name

    def declared(self) -> Flag:
        return Flag(
            self.name,
            tuple(self.commands),
            takes_value=self.takes_value,
            choices=tuple(self.choices),
            required=self.required,
            repeatable=self.repeatable,
        )


class _File(Table):
    format: Literal[1] = 1
    commands: Texts = []  # noqa: RUF012
    flag: list[_Flag] = []  # noqa: RUF012


def read(path: Path) -> Additions:
    file = tables.read(_File, path)
    for name in file.commands:
        if not re.fullmatch(COMMAND, name):
            raise BadInput(f"{path}: commands: {name!r} is not one word in lower case")
    known = [*interface(), *file.commands]
    for number, flag in enumerate(file.flag, start=1):
        place = f"{path}: flag {number}"
        if strangers := set(flag.commands).difference(known):
            problem = unknown("subcommand", min(strangers), known)
            raise BadInput(f"{place}: commands: {problem}. List a new one in the top `commands`")
        if not flag.takes_value and (flag.choices or flag.repeatable):
            raise BadInput(f"{place}: takes_value: a switch has no choices, and is not repeatable")
    return Additions(tuple(it.declared() for it in file.flag), tuple(file.commands))


def add(path: Path, additions: Additions) -> None:
    """Append to the file, so that its comments and what a person declared stay."""
    if path.exists():
        read(path)
    document = tomlkit.parse(_files.read_text(path) if path.exists() else "format = 1\n")
    listed = document.unwrap().get("commands", [])
    listed = [listed] if isinstance(listed, str) else listed
    if new := [it for it in additions.commands if it not in listed]:
        document["commands"] = [*listed, *new]
    for flag in additions.flags:
        values = {k: list(v) if isinstance(v, tuple) else v for k, v in vars(flag).items() if v}
        document.setdefault("flag", tomlkit.aot()).append(
            values | {"takes_value": flag.takes_value}
        )
    _files.replace_text(path, tomlkit.dumps(document))
