"""Text on its way to a model or a person."""

from datetime import UTC, datetime
from typing import Any

from talon_reference.held_secrets import held_forms
from talon_reference.masking import mask

_SHOWN_END = 1200


def redact(value: Any) -> Any:
    """A copy of plain data in which no string holds a credential."""
    return _redact(value, held_forms())


def _redact(value: Any, held: frozenset[str]) -> Any:
    if isinstance(value, str):
        return mask(value, held)
    if isinstance(value, dict):
        return {key: _redact(item, held) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact(item, held) for item in value]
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


def ending_first(key: str, text: str) -> dict[str, str]:
    """The end of a long text, to go first in a result, of which a host shows only the start."""
    return {key: text[-_SHOWN_END:]} if len(text) > _SHOWN_END else {}
