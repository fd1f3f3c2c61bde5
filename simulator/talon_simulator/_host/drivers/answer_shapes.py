"""What a target's answer to each call must look like before it leaves the host process."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

from talon_simulator import _shapes, calls
from talon_simulator._host.taps.blame import target_code
from talon_simulator._shapes import Shape

_WHAT = "its answer"
# Only what the SDK or the host requires. The keys of the contract are for the suite to check.
_SHAPES: dict[type, Shape] = {
    calls.Tool: {"status?": str, "confirmation?": str, "error?": str, "data?": dict},
    calls.Poll: {"outcome": str, "summary": str, "data?": dict},
    calls.ActiveHandles: [str],
    calls.FinishedRuns: dict,
    calls.WorkspaceReadiness: dict,
    calls.Configuration: {"schema?": {"properties?": dict}},
}


def checked(request: calls.Request[Any], answer: Any) -> Any:
    """The answer as JSON. Raises `WrongShape` or `TargetRaised` if it is none to this call."""
    return _shapes.as_checked_json(plain(answer), _SHAPES.get(type(request), object), _WHAT)


def plain(value: Any) -> Any:
    """An object of the SDK, such as a `ToolResult`, as a dict."""
    with target_code():
        if hasattr(value, "to_dict"):
            return value.to_dict()
        if not dataclasses.is_dataclass(value) or isinstance(value, type):
            return value
        fields = [getattr(value, field.name) for field in dataclasses.fields(value)]
    _shapes.check_size(fields, _WHAT)  # `asdict` copies every level
    with target_code():
        return dataclasses.asdict(value)


def as_list(handles: Any) -> Any:
    """A host only iterates over handles, so a set or a generator will do, if it ends."""
    if isinstance(handles, str | bytes | list) or not isinstance(handles, Iterable):
        return handles
    with target_code():
        found = list(itertools.islice(handles, _shapes.MAX_VALUES + 1))
    _shapes.check_size(found, "the answer of active_handles()")
    return found
