"""Leaves out a case that needs a profile which is not selected, and which the target lacks."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from talon_conformance.errors import TargetLacks

_LEFT_OUT: ContextVar[frozenset[str]] = ContextVar("left_out", default=frozenset())


def require(profile: str) -> None:
    """Leave the case out if the target lacks this profile, and `--profile` did not select it.

    The words that drive the pipeline, the operator API and progress call it, so few cases need to.
    """
    if profile in _LEFT_OUT.get():
        raise TargetLacks(
            f"it needs the profile {profile}, which is not selected and which the target lacks"
        )


@contextlib.contextmanager
def leaving_out(profiles: frozenset[str]) -> Iterator[None]:
    token = _LEFT_OUT.set(profiles)
    try:
        yield
    finally:
        _LEFT_OUT.reset(token)
