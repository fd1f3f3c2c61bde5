"""Scenario formats 1 and 2. They differ in whether a key without effect is an error."""

import itertools
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from talon_conformance import _files, catalogue
from talon_conformance._report.text import printable
from talon_conformance._scenario import story_checks
from talon_conformance._scenario.steps import VERBS
from talon_conformance._scenario.steps.base import Step
from talon_conformance._scenario.steps.machine import Repeat
from talon_conformance.errors import BadInput, unknown

Model = TypeVar("Model", bound=BaseModel)
MAX_STEPS = 10_000
FORMAT = 2
_MOST_PROBLEMS = 100


class Header(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    format: int = Field(ge=1, le=FORMAT)
    title: str
    clauses: list[str] = Field(description="A failed expectation counts against the first.")
    faults_must_fire: bool = Field(False, description="A fault that hits nothing gives exit 125.")
    step: list[Any] = Field(min_length=1)


@dataclass(frozen=True)
class Scenario:
    title: str
    clauses: list[str]
    steps: list[Step]
    account: str = ""
    """The comment at the top of the file."""
    source: str = "the scenario"
    faults_must_fire: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def releases(self) -> list[str]:
        """Those that it runs beside the target."""
        named = (getattr(step, "release", None) for _, step in story_checks.numbered(self.steps))
        return list(dict.fromkeys(filter(None, named)))


def incidents() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_files.FIXTURES / "incidents").glob("*.toml"))}


def is_scenario(path: Path) -> bool:
    """By its name. Editors and file managers leave hidden files beside it."""
    return path.suffix.lower() == ".toml" and not path.name.startswith(".")


def find(name_or_path: str) -> Scenario:
    known = incidents()
    if name_or_path in known:
        return read(known[name_or_path])
    if Path(name_or_path).exists() or "/" in name_or_path or name_or_path.endswith(".toml"):
        return read(Path(name_or_path))
    raise unknown("incident", name_or_path, known)


def read(path: Path) -> Scenario:
    """Raises `BadInput` with a line for each thing that is wrong."""
    values = _files.parse_toml(text := _files.read_text(path), path)
    comments = itertools.takewhile(lambda line: line.startswith("#"), text.lstrip().splitlines())
    account = " ".join(line.lstrip("#").strip() for line in comments if not line.startswith("#:"))
    try:
        _files.refuse_newer_format(values, FORMAT)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    problems: list[str] = []
    header = _validate(Header, values, "", problems)
    problems += _unknown_clauses(values.get("clauses"))
    steps = _steps(values["step"], "", problems) if isinstance(values.get("step"), list) else []
    if _count(steps) > MAX_STEPS:
        problems.append(f"it plays more than the limit of {MAX_STEPS} steps")
    problems += story_checks.unknown_names(steps)
    idle = list(story_checks.idle_keys(steps))
    if values.get("format") != 1:
        problems, idle = problems + idle, []
    if problems or header is None:
        lines = [f"{path}: {problem}" for problem in problems[:_MOST_PROBLEMS]]
        more = len(problems) - len(lines)
        raise BadInput("\n".join([*lines, f"and {more} more"] if more else lines))
    warnings = [f"{path}: {it}" for it in idle]
    return Scenario(
        header.title, header.clauses, steps, account, str(path), header.faults_must_fire, warnings
    )


def dumps(scenario: Scenario) -> str:
    """Each line of its account is a paragraph."""
    paragraphs = map(printable, scenario.account.split("\n"))
    comment = "".join(f"# {line}\n" for it in paragraphs for line in textwrap.wrap(it, 96))
    header = {"format": FORMAT, "title": scenario.title, "clauses": scenario.clauses}
    header |= {"faults_must_fire": True} if scenario.faults_must_fire else {}
    steps = "".join(f"  {_inline(step)},\n" for step in scenario.steps)
    return f"{comment}{tomlkit.dumps(header)}step = [\n{steps}]\n"


def _inline(value: Any) -> str:
    if isinstance(value, Step):
        kept = value.model_dump(exclude_defaults=True, exclude=set(value.idle_keys()))
        return _inline({value.kind: value.verb} | {key: getattr(value, key) for key in kept})
    if isinstance(value, dict):
        pairs = (f"{tomlkit.key(key).as_string()} = {_inline(it)}" for key, it in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return str(tomlkit.item(value).as_string())


def _count(steps: list[Step]) -> int:
    return sum(s.times * max(1, _count(s.step)) if isinstance(s, Repeat) else 1 for s in steps)


def _unknown_clauses(clauses: object) -> Iterator[str]:
    for clause in clauses if isinstance(clauses, list) else ():
        try:
            catalogue.find(str(clause))
        except BadInput as error:
            yield str(error)


def _steps(tables: list[Any], place: str, problems: list[str]) -> list[Step]:
    """A bare `Step` keeps the place of each one that is wrong."""
    return [
        _step(table, f"{place}step {number}: ", problems) or Step()
        for number, table in enumerate(tables, start=1)
    ]


def _step(table: Any, place: str, problems: list[str]) -> Step | None:
    kinds = [kind for kind in VERBS if isinstance(table, dict) and kind in table]
    if len(kinds) != 1:
        problems.append(f"{place}a step has either `do` or `expect`, and this is {table!r}")
        return None
    fields, verbs = dict(table), VERBS[kinds[0]]
    verb = fields.pop(kinds[0])
    if not isinstance(verb, str) or verb not in verbs:
        problems.append(f"{place}{unknown(f'`{kinds[0]}` verb', verb, verbs)}")
        return None
    if verbs[verb] is Repeat and isinstance(fields.get("step"), list):
        fields["step"] = _steps(fields["step"], place, problems)
    return _validate(verbs[verb], fields, place, problems)


def _validate(
    model: type[Model], fields: dict[str, Any], place: str, problems: list[str]
) -> Model | None:
    for stranger in sorted(fields.keys() - model.model_fields.keys()):
        problems.append(f"{place}{unknown('key', stranger, model.model_fields)}")
    try:
        return model.model_validate({k: v for k, v in fields.items() if k in model.model_fields})
    except ValidationError as invalid:
        # A union gives one error for each of its kinds.
        for key, errors in itertools.groupby(invalid.errors(), lambda error: error["loc"][:1]):
            problem = next(errors)["msg"].removeprefix("Value error, ")
            problems.append(f"{place}`{key[0]}`: {problem}" if key else f"{place}{problem}")
        return None
