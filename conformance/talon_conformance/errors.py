"""Bad usage or input: exit code 2."""

import difflib
from collections.abc import Iterable

__all__ = ["BadInput"]


class BadInput(Exception):
    """A target, clause or file that the user named is wrong. The message says how."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> BadInput:
    nearest = difflib.get_close_matches(str(name).lower(), list(valid), n=1, cutoff=0)
    hint = f"; the nearest is {nearest[0]!r}" if nearest else ""
    return BadInput(f"unknown {kind} {name!r}{hint}")
