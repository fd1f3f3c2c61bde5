"""Why a command gives no verdict on a target."""

import difflib
from collections.abc import Iterable

from talon_simulator.errors import NotApplicable

__all__ = ["BadInput", "NotStaged", "TargetLacks"]


class BadInput(Exception):
    """A target, clause or file that the user named is wrong. The message says how."""


class ProjectFault(BadInput):
    """Code in the project's own folder raised. That is no verdict on the target or the kit."""


class NotStaged(Exception):
    """The target lacks what a story needs, so the story says nothing of it. Exit code 125."""


class TargetLacks(NotApplicable):
    """The case does not apply because of the target. If it used to, that is a regression."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> BadInput:
    nearest = difflib.get_close_matches(str(name).lower(), list(valid), n=1, cutoff=0)
    hint = f"; the nearest is {nearest[0]!r}" if nearest else ""
    return BadInput(f"unknown {kind} {name!r}{hint}")
