"""What a rehearsal says of one agent."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from talon_conformance._timeline.moments import Moment


@dataclass(frozen=True)
class Finding:
    file: Path | None
    key: str
    text: str

    def __str__(self) -> str:
        return ": ".join(str(part) for part in (self.file, self.key, self.text) if part)


@dataclass(frozen=True)
class Prerequisite:
    what: str
    check: str


@dataclass
class Answer:
    agent: str
    verdict: Literal["would dispatch", "would not dispatch", "scans no repository"]
    account: str = ""
    """What happened in the week."""
    in_files: list[Finding] = field(default_factory=list)
    on_machine: list[Finding] = field(default_factory=list)
    prerequisites: list[Prerequisite] = field(default_factory=list)
    moments: list[Moment] = field(default_factory=list)
