"""Which clauses and cases a run covers."""

from collections.abc import Collection

from pydantic import BaseModel

from talon_conformance import catalogue
from talon_conformance.catalogue import Clause
from talon_conformance.errors import unknown


def clause_of(case_id: str) -> str:
    """A case id is `<clause>/<name>`."""
    return case_id.partition("/")[0]


class Selection(BaseModel):
    """Everything that any of the three lists names; everything, if all are empty."""

    profiles: list[str] = []
    clauses: list[str] = []
    cases: list[str] = []

    def check_names(self) -> None:
        for profile in self.profiles:
            if profile not in catalogue.PROFILES:
                raise unknown("profile", profile, catalogue.PROFILES)
        for clause_id in self.clauses:
            catalogue.find(clause_id)

    def check_cases(self, known: Collection[str]) -> None:
        for case_id in self.cases:
            if case_id not in known:
                raise unknown("case", case_id, known)

    def has_whole(self, clause: Clause) -> bool:
        everything = not (self.profiles or self.clauses or self.cases)
        return everything or clause.profile in self.profiles or clause.id in self.clauses

    def has_clause(self, clause: Clause) -> bool:
        return self.has_whole(clause) or clause.id in map(clause_of, self.cases)

    def has_case(self, case_id: str) -> bool:
        return case_id in self.cases or self.has_whole(catalogue.find(clause_of(case_id)))
