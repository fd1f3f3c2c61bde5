"""The types of the keys that several verbs share, and the values that `explore` gives them."""

import re
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import AfterValidator, Field

from talon_simulator.clock import DAY, HOUR, MINUTE

FIRST_AGENT = "Kite"
REPO_PATTERN = r"^\w[\w.-]{0,99}/[\w.-]{0,99}[\w-]$"
_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}
_LONGEST_S = 400 * DAY


class Draw:
    """In a key's `Annotated` type, the values that `explore` gives it. One that is listed twice
    comes twice as often. With none listed, it is every value of a `Literal` or a `bool`."""

    def __init__(self, *values: object) -> None:
        self._values = values

    def values_for(self, annotation: Any) -> tuple[Any, ...]:
        return self._values or _every_value(annotation)


def _every_value(annotation: Any) -> tuple[Any, ...]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    if members := get_args(annotation):
        return tuple(value for member in members for value in _every_value(member))
    return {bool: (False, True), type(None): (None,)}[annotation]


def seconds_of(text: str) -> float:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([smhd])\s*", text.lower())
    if not found:
        raise ValueError(f'{text!r} is no duration; write it like "90s", "15m", "2h" or "1d"')
    if (seconds := float(found[1]) * _UNITS[found[2]]) > _LONGEST_S:
        raise ValueError(f"{text!r} is past the limit of 400 days")
    return seconds


def _duration(text: str) -> str:
    seconds_of(text)
    return text


def _like(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text!r} is not {what}")
        return text

    return AfterValidator(check)


Duration = Annotated[str, AfterValidator(_duration)]
IssueNumber = Annotated[int, Field(ge=1, le=10**9), Draw(1, 2, 3)]
ExitStatus = Annotated[int, Field(ge=0, le=255)]
Text = Annotated[str, Field(min_length=1)]
AgentName = Annotated[
    str,
    _like(
        r"(?!console$)[A-Za-z]([\w-]{0,38}[^\W_])?",
        "a name of letters and digits, other than console",
    ),
]
RepoName = Annotated[str, _like(REPO_PATTERN, "a repository, as in acme/kite")]
# A shared file may name neither a path nor a URL, since the kit would run that code.
Release = Annotated[
    str,
    _like(r"reference|[A-Za-z0-9][\w.-]*==\d[\w.!+]*", "reference, or a release, as in NAME==1.2"),
]
VariableName = Annotated[str, _like(r"[A-Za-z_]\w*", "the name of a variable")]
