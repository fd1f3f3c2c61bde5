"""A job's log as an operator may read it: its end, or any page of it."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from kestrel_sdk.operator import RunNotFoundError

from talon_reference import files
from talon_reference.engine.summary import WINDOW_BYTES, free_text_behind
from talon_reference.jobs.record import Job
from talon_reference.operator.shown import masked
from talon_reference.plain_text import part_of_log, start_near

LOG_LINES = 200
PAGE_BYTES = 32 << 10
_END_CHARACTERS = 16_384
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


def whole_reason(job: Job | None) -> str | None:
    """The engine's question or error with its lines, of which a record keeps only one."""
    if not (job and not job.live and (line := job.summary.question or job.summary.error)):
        return None
    try:
        log_end = files.tail(job.log_path or "", WINDOW_BYTES).decode(errors="replace")
    except OSError:
        return None
    text = masked(free_text_behind(line, log_end))
    return (text if len(text) <= _END_CHARACTERS else text[:_END_CHARACTERS] + "…") or None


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
        return Page(masked(part_of_log(file, start, end)), number, last + 1)


def _start_of(file: BinaryIO, page: int) -> int:
    return start_near(file, page * PAGE_BYTES) if page else 0
