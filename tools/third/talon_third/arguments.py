"""Checks the values that callers give."""

import os
import re
from typing import Any

from .errors import Refusal

SOVEREIGN = "KestrelSovereignAI/kestrel-sovereign"
REPOSITORY = re.compile(r"[A-Za-z0-9_][\w.-]*/(?!\.\.?$)[\w.-]+", re.ASCII)


def repository(name: Any) -> str:
    if name == "self":
        name = os.environ.get("GITHUB_SELF_REPO") or SOVEREIGN
    if not isinstance(name, str) or not REPOSITORY.fullmatch(name):
        raise Refusal(f"repo must be OWNER/NAME or self, not {name!r}")
    return name


def positive(key: str, value: Any) -> int:
    if type(value) is not int or value < 1:
        raise Refusal(f"{key} must be a whole number from 1, not {value!r}")
    return value


def flag(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise Refusal(f"{key} must be true or false, not {value!r}")
    return value


def text(key: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise Refusal(f"{key} must be a text that is not blank, not {value!r}")
    return value


def items(listing: str | None) -> list[str]:
    return [item.strip() for item in (listing or "").split(",") if item.strip()]
