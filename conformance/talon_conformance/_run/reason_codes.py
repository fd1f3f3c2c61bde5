"""Finds the reason codes in a failed case by their form, so that it needs no list of them.

Baselines store the result, so a change to any rule here needs a new baseline format.
"""

import functools
import json
import re
from collections.abc import Iterator

from talon_conformance import _files
from talon_simulator.events import Returned, StageLeft
from talon_simulator.trace import Trace

_SUFFIX = r"(?::[a-z_]+\b)?"
# Not a part of a path, an address or a file's name, nor a function, nor the key of a value.
_IDENTIFIER = re.compile(
    r"(?<![\w/\\.-])((?:[a-z]+(?:_[a-z]+|_\d{1,3})+|[A-Z]+(?:_[A-Z]+|_\d{1,3})+)"
    rf"{_SUFFIX})(?![\w/=(-]|\.\w|['\"]:)"
)
_LABELLED = re.compile(r"""\b(?:reason|code|reason_code)(?:=['"]?|['"]?: ['"])([A-Za-z][\w-]*)""")
_CODE_KEYS = ("reason", "code", "reason_code", "error_code")
_WORD = re.compile(r"[A-Za-z][A-Za-z_:-]{0,60}")
_MOST_TEXT = 20_000


def codes_of(observed: object, trace: Trace | None) -> str:
    """Those in what the check saw, in the last failed stage, and in the last refusal of a tool."""
    is_failure = isinstance(observed, str) and observed.startswith(("failed: ", "error: "))
    texts = [*[str(observed)] * is_failure, *(_last_errors(trace) if trace else ())]
    found = {
        code
        for text in texts
        for pattern in (_IDENTIFIER, _LABELLED)
        for code in pattern.findall(text[:_MOST_TEXT])
    }
    return " ".join(sorted(it for it in found - _names_of_tools() if not it.startswith("tmp")))


def _last_errors(trace: Trace) -> Iterator[str]:
    yield from [it.error for it in trace.of(StageLeft) if it.error][-1:]
    answers = [it.value for it in trace.of(Returned) if isinstance(it.value, dict)]
    for refusal in [it for it in answers if it.get("status") in ("error", "partial")][-1:]:
        yield str(refusal.get("error") or "")
        data = refusal.get("data")
        for key in _CODE_KEYS if isinstance(data, dict) else ():
            if isinstance(code := refusal["data"].get(key), str) and _WORD.fullmatch(code):
                yield f"code={code}"


@functools.cache
def _names_of_tools() -> frozenset[str]:
    """A message may name a tool or a parameter as advice, which is only wording."""
    schemas = json.loads((_files.FIXTURES / "tool-schemas.json").read_bytes())
    return frozenset(name for tool, it in schemas.items() for name in (tool, *it["parameters"]))
