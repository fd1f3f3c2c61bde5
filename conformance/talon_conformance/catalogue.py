"""The clauses of the contract."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.version import Version

from talon_conformance.errors import unknown

CONTRACTS = ("0.2.13", "0.3.1")
LATEST_CONTRACT = CONTRACTS[-1]


@dataclass(frozen=True)
class Clause:
    id: str
    profile: str
    level: Literal["must", "should"]
    since: str
    requirement: str
    host_half: bool = False

    def is_in(self, contract: str) -> bool:
        return Version(self.since) <= Version(contract)


_ROWS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["clause"]
CLAUSES = {row["id"]: Clause(**row) for row in _ROWS}
PROFILES = tuple(dict.fromkeys(clause.profile for clause in CLAUSES.values()))


def find(clause_id: str) -> Clause:
    if clause_id not in CLAUSES:
        raise unknown("clause", clause_id, CLAUSES)
    return CLAUSES[clause_id]
