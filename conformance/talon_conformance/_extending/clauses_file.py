"""`clauses.toml`: a project's own clauses and promises, and its waivers of the kit's."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal, Self

from packaging.version import InvalidVersion, Version
from pydantic import field_validator, model_validator

from talon_conformance import catalogue
from talon_conformance._extending import tables
from talon_conformance._extending.tables import Table, Text
from talon_conformance._report.model import Waiver
from talon_conformance._selection import Selection, clause_of, is_projects, parts_of_violation
from talon_conformance.errors import BadInput, unknown

NAME = "clauses.toml"


class _Clause(Table):
    id: Text
    level: Literal["must", "should"]
    requirement: Text
    harm: catalogue.Harm = "wrong-answer"
    since: Text = catalogue.CONTRACTS[0]
    host_half: bool = False

    @field_validator("id")
    @classmethod
    def _is_an_id(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z][a-z0-9-]*\.[a-z0-9][a-z0-9-]*", name):
            raise ValueError(f"{name!r} is not AREA.NAME in lower case, as claim.high-effort is")
        return name

    @field_validator("since")
    @classmethod
    def _is_a_version(cls, since: str) -> str:
        try:
            # A clause for a release after the latest contract must apply under that contract.
            return str(min(Version(since), Version(catalogue.LATEST_CONTRACT)))
        except InvalidVersion:
            raise ValueError(f"{since!r} is no version") from None


class _Waiver(Table):
    case: Text | None = None
    clause: Text | None = None
    reason: Text
    replaced_by: Text | None = None
    harm: catalogue.Harm | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if bool(self.case) == bool(self.clause):
            raise ValueError("a waiver has either `case` or `clause`")
        return self


class ClausesFile(Table):
    format: Literal[1] = 1
    clause: list[_Clause] = []  # noqa: RUF012
    promises: dict[str, dict[str, Text]] = {}  # noqa: RUF012
    waiver: list[_Waiver] = []  # noqa: RUF012

    def own_clauses(self) -> list[catalogue.Clause]:
        return [catalogue.Clause(profile=catalogue.PROJECT, **vars(it)) for it in self.clause]

    def own_promises(self) -> list[catalogue.Promise]:
        return [
            catalogue.Promise(name, source, text)
            for source, texts in self.promises.items()
            for name, text in texts.items()
        ]


def read(path: Path) -> ClausesFile:
    file = tables.read(ClausesFile, path)
    own = [it.id for it in file.clause]
    for number, name in enumerate(own, start=1):
        if name in catalogue.CLAUSES or name in own[: number - 1]:
            remedy = "choose another id. To replace a clause of the kit, waive it"
            raise BadInput(f"{path}: clause {number}: id: {name} exists already; {remedy}")
    for promise in file.own_promises():
        if promise.id in catalogue.PROMISES:
            raise BadInput(f"{path}: promises: {promise.id} exists already; choose another id")
    for number, waiver in enumerate(file.waiver, start=1):
        if waiver.replaced_by and waiver.replaced_by not in own:
            problem = unknown("clause of this file", waiver.replaced_by, own)
            raise BadInput(f"{path}: waiver {number}: replaced_by: {problem}")
    return file


def waivers_of(
    file: ClausesFile, path: Path, cases: Collection[str], rules: Collection[str]
) -> list[Waiver]:
    """`cases` and `rules` are the ids of every case and invariant, the project's included."""
    waivers: list[Waiver] = []
    checked = {clause_of(it) for it in (*cases, *rules) if is_projects(it)}
    kits = [it for it in cases if not is_projects(it)]
    for number, given in enumerate(file.waiver, start=1):
        place = f"{path}: waiver {number}"
        if given.replaced_by and given.replaced_by not in checked:
            raise BadInput(f"{place}: replaced_by: {given.replaced_by} has no case or invariant")
        try:
            matched = _matched(given, kits, rules)
        except BadInput as error:
            key = "case" if given.case else "clause"
            raise BadInput(f"{place}: {key}: it matches nothing of the kit's: {error}") from None
        waivers.append(Waiver(**vars(given), cases=matched))
    return waivers


def _matched(waiver: _Waiver, cases: list[str], rules: Collection[str]) -> list[str]:
    if waiver.clause:
        if catalogue.find(waiver.clause).profile == catalogue.PROJECT:
            raise BadInput(f"{waiver.clause} is your own clause, so change or delete it")
        return sorted(it for it in cases if clause_of(it) == waiver.clause)
    assert waiver.case
    if not (violation := parts_of_violation(waiver.case)):
        return Selection(cases=[waiver.case]).resolved(cases).cases
    clause, _, invariant = violation[0].partition("/")
    catalogue.find(clause)
    if invariant not in (names := [it.partition("/")[2] for it in rules]):
        raise unknown("invariant", invariant, names)
    behind = Selection(cases=[violation[1]]).resolved(cases).cases
    return [f"{violation[0]}[{it}]" for it in behind]
