"""The clauses of the contract, and the published promises that they rest on.

Each profile has a file in `contract/`. Ids are public and never change their meaning.
"""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.version import Version

from talon_conformance.errors import unknown

__all__ = [
    "CLAUSES",
    "CONTRACTS",
    "EXTENSIONS",
    "HARMS",
    "LATEST_CONTRACT",
    "PROFILES",
    "PROJECT",
    "PROMISES",
    "UNSAFE",
    "Clause",
    "Extension",
    "Harm",
    "Promise",
    "find",
]

CONTRACTS = ("0.2.13", "0.3.1")
"""The versions of the contract, oldest first."""
LATEST_CONTRACT = CONTRACTS[-1]
"""The one that a run judges by default."""

Harm = Literal["leak", "lost-work", "false-green", "silent-stop", "wrong-answer", "wording"]
"""What a failure costs a user."""
HARMS: dict[Harm, str] = {
    "leak": "A secret gets out, or something runs that nobody allowed",
    "lost-work": "Work, a stored record or a running process is lost or overwritten",
    "false-green": "Something that failed, or was never checked, is reported as a success",
    "silent-stop": "Work stops or hangs, and nobody is told",
    "wrong-answer": "A result is wrong or missing, or a valid request is refused",
    "wording": "The result is right, but its message is unclear or incomplete",
}
"""What each harm means, the worst first."""
UNSAFE: tuple[Harm, ...] = ("leak", "lost-work", "false-green")
"""The harms that fail a run whatever the clause's level."""


@dataclass(frozen=True)
class Clause:
    """One requirement of the contract."""

    id: str
    """As `cancel.escalation`."""
    profile: str
    """The group that `--profile` selects."""
    level: Literal["must", "should"]
    """A failed `must` fails a run, as does a failed `should` that is unsafe."""
    since: str
    """The first version of the contract that has it."""
    requirement: str
    """What it promises."""
    host_half: bool = False
    """Whether a part of it, after †, is the host's promise, which only the real host confirms."""
    harm: Harm = "wrong-answer"
    """What its failure costs a user, unless the case names another harm."""

    def is_in(self, contract: str) -> bool:
        """Whether this version of the contract has it."""
        return Version(self.since) <= Version(contract)


@dataclass(frozen=True)
class Promise:
    """What the published feature says of itself, in our words."""

    id: str
    """As `cancel-escalates`."""
    source: str
    """The part of its README that says so, or else its tools' descriptions."""
    text: str
    """What it says."""


@dataclass(frozen=True)
class Extension:
    """A profile that no release has. It applies only to a target that offers one of its tools."""

    profile: str
    """As `triggers`."""
    tools: list[str]
    """The names of its tools."""
    policy: dict[str, bool]
    """The keys of `[talon.policy]` that turn it on."""

    def is_among(self, tools: Collection[str]) -> bool:
        """Whether a target with these tools claims it."""
        return any(name in tools for name in self.tools)

    @property
    def why_not_applicable(self) -> str:
        """What a report says of a target that does not claim it."""
        return f"the target offers none of the tools of the extension {self.profile}"


PROFILES = (
    *("core", "progress", "pipeline", "fleet", "operator", "supervision", "hardening"),
    "triggers",
)
"""The name of every profile. The extensions come last."""
PROJECT = "project"
"""The profile of the clauses in a project's own `clauses.toml`."""
_FOLDER = Path(__file__).with_name("contract")
_TABLES = {name: tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8")) for name in PROFILES}
CLAUSES = {
    row["id"]: Clause(profile=profile, **row)
    for profile, table in _TABLES.items()
    for row in table["clause"]
}
"""Every clause by its id."""
EXTENSIONS = {
    profile: Extension(profile, **table["extension"])
    for profile, table in _TABLES.items()
    if "extension" in table
}
"""Every extension by the name of its profile."""
PROMISES = {
    name: Promise(name, source, text)
    for table in _TABLES.values()
    for source, texts in table.get("promises", {}).items()
    for name, text in texts.items()
}
"""Every promise by its id."""


def find(clause_id: str) -> Clause:
    """The clause with this id. Raises `BadInput`, which names the nearest, if there is none."""
    if clause_id not in CLAUSES:
        raise unknown("clause", clause_id, CLAUSES)
    return CLAUSES[clause_id]
