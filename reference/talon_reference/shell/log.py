"""`talon-reference log`."""

import argparse
import os
import time
from collections.abc import Iterator
from typing import BinaryIO

from talon_reference import files
from talon_reference.errors import Refusal
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.record import Job
from talon_reference.plain_text import part_of_log, plain, start_near
from talon_reference.shell import output
from talon_reference.shell.owners import Owner, find_job

_BLOCK_BYTES, _POLL_S = 64 << 10, 0.25


def run(owners: list[Owner], options: argparse.Namespace) -> int:
    _, job = find_job(owners, options.job)
    try:
        log = files.open_regular(job.log_path or "")
    except OSError as error:
        raise Refusal(f"the log of job {job.id} cannot be read: {error}") from None
    with log:
        start = _start_of_last(options.lines, log)
        parts = _follow(job, log, start) if options.follow else _parts(log, start, _size(log))
        if not options.json:
            for part in parts:
                output.write(part)
        else:
            for part in parts if options.follow else ["".join(parts)]:
                output.write_json({"job_id": job.id, "content": plain(part)})
    return 0


def _size(log: BinaryIO) -> int:
    return os.fstat(log.fileno()).st_size


def _start_of_last(lines: int, log: BinaryIO) -> int:
    end = _size(log) - 1  # a final line break begins no line
    while end > 0:
        start = max(0, end - _BLOCK_BYTES)
        block = os.pread(log.fileno(), end - start, start)
        if block.count(b"\n") >= lines:
            return start + len(block.rsplit(b"\n", lines)[0]) + 1
        lines, end = lines - block.count(b"\n"), start
    return 0


def _parts(log: BinaryIO, start: int, end: int) -> Iterator[str]:
    while start < end:
        cut = end if end - start <= _BLOCK_BYTES else start_near(log, start + _BLOCK_BYTES)
        yield part_of_log(log, start, cut)
        start = cut


def _follow(job: Job, log: BinaryIO, start: int) -> Iterator[str]:
    """Gives whole lines, each a moment late, so that the mask sees the rest of a secret."""
    while (state := liveness(job)) == "alive":
        size = _size(log)
        time.sleep(_POLL_S)
        start = start if start <= size else 0  # someone has emptied it
        earliest = max(start, size - _BLOCK_BYTES)
        end_of_log = os.pread(log.fileno(), size - earliest, earliest)
        end = earliest + max(map(end_of_log.rfind, (b"\n", b"\r"))) + 1
        yield from _parts(log, start, end)
        start = end
    yield from _parts(log, start, _size(log))
    if job.live and state == "indeterminate":
        raise Refusal(f"cannot tell if job {job.id} still runs: cannot lock {job.identity_path}")
