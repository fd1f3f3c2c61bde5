"""Text on its way to a model or a person."""

import os
import re
from datetime import UTC, datetime
from typing import Any

from talon_reference.credentials import TOKEN_NAMES, tokens_from_file

_SECRET = re.compile(
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|(?<![A-Za-z0-9])sk-[\w-]{16,}"
    r"|(?P<name>(?i:token|secret|password|api[_-]?key|authorization)[\"']?[ \t]*[=:][ \t]*)"
    r"(?i:bearer |basic |token )?\S+"
)


def redact(value: Any) -> Any:
    """A copy of plain data in which no string holds a credential."""
    # The agent's own tokens may have any shape.
    tokens = [os.environ.get(name, "").strip() for name in TOKEN_NAMES] + tokens_from_file()
    return _redact(value, [token for token in tokens if len(token) >= 16])


def _redact(value: Any, tokens: list[str]) -> Any:
    if isinstance(value, str):
        for token in tokens:
            value = value.replace(token, "[REDACTED]")
        return _SECRET.sub(lambda found: f"{found['name'] or ''}[REDACTED]", value)
    if isinstance(value, dict):
        return {key: _redact(item, tokens) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact(item, tokens) for item in value]
    return value


def one_line(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def split_commas(text: str | None) -> list[str]:
    """In order, without blanks or repeats."""
    parts = [part.strip() for part in (text or "").split(",")]
    return list(dict.fromkeys(part for part in parts if part))


def timestamp(seconds: float | None = None) -> str:
    when = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return when.isoformat()
