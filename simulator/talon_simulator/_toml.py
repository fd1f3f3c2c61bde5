"""Reads TOML that someone else wrote, at a cost that grows no faster than the text."""

import re
import tomllib
from collections.abc import Callable
from typing import Any

MOST_KEY_PARTS = 32
_PART = re.compile(r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?""")
# Comments and long strings come first, so that nothing in them passes for a key.
_TOKEN = re.compile(
    r'''#.*|"""(?:[^"\\]|\\(?s:.)|"(?!""))*+"{0,5}|'''
    r"""'''(?:[^']|'(?!''))*+'{0,5}|"""
    rf"(?P<key>(?:{_PART.pattern})(?:[ \t]*+\.[ \t]*+(?:{_PART.pattern}))*+)"
)


def loads(text: str, parse: Callable[[str], dict[str, Any]] = tomllib.loads) -> dict[str, Any]:
    """Raises `ValueError`."""
    # A parser's time and memory grow with the square of the number of parts.
    for token in _TOKEN.finditer(text):
        key = token["key"] or ""
        if key.count(".") >= MOST_KEY_PARTS and len(_PART.findall(key)) > MOST_KEY_PARTS:
            line = text.count("\n", 0, token.start()) + 1
            raise ValueError(f"the key at line {line} has more than {MOST_KEY_PARTS} dotted parts")
    try:
        return parse(text)
    except RecursionError:
        raise ValueError("its values are nested too deeply") from None
