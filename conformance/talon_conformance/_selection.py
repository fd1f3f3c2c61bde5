"""Which clauses and cases a run covers."""

import functools
import hashlib
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from pydantic import BaseModel

from talon_conformance import _files, catalogue
from talon_conformance.catalogue import Clause
from talon_conformance.errors import BadInput, unknown

# An invariant's name has a hyphen, which a function's cannot.
_VIOLATION = re.compile(r"([\w.-]+/\w+-[\w-]+)\[(.+/.+)\]")


def clause_of(case_id: str) -> str:
    """A case id is `<clause>/<name>`."""
    return case_id.partition("/")[0]


def is_projects(case_id: str) -> bool:
    """A project's cases are named `project.NAME`, and its invariants `project-NAME`."""
    return case_id.partition("/")[2].startswith((f"{catalogue.PROJECT}.", f"{catalogue.PROJECT}-"))


def parts_of_violation(case_id: str) -> tuple[str, str] | None:
    """The rule and the case, if the id is a violation's: `<clause>/<invariant>[<case>]`."""
    found = _VIOLATION.fullmatch(case_id)
    return (found[1], found[2]) if found else None


def case_behind(case_id: str) -> str:
    """The case that has to run to give a result with this id."""
    parts = parts_of_violation(case_id)
    return parts[1] if parts else case_id


@functools.cache
def released_editions() -> dict[str, int]:
    """The edition of the suite that added each released case and invariant.

    A file in `fixtures/cases` lists what one release added. An id in none of them is unreleased.
    """
    return {
        case_id: int(path.name.partition("-")[0])
        for path in (_files.FIXTURES / "cases").glob("*-*.txt")
        for case_id in path.read_text(encoding="utf-8").splitlines()
    }


@functools.cache
def unreleased_edition() -> int:
    return max(released_editions().values()) + 1


def edition_of(case_id: str) -> int:
    if is_projects(case_id):  # never newer than a baseline, which would excuse its failure
        return 1
    return released_editions().get(case_id, unreleased_edition())


def first_cases() -> list[str]:
    """The cases of the first release. Ids are never dropped, so every kit has these."""
    return [case_id for case_id, edition in released_editions().items() if edition == 1]


def digest_of(case_ids: Iterable[str]) -> str:
    return hashlib.sha256(repr(sorted(case_ids)).encode()).hexdigest()[:16]


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise BadInput(f"{text!r} is not a shard; write I/N with I from 1 to N, as in 2/4")
    return int(found[1]), int(found[2])


def _named(kind: str, name: str, known: Collection[str]) -> list[str]:
    """Only `*` is special, since ids hold brackets."""
    if name in known:
        return [name]
    pattern = name.replace("[", "[[]").replace("?", "[?]")
    found = [
        it for it in known if any(fnmatchcase(form, pattern) for form in (it, it.partition("[")[0]))
    ]
    if not found:
        raise unknown(kind, name, known)
    return found


class Selection(BaseModel):
    """Everything that any of the three lists names; everything, if all are empty."""

    profiles: list[str] = []
    clauses: list[str] = []
    cases: list[str] = []

    @classmethod
    def of(
        cls,
        profiles: list[str] | None = None,
        clauses: list[str] | None = None,
        cases: list[str] | None = None,
    ) -> "Selection":
        """Checks the names, and makes their order immaterial."""
        for profile in profiles or []:
            if profile not in (*catalogue.PROFILES, catalogue.PROJECT):
                raise unknown("profile", profile, catalogue.PROFILES)
        clauses = [it for name in clauses or [] for it in _named("clause", name, catalogue.CLAUSES)]
        profiles, clauses, cases = (
            sorted(set(names or [])) for names in (profiles, clauses, map(case_behind, cases or []))
        )
        return cls(profiles=profiles, clauses=clauses, cases=cases)

    def resolved(self, known: Collection[str]) -> "Selection":
        """With the ids of the cases that each pattern, or name without parameters, stands for."""
        cases = {it for name in self.cases for it in _named("case", name, known)}
        return self.model_copy(update={"cases": sorted(cases)})

    def among(self, known: Collection[str]) -> list[str]:
        for case_id in self.cases:
            if case_id not in known:
                raise unknown("case", case_id, known)
        if selected := sorted(filter(self.has_case, known)):
            return selected
        raise BadInput("the selected clauses are untested: the suite has no case for them yet")

    def has_clause_named(self, clause_id: str) -> bool:
        return self.has_clause(catalogue.find(clause_id))

    def has_whole(self, clause: Clause) -> bool:
        everything = not (self.profiles or self.clauses or self.cases)
        return everything or clause.profile in self.profiles or clause.id in self.clauses

    def has_clause(self, clause: Clause) -> bool:
        return self.has_whole(clause) or clause.id in map(clause_of, self.cases)

    def heeds_invariant(self, rule: str) -> bool:
        """Naming profiles leaves out the invariants of the others. Naming cases does not."""
        return not self.profiles or self.has_clause_named(clause_of(rule))

    def has_case(self, case_id: str) -> bool:
        if catalogue.PROJECT in self.profiles and is_projects(case_id):
            return True
        return case_id in self.cases or self.has_whole(catalogue.find(clause_of(case_id)))
