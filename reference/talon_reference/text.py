"""Text on its way to a model, a person or GitHub.

`redact` is the one door: every tool's result, wake, stage's output, page and request goes through
it whole. A mask cannot know half a secret, so each function here that cuts a text masks it first.
"""

from datetime import UTC, datetime
from typing import Any

from talon_reference.held_secrets import held_forms
from talon_reference.masking import mask, mask_part

MARGIN_BYTES = 8 << 10
"""How much of what comes before a part is needed to know a secret that reaches into it."""
_SHOWN_END = 1200
_CONTAINERS = (dict, list, tuple)


class Redacted(dict[str, Any]):
    """Has been through the door, and need not be searched again."""


def redact(value: Any) -> Any:
    """A copy of plain data in which no string holds a credential."""
    held = held_forms()
    # A part that occurs many times is searched once.
    texts: dict[str, str] = {}
    copies: dict[int, Any] = {}

    def copy(part: Any) -> Any:
        if isinstance(part, str):
            if part not in texts:
                texts[part] = mask(part, held)
            return texts[part]
        if not isinstance(part, _CONTAINERS):
            return part
        if (place := id(part)) not in copies:
            if isinstance(part, Redacted):
                copies[place] = dict(part)
            elif isinstance(part, dict):
                copies[place] = {copy(key): copy(item) for key, item in part.items()}
            else:
                copies[place] = [copy(item) for item in part]
        return copies[place]

    return copy(value)


def end_of(output: bytes, size: int, lines: int | None = None) -> str:
    """At most its last `size` bytes, and its last `lines`. Give it `MARGIN_BYTES` more."""
    end = output[-size:]
    if lines is not None:
        output = output.removesuffix(b"\n")
        end = b"\n".join(end.removesuffix(b"\n").split(b"\n")[-lines:])
    end = end.lstrip(bytes(range(0x80, 0xC0)))  # the rest of a character that was cut
    before = output[: len(output) - len(end)][-MARGIN_BYTES:]
    earlier, part = (each.decode(errors="replace") for each in (before, end))
    return mask_part(earlier, part, "", held_forms())


def one_line(text: str, limit: int) -> str:
    line = " ".join(redact(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def quoted(given: str) -> str:
    """What a caller gave, short enough for a message."""
    return repr(redact(given[: 200 + MARGIN_BYTES])[:200])


def split_commas(text: str | None) -> list[str]:
    """In order, without blanks or repeats."""
    parts = [part.strip() for part in (text or "").split(",")]
    return list(dict.fromkeys(part for part in parts if part))


def timestamp(seconds: float | None = None) -> str:
    when = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return when.isoformat()


def ending_first(key: str, text: str) -> dict[str, str]:
    """The end of a long text, to go first in a result, of which a host shows only the start."""
    return {key: redact(text)[-_SHOWN_END:]} if len(text) > _SHOWN_END else {}


def first_bytes(text: str, limit: int) -> str:
    """As much of its start as fits in `limit` bytes of UTF-8, in whole characters."""
    return str(redact(text)).encode()[:limit].decode(errors="ignore")


def last_bytes(text: str, limit: int) -> str:
    """As much of its end as fits in `limit` bytes of UTF-8, in whole characters."""
    data = str(redact(text)).encode()
    return data[max(0, len(data) - limit) :].decode(errors="ignore")
