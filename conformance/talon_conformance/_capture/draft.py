"""A scenario while it is put together."""

from dataclasses import dataclass, field

from talon_conformance._capture.names import Placeholders
from talon_conformance._scenario.steps.base import Step


@dataclass
class Draft:
    names: Placeholders = field(default_factory=Placeholders)
    steps: list[Step] = field(default_factory=list)
    todays_settings: list[Step] = field(default_factory=list)
    """They come after the last job's end, since they may be newer than every job."""
    unknowns: list[str] = field(default_factory=list)
    """For the file, and so without a real name."""
    warnings: list[str] = field(default_factory=list)
    """For the terminal."""
    suggestions: list[tuple[str, str]] = field(default_factory=list)
    """What looks wrong, each with its clause."""
