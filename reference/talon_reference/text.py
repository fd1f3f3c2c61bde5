"""Text on its way to a model or a person."""

import re
from datetime import UTC, datetime
from typing import Any

_SECRET = re.compile(
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|(?<![A-Za-z0-9])sk-[\w-]{16,}"
    r"|(?P<name>(?i:token|secret|password|api[_-]?key|authorization)[\"']?[ \t]*[=:][ \t]*)"
    r"(?i:bearer |basic |token )?\S+"
)


def redact(value: Any) -> Any:
    """A copy of plain data in which no string holds a credential."""
    if isinstance(value, str):
        return _SECRET.sub(lambda found: f"{found['name'] or ''}[REDACTED]", value)
    if isinstance(value, dict):
        return {key: redact(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redact(item) for item in value]
    return value


def one_line(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def split_commas(text: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, (text or "").split(",")))))


def timestamp(seconds: float | None = None) -> str:
    when = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return when.isoformat()
