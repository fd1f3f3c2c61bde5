"""What a commit's GitHub Actions workflows say of when they run."""

import asyncio
import re
from typing import Any

import yaml

from talon_reference.git.only_copy import contents
from talon_reference.git.run import Git

_FOLDER = ".github/workflows/"
_WILDCARDS = {"**": ".*", "*": "[^/]*"}


async def due(git: Git, commit: str, base: str) -> list[str]:
    """The paths of those that start for every push to a pull request into `base`."""
    listed = await git.fields("ls-tree", "-z", commit, "--", _FOLDER)
    found = (re.fullmatch(r"\d+ blob (\w+)\t(.+\.ya?ml)", row) for row in listed)
    if not (blobs := {it[2]: it[1] for it in found if it}):
        return []
    texts = await contents(git, blobs.values())
    return await asyncio.to_thread(lambda: [it for it in blobs if _is_due(texts[blobs[it]], base)])


async def new_paths(git: Git, old: str, new: str) -> dict[str, str]:
    """By its former path, each workflow that was renamed between two commits."""
    renames = ("-r", "-z", "--find-renames", "--diff-filter=R", "--name-status")
    fields = await git.fields("diff-tree", *renames, old, new, "--", _FOLDER)
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def _is_due(text: bytes, base: str) -> bool:
    try:
        # This loader makes only strings, lists and mappings. The others read `on` as True.
        events = yaml.load(text, yaml.BaseLoader)["on"]
        if "pull_request" not in _listed(events):
            return False
        filters = (isinstance(events, dict) and events["pull_request"]) or {}
        return (
            not {"paths", "paths-ignore"} & set(filters)
            and {"opened", "synchronize"} <= _types(filters)
            and _selects(filters.get("branches", "**"), base)
            and not _selects(filters.get("branches-ignore", []), base)
        )
    except (yaml.YAMLError, re.error, RecursionError, LookupError, TypeError, AttributeError):
        return b"pull_request" in text


def _types(filters: dict[str, Any]) -> set[str]:
    return set(_listed(filters.get("types", ["opened", "synchronize"])))


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def _selects(patterns: Any, branch: str) -> bool:
    """The last pattern that matches decides. `?`, `+` and `[]` mean what they do in a regex."""
    for pattern in reversed(_listed(patterns)):
        parts = re.findall(r"\*\*|.", pattern.removeprefix("!"))
        regex = (it if it in "?+[]-" else _WILDCARDS.get(it, re.escape(it)) for it in parts)
        if re.fullmatch("".join(regex), branch):
            return not pattern.startswith("!")
    return False
