"""Scenario format 1."""

import itertools
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from talon_conformance import _files, catalogue
from talon_conformance._report.text import printable
from talon_conformance._scenario.stage import Step
from talon_conformance._scenario.steps import NAMES, VERBS
from talon_conformance._scenario.steps.machine import Repeat
from talon_conformance.errors import BadInput, unknown

Model = TypeVar("Model", bound=BaseModel)
MAX_STEPS = 10_000


class _Header(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    format: int = Field(ge=1, le=1)
    title: str
    clauses: list[str]
    step: list[Any] = Field(min_length=1)


@dataclass(frozen=True)
class Scenario:
    title: str
    clauses: list[str]
    steps: list[Step]
    account: str = ""
    """The comment at the top of the file."""
    source: str = "the scenario"


def incidents() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_files.FIXTURES / "incidents").glob("*.toml"))}


def find(name_or_path: str) -> Scenario:
    known = incidents()
    if name_or_path in known:
        return read(known[name_or_path])
    if Path(name_or_path).exists() or "/" in name_or_path or name_or_path.endswith(".toml"):
        return read(Path(name_or_path))
    raise unknown("incident", name_or_path, known)


def read(path: Path) -> Scenario:
    document = _files.read_toml(path)
    comments = itertools.takewhile(
        lambda line: line.startswith("#"), document.as_string().lstrip().splitlines()
    )
    account = " ".join(line.lstrip("#").strip() for line in comments)
    try:
        _files.refuse_newer_format(values := document.unwrap())
        header = _validate(_Header, values)
        for clause_id in header.clauses:
            catalogue.find(clause_id)
        steps = _steps(header.step)
        if _count(steps) > MAX_STEPS:
            raise BadInput(f"it plays more than the limit of {MAX_STEPS} steps")
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return Scenario(header.title, header.clauses, steps, account, str(path))


def dumps(scenario: Scenario) -> str:
    comment = "".join(f"# {line}\n" for line in textwrap.wrap(printable(scenario.account), 96))
    header = tomlkit.dumps({"format": 1, "title": scenario.title, "clauses": scenario.clauses})
    steps = "".join(f"  {_inline(step)},\n" for step in scenario.steps)
    return f"{comment}{header}step = [\n{steps}]\n"


def _inline(step: Step) -> str:
    kind, verb = NAMES[type(step)]
    values = {kind: verb, **step.model_dump(exclude_defaults=True)}
    texts = {key: tomlkit.item(value).as_string() for key, value in values.items()}
    if isinstance(step, Repeat):
        texts["step"] = f"[{', '.join(map(_inline, step.step))}]"
    return f"{{ {', '.join(f'{key} = {text}' for key, text in texts.items())} }}"


def _count(steps: list[Step]) -> int:
    return sum(s.times * max(1, _count(s.step)) if isinstance(s, Repeat) else 1 for s in steps)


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
