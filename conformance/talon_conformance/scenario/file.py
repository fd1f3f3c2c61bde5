"""Scenario format 1."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from talon_conformance import catalogue, files
from talon_conformance.errors import BadInput, unknown
from talon_conformance.scenario.steps import VERBS, Expectation, Repeat, Step

Model = TypeVar("Model", bound=BaseModel)
MAX_STEPS = 10_000


class _Header(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    format: int = Field(ge=1, le=1)
    title: str
    clauses: list[str]
    step: list[Any]


@dataclass(frozen=True)
class Scenario:
    title: str
    clauses: list[str]
    steps: list[Step]


def incidents() -> dict[str, Path]:
    return {path.stem: path for path in sorted((files.FIXTURES / "incidents").glob("*.toml"))}


def find(name_or_path: str) -> Scenario:
    known = incidents()
    if name_or_path in known:
        return read(known[name_or_path])
    if Path(name_or_path).exists() or "/" in name_or_path or name_or_path.endswith(".toml"):
        return read(Path(name_or_path))
    raise unknown("incident", name_or_path, known)


def read(path: Path) -> Scenario:
    values = files.read_toml(path).unwrap()
    try:
        header = _validate(_Header, values)
        for clause_id in header.clauses:
            catalogue.find(clause_id)
        steps = _steps(header.step)
        if _count(steps, Step) > MAX_STEPS:
            raise BadInput(f"it plays more than the limit of {MAX_STEPS} steps")
        if not _count(steps, Expectation):
            raise BadInput("no step has `expect`, so it could never show anything")
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return Scenario(header.title, header.clauses, steps)


def _count(steps: list[Step], kind: type[Step]) -> int:
    return sum(
        step.times * _count(step.step, kind) if isinstance(step, Repeat) else isinstance(step, kind)
        for step in steps
    )


def _steps(tables: list[Any]) -> list[Step]:
    steps = []
    for number, table in enumerate(tables, start=1):
        try:
            steps.append(_step(table))
        except BadInput as error:
            raise BadInput(f"step {number}: {error}") from None
    return steps


def _step(table: Any) -> Step:
    kinds = [kind for kind in VERBS if isinstance(table, dict) and kind in table]
    if len(kinds) != 1:
        raise BadInput(f"a step has either `do` or `expect`, and this is {table!r}")
    fields, verbs = dict(table), VERBS[kinds[0]]
    verb = fields.pop(kinds[0])
    if not isinstance(verb, str) or verb not in verbs:
        raise unknown(f"`{kinds[0]}` verb", verb, verbs)
    if verbs[verb] is Repeat and isinstance(fields.get("step"), list):
        fields["step"] = _steps(fields["step"])
    return _validate(verbs[verb], fields)


def _validate(model: type[Model], fields: dict[str, Any]) -> Model:
    if strangers := fields.keys() - model.model_fields.keys():
        raise unknown("key", min(strangers), model.model_fields)
    try:
        return model.model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        problem = error["msg"].removeprefix("Value error, ")
        raise BadInput(f"`{error['loc'][0]}`: {problem}") from None
