"""The clauses of the contract."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.version import Version

from talon_conformance.errors import unknown

__all__ = ["CLAUSES", "CONTRACTS", "LATEST_CONTRACT", "PROFILES", "Clause", "find"]

CONTRACTS = ("0.2.13", "0.3.1")
"""The versions of the contract, oldest first."""
LATEST_CONTRACT = CONTRACTS[-1]
"""The one that a run judges by default."""


@dataclass(frozen=True)
class Clause:
    """One promise of the contract."""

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
    """Whether a part of it is the host's promise, which only the real host confirms."""

    def is_in(self, contract: str) -> bool:
        """Whether this version of the contract has it."""
        return Version(self.since) <= Version(contract)


_ROWS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["clause"]
CLAUSES = {row["id"]: Clause(**row) for row in _ROWS}
"""Every clause by its id."""
PROFILES = tuple(dict.fromkeys(clause.profile for clause in CLAUSES.values()))
"""The name of every profile."""


def find(clause_id: str) -> Clause:
    """The clause with this id. Raises `BadInput`, which names the nearest, if there is none."""
    if clause_id not in CLAUSES:
        raise unknown("clause", clause_id, CLAUSES)
    return CLAUSES[clause_id]
