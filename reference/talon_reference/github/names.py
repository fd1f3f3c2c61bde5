"""Repository names. They become paths, URLs and arguments, so they are checked at the door."""

import os
import re

from talon_reference.errors import Refusal
from talon_reference.text import quoted

DEFAULT_REPO = "KestrelSovereignAI/kestrel-sovereign"
OWNER = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
_REPO = re.compile(rf"{OWNER.pattern}/(?!\.\.?$)[A-Za-z0-9_.-]{{1,100}}")


def own_repo() -> str:
    return os.environ.get("GITHUB_SELF_REPO", "").strip() or DEFAULT_REPO


def repo_name(given: str) -> str:
    name = own_repo() if given.strip().lower() == "self" else given.strip()
    if not _REPO.fullmatch(name):
        raise Refusal(
            f"repo must read owner/name, and {quoted(name)} does not", state="invalid_repo"
        )
    return name


def same_repo(one: str | None, other: str | None) -> bool:
    return (one or "").lower() == (other or "").lower()
