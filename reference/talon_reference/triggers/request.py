"""What an agent may ask of a new trigger."""

import itertools
import posixpath
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from talon_reference.errors import Refusal
from talon_reference.text import quoted

DEFAULT_TIMEOUT_S, LONGEST_TIMEOUT_S = 24 * 3600, 7 * 24 * 3600
_SCRIPT_KIB, _NAME_LENGTH = 64, 64
_MOST_RESOURCES, _RESOURCE_LENGTH = 20, 2048
_RESOURCE_KEYS = ("name", "tag", "uri")
_ABSOLUTE_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S+")


class Language(NamedTuple):
    interpreter: str
    suffix: str
    names: str
    """What a `#!` line may call it, as a pattern."""
    options: tuple[str, ...] = ()


LANGUAGES = {
    "bash": Language("bash", ".sh", r"(ba|da)?sh"),
    # A `#!` line may tell Python to ignore its environment, and so to buffer a firing line.
    "python": Language("python3", ".py", r"python[\d.]*", ("-u",)),
    "node": Language("node", ".js", r"node(js)?"),
}


@dataclass(frozen=True)
class Request:
    name: str
    language: str
    script: str
    timeout_s: int
    persistent: bool
    resources: list[dict[str, Any]]

    @property
    def options(self) -> list[str]:
        """Those that the script's `#!` line gives its interpreter."""
        line = self.script.removeprefix("\ufeff").partition("\n")[0]
        words = line[2:].split() if line.startswith("#!") else []
        if words and posixpath.basename(words[0]) == "env":
            words = list(itertools.dropwhile(lambda word: word.startswith("-"), words[1:]))
        if words[1:] and not re.fullmatch(
            LANGUAGES[self.language].names, posixpath.basename(words[0])
        ):
            raise Refusal(f"the script's first line, {quoted(line)}, is not for {self.language}")
        return words[1:]

    def check(self) -> None:
        name = self.name
        if not (name.strip() and name.isprintable() and len(name) <= _NAME_LENGTH):
            raise Refusal(f"name must be one line of 1 to {_NAME_LENGTH} characters")
        if "/" in name or "\\" in name or name in (".", ".."):
            raise Refusal(f"name must be a label, and {name!r} is a path")
        if self.language not in LANGUAGES:
            known = ", ".join(LANGUAGES)
            raise Refusal(f"language must be one of {known}, and not {quoted(self.language)}")
        if not self.script.strip():
            raise Refusal("script is empty")
        if len(self.script.encode()) > _SCRIPT_KIB << 10:
            raise Refusal(f"script is over the limit of {_SCRIPT_KIB} KiB")
        if not 1 <= self.timeout_s <= LONGEST_TIMEOUT_S:
            raise Refusal(f"timeout_seconds must be from 1 to {LONGEST_TIMEOUT_S}, which is 7 days")
        check_resources(self.resources)


def check_resources(resources: list[dict[str, Any]]) -> None:
    """It only checks. A parser would normalise a URI, which is to be kept as it was written."""
    if len(resources) > _MOST_RESOURCES:
        raise Refusal(f"resources has more than the limit of {_MOST_RESOURCES}")
    names = set()
    for index, resource in enumerate(resources):
        if resource.keys() != set(_RESOURCE_KEYS):
            raise Refusal(f"resources.{index} must have just the keys name, tag and uri")
        for key, value in resource.items():
            is_line = isinstance(value, str) and value.strip() and value.isprintable()
            if not (is_line and len(value) <= _RESOURCE_LENGTH):
                limit = f"1 to {_RESOURCE_LENGTH} characters"
                raise Refusal(f"resources.{index}.{key} must be one line of {limit}")
        if not _ABSOLUTE_URI.fullmatch(resource["uri"]):
            raise Refusal(
                f"resources.{index}.uri must be absolute: a scheme such as https:, and no spaces"
            )
        if resource["name"] in names:
            raise Refusal(f"resources has the name {quoted(resource['name'])} twice")
        names.add(resource["name"])
