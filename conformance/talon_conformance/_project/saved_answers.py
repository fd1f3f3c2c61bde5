"""Splits a file that `gh api -i` saved into statuses, headers and bodies."""

import email.parser
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from talon_conformance._project import reading
from talon_conformance.errors import BadInput

_LARGEST = 32 << 20
_STATUS_LINE = re.compile(r"(?m)HTTP/[\d.]+ ([2-5]\d\d)\b.*\n")


def responses(path: Path) -> Iterator[tuple[int, dict[str, str], Any]]:
    """With `--paginate`, a file has several."""
    before, *parts = _STATUS_LINE.split(reading.text(path, _LARGEST))
    if before.strip() or not parts:
        raise BadInput(f"{path}: it has no status line; save it with `gh api -i`")
    for status, text in zip(parts[::2], parts[1::2], strict=True):
        message = email.parser.Parser().parsestr(text, headersonly=True)
        headers = {name.lower(): value.strip() for name, value in message.items()}
        try:
            body = json.JSONDecoder().raw_decode(str(message.get_payload()).strip())[0]
        except (ValueError, RecursionError):
            if int(status) < 400:
                raise BadInput(f"{path}: its body is not valid JSON") from None
            body = {}
        yield int(status), headers, body
