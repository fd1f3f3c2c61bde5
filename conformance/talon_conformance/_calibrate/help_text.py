"""Reads subcommands and flags from help as argparse, click and typer print it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rich.text import Text

from talon_conformance._extending.engine_file import COMMAND, FLAG
from talon_simulator.engine.interface import Flag

# Deeper lines continue a description, which may well begin with a flag.
_DEEPEST_FLAG, _DEEPEST_COMMAND = 8, 4
_VALUE = r"(?:[ =](?:\[[^\]]*\]+|\{[^}]*\}|[^\s,/-][^\s,]*)(?: \[[^\]]*\])?(?: [A-Z]+\b)*)"
_SPELLINGS = re.compile(rf"{FLAG}{_VALUE}?(?:(?:,| /) ?{FLAG}{_VALUE}?)*")
_FLAG_IN_TEXT = re.compile(rf"(?<![^\s,/]){FLAG}")
_VALUE_COLUMN = re.compile(r"[A-Z][A-Z_/.=-]*(?: RANGE.*)?|<.*>.*|\[[^\s:]*\|\S*\]")
_CHOICES = re.compile(r"[{\[<]([\w.-]+(?:[,|][\w.-]+)+)[}\]>]")
_USAGE = re.compile(r"(?ims)^\s*usage:.*?(?=\n\s*\n|\Z)")
_OF_THE_PARSER = {"--help", "-h", "--version", "--install-completion", "--show-completion"}


def commands_in(text: str) -> list[str]:
    """Words that may be subcommands. Only asking for their help tells."""
    usage, rows = _parts_of(text)
    listed = [it for found in re.findall(r"\{([^}]+)\}\s+\.\.\.", usage) for it in found.split(",")]
    listed += [cells[0] for indent, cells, _ in rows if 0 < indent <= _DEEPEST_COMMAND]
    return [it for it in dict.fromkeys(listed) if re.fullmatch(COMMAND, it)]


def flags_in(text: str, command: str) -> dict[str, Flag]:
    """By their long names, or by a short one where there is no other."""
    usage, rows = _parts_of(text)
    demanded = _outside_brackets(usage)
    flags: dict[str, Flag] = {}
    latest: list[str] = []
    for indent, cells, is_table in rows:
        if indent <= _DEEPEST_FLAG and _SPELLINGS.fullmatch(cells[0]):
            names, value = _names_and_value(cells, is_table=is_table)
            choices = re.split("[,|]", found[1]) if (found := _CHOICES.search(value)) else []
            is_required = not demanded.isdisjoint(names)
            latest = [it for it in names if it.startswith("--")] or names
            for name in latest:
                is_repeatable = value.startswith("<list")
                flags[name] = Flag(
                    name, (command,), bool(value), tuple(choices), is_required, is_repeatable
                )
        elif indent <= _DEEPEST_COMMAND:
            latest = []
        if re.search(r"[\[(; ]required[\])]$", cells[-1]) and "not required" not in cells[-1]:
            flags |= {name: replace(flags[name], required=True) for name in latest}
    return {name: flag for name, flag in flags.items() if name not in _OF_THE_PARSER}


def _names_and_value(cells: list[str], *, is_table: bool) -> tuple[list[str], str]:
    """Typer's table gives each spelling, and the value, a column of its own."""
    spelled, rest = cells[0], cells[1:]
    while is_table and rest and re.fullmatch(rf"{FLAG}(?:,{FLAG})*", rest[0]):
        spelled += f", {rest.pop(0)}"
    value = _FLAG_IN_TEXT.sub("", spelled).strip(" ,/=")
    if is_table and rest and _VALUE_COLUMN.fullmatch(rest[0]) and rest[0] != "<bool>":
        value = rest[0]
    return _FLAG_IN_TEXT.findall(spelled), value


def _parts_of(text: str) -> tuple[str, list[tuple[int, list[str], bool]]]:
    plain = Text.from_ansi(text).plain
    usage = found[0] if (found := _USAGE.search(plain)) else ""
    return usage, list(_rows(plain.replace(usage, "", 1)))


def _rows(text: str) -> Iterator[tuple[int, list[str], bool]]:
    """Each line's indent and cells, and whether it lies in a table."""
    for line in text.splitlines():
        if is_table := line.startswith(("│", "|")):
            line = re.sub(r"^ \*", "  ", line.rstrip()[1:-1])  # the star means required
        if line.strip():
            yield len(line) - len(line.lstrip()), re.split(r"\s{2,}", line.strip()), is_table


def _outside_brackets(usage: str) -> set[str]:
    """argparse shows in this way which flags are required."""
    count = 1
    while count:
        usage, count = re.subn(r"\[[^\[\]]*\]|\([^()]*\)", "", usage)
    return set(_FLAG_IN_TEXT.findall(usage))
