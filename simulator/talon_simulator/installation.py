"""Where a target is installed, and which host runs it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

__all__ = ["HostKind", "Installation"]

HostKind = Literal["simulated", "sovereign"]
"""The kit's own model of a Sovereign, or a real one."""


@dataclass(frozen=True)
class Installation:
    """Where a target can be imported. `resolve` makes one from a target's name."""

    python: Path
    """The interpreter that host processes run under."""
    paths: tuple[Path, ...] = ()
    """Searched before the interpreter's own packages."""
    support: Path | None = None
    """time-machine, respx and coverage.py for this interpreter, searched last."""
    cache: Path | None = None
    """Where the real host may keep its agent template between runs."""
    origins: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Internal: each installed package that was built from a folder, and its path there."""

    def in_source(self, text: str) -> str:
        """Internal: the text, with paths of installed files turned into those that users edit."""
        for installed, source in self.origins:
            text = source.join(re.split(rf"{re.escape(installed)}(?![\w.-])", text))
        return text
