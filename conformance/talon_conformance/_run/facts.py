"""Boils what a failed check observed down to facts that no seed, machine or rewording changes.

Statuses, reason codes, flags and small numbers stay. Prose, ids, paths and times go. Baselines
store the result, so a change to any rule or word here needs a new baseline format.
"""

import re
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

from talon_simulator.errors import TargetFault

_STATUS = re.compile(
    r"(?:status: )?(ok|partial|error|raised|running|waiting|paused|cancelled|compensating"
    r"|completed|failed)(?=[:\n]|$)"
)
# A closed list, since any other identifier in a message may be mere wording.
_REASON = re.compile(
    r"\b(?:checks_(?:failed|timeout|unavailable|unreadable)|job_not_complete(?::[a-z]+)?"
    r"|talon_job_timeout|superseded_definition|settled_event_not_received"
    r"|pr_head_unresolved|pr_not_found|TALON_(?:LANE_FULL|LANE_UNAVAILABLE|NOT_DISPATCHER))\b"
)
_WORD = re.compile(r"[a-z]+(?:[_:-][a-z]+)*|[A-Z]+(?:_[A-Z]+)*")
# A hexadecimal id or a temporary name may happen to hold no digit.
_RANDOM = re.compile(r"[a-f]{6,}|tmp.*")
_EXCEPTION = re.compile(r"\b([A-Z]\w+):")
_LONGEST_WORD, _LARGEST_COUNT, _DEEPEST = 40, 9, 3
_HTTP_STATUSES = {*range(200, 207), *range(301, 309), *range(400, 432), *range(500, 505)}
_NOTHING = object()


def of_fault(fault: TargetFault) -> str:
    kind, *details = fault.code.split() or ["unmet"]
    facts = [kind, *(it for it in details if _is_word(it) or it.isdigit())]
    if kind == "raised":
        facts += _EXCEPTION.findall(fault.observed)[:1]
    if kind == "refused":
        facts += reasons_in(fault.observed)
    return " ".join(facts)


def of_comparison(operator: str, left: object, right: object) -> str:
    """The observed value is on the left, but for a search in something that the target gave."""
    if operator in ("in", "not in") and not isinstance(right, tuple):
        if operator == "not in":
            return "what must not be there"
        if isinstance(right, str):
            return _of_text(right)
        return "only others" if right else "nothing"
    if operator in ("!=", "is not"):
        return "no difference"
    if operator in ("in", "not in"):
        return _of(left)
    return _of(left, right)


def _of(value: Any, expected: Any = _NOTHING, depth: int = 0) -> str:
    """Whatever part is as `expected` says nothing about the failure, and reads `=`."""
    if depth and type(value) is type(expected) and value == expected:
        return "="
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | timedelta | datetime):
        return _of_quantity(value, expected)
    if isinstance(value, str):
        return value if _is_word(value) else _of_text(value)
    if isinstance(value, bytes):
        return "bytes" if value else "nothing"
    if not isinstance(value, Collection) or depth == _DEEPEST:
        return "something"
    if not value:
        return "nothing"
    if isinstance(value, Mapping):
        return _of_mapping(value, expected, depth + 1)
    return _of_items(value, expected, depth + 1)


def _of_quantity(value: Any, expected: Any) -> str:
    """A larger number may be a pid, a time, or a count of polls with random delays."""
    if isinstance(value, int) and (abs(value) <= _LARGEST_COUNT or value in _HTTP_STATUSES):
        return str(value)
    try:
        return "more" if value > expected else "less"
    except TypeError:
        return "a quantity"


def _of_mapping(value: Mapping[Any, Any], expected: Any, depth: int) -> str:
    if not isinstance(expected, Mapping):
        return "a mapping"
    differences = {
        f"{_of(key)}: {_of(value[key], expected.get(key, _NOTHING), depth)}"
        if key in value
        else f"no {_of(key)}"
        for key in {*value, *expected}
        if value.get(key, _NOTHING) != expected.get(key, _NOTHING)
    }
    return f"{{{', '.join(sorted(differences))}}}"


def _of_items(value: Collection[Any], expected: Any, depth: int) -> str:
    in_order = isinstance(value, list | tuple) and isinstance(expected, list | tuple)
    if in_order and len(value) == len(expected):
        facts = [_of(item, other, depth) for item, other in zip(value, expected, strict=True)]
        # The order of a long list may follow its ids.
        return f"[{', '.join(facts if len(facts) <= _LARGEST_COUNT else sorted(set(facts)))}]"
    kinds = ", ".join(sorted({_of(item, depth=depth) for item in value}))
    if not isinstance(expected, Collection) or len(value) == len(expected):
        return f"items [{kinds}]"
    return f"{'more' if len(value) > len(expected) else 'fewer'} items [{kinds}]"


def _of_text(text: str) -> str:
    status = _STATUS.match(text)
    facts = [*(status.groups() if status else ()), *reasons_in(text)]
    return " ".join(facts) or ("text" if text else "nothing")


def reasons_in(text: str) -> list[str]:
    return sorted(set(_REASON.findall(text)))


def _is_word(text: str) -> bool:
    return (
        len(text) <= _LONGEST_WORD and bool(_WORD.fullmatch(text)) and not _RANDOM.fullmatch(text)
    )
