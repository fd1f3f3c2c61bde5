"""Text for a page or a terminal, which nothing in it can restyle, reorder or drive."""

import os
import re
from typing import BinaryIO

from talon_reference.held_secrets import held_forms
from talon_reference.masking import mask_part
from talon_reference.text import MARGIN_BYTES, redact

_LONGEST_LINE_BYTES = 4 << 10
_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles and links
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
    r"|[\u202a-\u202e\u2066-\u2069]"  # these reverse the text around them
)


def plain(text: str) -> str:
    # Secrets are sought twice: a terminal code can mark where one begins, or break one in two.
    return re.sub(r"\r+\n?", "\n", redact(_CONTROL.sub("", redact(text))))


def part_of_log(file: BinaryIO, start: int, end: int) -> str:
    """Masked with its neighbours in view, into which a secret may reach."""
    spans = ((max(0, start - MARGIN_BYTES), start), (start, end), (end, end + MARGIN_BYTES))
    before, own, after = (
        os.pread(file.fileno(), to - at, at).decode(errors="replace") for at, to in spans
    )
    return mask_part(before, own, after, held_forms())


def start_near(file: BinaryIO, offset: int) -> int:
    """Where to cut a log: at the start of a line if one is near, or of a word, or a character."""
    earliest = offset - _LONGEST_LINE_BYTES
    near = os.pread(file.fileno(), _LONGEST_LINE_BYTES, earliest)
    for separator in (b"\n", b" "):
        if separator in near:
            return earliest + near.rindex(separator) + 1
    continuation_bytes = bytes(range(0x80, 0xC0))
    return earliest + len(near.rstrip(continuation_bytes)[:-1])
