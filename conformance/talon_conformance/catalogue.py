"""The clauses of the contract, and the published promises that they rest on.

Each profile has a file in `contract/`. Ids are public and never change their meaning.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.version import Version

from talon_conformance.errors import unknown

__all__ = [
    "CLAUSES",
    "CONTRACTS",
    "LATEST_CONTRACT",
    "PROFILES",
    "PROMISES",
    "Clause",
    "Promise",
    "find",
]

CONTRACTS = ("0.2.13", "0.3.1")
"""The versions of the contract, oldest first."""
LATEST_CONTRACT = CONTRACTS[-1]
"""The one that a run judges by default."""


@dataclass(frozen=True)
class Clause:
    """One requirement of the contract."""

    id: str
    """As `cancel.escalation`."""
    profile: str
    """The group that `--profile` selects."""
    level: Literal["must", "should"]
    """A failed `must` fails a run; a failed `should` does so only with `--strict`."""
    since: str
    """The first version of the contract that has it."""
    requirement: str
    """What it promises."""
    host_half: bool = False
    """Whether a part of it, after †, is the host's promise, which only the real host confirms."""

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


PROFILES = ("core", "progress", "pipeline", "fleet", "operator", "supervision", "hardening")
"""The name of every profile."""
_FOLDER = Path(__file__).with_name("contract")
_TABLES = {name: tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8")) for name in PROFILES}
CLAUSES = {
    row["id"]: Clause(profile=profile, **row)
    for profile, table in _TABLES.items()
    for row in table["clause"]
}
"""Every clause by its id."""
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
