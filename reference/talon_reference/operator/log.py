"""A job's log as an operator may read it: its end, or any page of it."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from kestrel_sdk.operator import RunNotFoundError

from talon_reference import files
from talon_reference.held_secrets import held_forms
from talon_reference.jobs.record import Job
from talon_reference.masking import mask_part
from talon_reference.operator.shown import masked
from talon_reference.text import MARGIN_BYTES

LOG_LINES = 200
PAGE_BYTES = 32 << 10
_END_CHARACTERS = 16_384
_LONGEST_LINE_BYTES = 4 << 10
_CUT_NOTICE = "[Earlier lines are left out: this is only the end of the log.]\n"


@dataclass(frozen=True)
class Page:
    content: str
    page: int = 0
    pages: int = 1


def last_lines(job: Job | None, lines: int) -> str:
    with contextlib.suppress(OSError):
        return masked(job.log_tail(lines))[-_END_CHARACTERS:] if job else ""
    return ""


def end_to_keep(job: Job | None) -> str:
    """As much of the log's end as an artifact holds, under a notice if that is not all of it."""
    if job is None:
        return ""
    try:
        last = page_of(job.log_path or "", None)
        first_page = max(0, last.page - 1)
        earlier = page_of(job.log_path or "", first_page).content if last.page else ""
    except OSError:
        return ""
    text = earlier + last.content
    if first_page == 0 and len(text) <= _END_CHARACTERS:
        return text
    end = text[-(_END_CHARACTERS - len(_CUT_NOTICE)) :]
    _, _, whole_lines = end.partition("\n")
    return _CUT_NOTICE + (whole_lines or end)


def page_of(path: str | Path, number: int | None) -> Page:
    """Pages count from 0, and None is the last. Only the last one changes as the log grows."""
    with files.open_regular(path) as file:
        size = file.seek(0, os.SEEK_END)
        last = max(0, size - 1) // PAGE_BYTES
        number = last if number is None else number
        if number > last:
            raise RunNotFoundError("the log has no such page")
        start = _start_of(file, number)
        end = size if number == last else _start_of(file, number + 1)
        before = _text(file, max(0, start - MARGIN_BYTES), start)
        own, after = _text(file, start, end), _text(file, end, end + MARGIN_BYTES)
    return Page(masked(mask_part(before, own, after, held_forms())), number, last + 1)


def _start_of(file: BinaryIO, page: int) -> int:
    """At the start of a line if one is near, or else of a word, or else of a character."""
    if page == 0:
        return 0
    earliest = file.seek(page * PAGE_BYTES - _LONGEST_LINE_BYTES)
    near = file.read(_LONGEST_LINE_BYTES)
    for separator in (b"\n", b" "):
        if separator in near:
            return earliest + near.rindex(separator) + 1
    continuation_bytes = bytes(range(0x80, 0xC0))
    return earliest + len(near.rstrip(continuation_bytes)[:-1])


def _text(file: BinaryIO, start: int, end: int) -> str:
    file.seek(start)
    return file.read(end - start).decode(errors="replace")
