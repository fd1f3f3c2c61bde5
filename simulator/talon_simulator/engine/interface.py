"""What your engine accepts beyond the simulated one: `world.engine.additions`."""

from dataclasses import dataclass

__all__ = ["Additions", "Flag"]


@dataclass(frozen=True)
class Flag:
    """A flag of the engine. One that a subcommand has already is replaced."""

    name: str
    """As `--effort`. A run has its value as `options.effort`."""
    commands: tuple[str, ...]
    """The subcommands that accept it."""
    takes_value: bool = False
    """If not, it is a switch."""
    choices: tuple[str, ...] = ()
    """The only values that it takes. If empty, it takes any."""
    required: bool = False
    """Whether the engine refuses a command line without it."""
    repeatable: bool = False
    """Whether its values are gathered in a list."""


@dataclass(frozen=True)
class Additions:
    """Further flags and subcommands."""

    flags: tuple[Flag, ...] = ()
    """Of two with one name and subcommand, the later counts."""
    commands: tuple[str, ...] = ()
    """A run of one has its positional arguments as `options.arguments`."""
