"""What a run needs of its command line. The target wrote it, so a lack is the target's fault."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from talon_simulator.errors import TargetFault
from talon_simulator.github.api import GitHub
from talon_simulator.github.model import Repository

# GitHub keeps the number of an issue in 32 bits.
_LARGEST_NUMBER = 2**31 - 1


@dataclass(frozen=True)
class CommandLine:
    options: argparse.Namespace
    refusal: str | None
    cwd: Path

    def subject(self) -> int:
        self._require_accepted()
        return int(self.options.issue or self.options.pr or 1)

    def existing_subject(self) -> int:
        if abs(number := self.subject()) > _LARGEST_NUMBER:
            raise TargetFault(
                "the number of an issue or pull request",
                str(number),
                code="bad-command-line number",
            )
        return number

    def repository(self, github: GitHub) -> Repository:
        name = self._value("--repo")
        if (found := github.find(name)) is None:
            raise TargetFault(
                "--repo to name a repository on GitHub", repr(name), code="bad-command-line repo"
            )
        return found

    def path(self, flag: str, within: Path) -> Path:
        """The world writes below these paths, so none may lead to the user's own files."""
        path = Path(self.cwd, self._value(flag))
        if not Path(os.path.realpath(path)).is_relative_to(within):
            raise TargetFault(
                f"{flag} to name a path in the simulated world",
                repr(str(path)),
                code="bad-command-line path",
            )
        return path

    def _value(self, flag: str) -> str:
        self._require_accepted()
        value = getattr(self.options, flag.removeprefix("--").replace("-", "_"), None)
        if value is None:
            observed = f"kestrel-talon {self.options.command} without it"
            raise TargetFault(
                f"{flag} on the engine's command line", observed, code="bad-command-line missing"
            )
        return str(value)

    def _require_accepted(self) -> None:
        if self.refusal:
            reason = self.refusal.partition("kestrel-talon: error: ")[2].strip()
            raise TargetFault(
                "a command line that the engine accepts", reason, code="bad-command-line"
            )
