"""Runs a short-lived program, with no shell and with bounds on its time and output."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from talon_reference.text import one_line, redact

OUTPUT_LIMIT = 4 << 20


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: bytes
    cut_short: bool
    """Whether the start of some output was dropped."""

    @property
    def error_text(self) -> str:
        said = redact(self.stderr.decode(errors="replace"))
        return one_line(said[-2000:], 2000) or f"exit code {self.code}"


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output = {1: bytearray(), 2: bytearray()}
        self.cut_short = False
        self.exited = asyncio.Event()
        self.closed = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        kept = self.output[fd]
        kept += data
        self.cut_short |= len(kept) > OUTPUT_LIMIT
        del kept[:-OUTPUT_LIMIT]

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run(
    argv: Sequence[str], *, cwd: Path | None, environment: Mapping[str, str], timeout_s: float
) -> Finished:
    """Raises `OSError` if it cannot start, and its subclass `TimeoutError` if it overruns."""
    transport, collector = await asyncio.get_running_loop().subprocess_exec(
        _Collector,
        *argv,
        stdin=subprocess.DEVNULL,
        cwd=cwd,
        env=environment,
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(timeout_s):
            await collector.exited.wait()
        # Output may still be on its way. The wait is short, because a daemon that the program
        # left behind may hold the pipes open for good.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(collector.closed.wait(), 1)
    except TimeoutError:
        raise TimeoutError(f"{argv[0]} did not finish in {timeout_s:g} s") from None
    finally:
        if not collector.exited.is_set():
            # It overran, or we were cancelled. Its whole group goes, so that no child is left.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(transport.get_pid(), signal.SIGKILL)
            await collector.exited.wait()
        transport.close()
    code = transport.get_returncode()
    assert code is not None
    stdout, stderr = map(bytes, collector.output.values())
    return Finished(code, stdout, stderr, collector.cut_short)
