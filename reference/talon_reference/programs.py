"""Runs a short-lived program, with no shell and with bounds on its time and output."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from talon_reference.text import end_of, one_line

OUTPUT_LIMIT = 4 << 20
_GRACE_S = 5
# Leads a program's group, and reads a pipe that closes only when the agent dies.
_GUARD = f"trap '' TERM; read -r _; kill -TERM 0; sleep {_GRACE_S}; kill -KILL 0"


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: bytes
    cut_short: bool
    """Whether the start of some output was dropped."""

    @property
    def error_text(self) -> str:
        return one_line(end_of(self.stderr, 2000), 2000) or f"exit code {self.code}"


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.output = {1: bytearray(), 2: bytearray()}
        self.cut_short = False
        self.exited = asyncio.Event()
        self.closed = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        kept = self.output[fd]
        kept += data
        self.cut_short |= len(kept) > self._limit
        del kept[: -self._limit]

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run(
    argv: Sequence[str],
    *,
    cwd: Path | None,
    environment: Mapping[str, str],
    timeout_s: float,
    given: bytes = b"",
    output_limit: int = OUTPUT_LIMIT,
    group: int | None = None,
) -> Finished:
    """Raises `OSError` if it cannot start, and its subclass `TimeoutError` if it overruns.

    Without a `group` to join, it gets a session of its own.
    """
    transport, collector = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Collector(output_limit),
        *argv,
        stdin=subprocess.PIPE if given else subprocess.DEVNULL,
        cwd=cwd,
        env=environment,
        start_new_session=group is None,
        process_group=group,
    )
    try:
        if isinstance(stdin := transport.get_pipe_transport(0), asyncio.WriteTransport):
            stdin.write(given)
            stdin.close()
        async with asyncio.timeout(timeout_s):
            await collector.exited.wait()
        # Output may still be on its way. The wait is short, because a daemon that the program
        # left behind may hold the pipes open for good.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(collector.closed.wait(), 1)
    except TimeoutError:
        raise TimeoutError(f"{argv[0]} did not finish in {timeout_s:g} s") from None
    finally:
        with contextlib.closing(transport):
            if not collector.exited.is_set():  # it overran, or we were cancelled
                await _stop(group or transport.get_pid(), collector)
    code = transport.get_returncode()
    assert code is not None
    stdout, stderr = map(bytes, collector.output.values())
    return Finished(code, stdout, stderr, collector.cut_short)


@contextlib.asynccontextmanager
async def group_that_ends_with_the_agent() -> AsyncIterator[int]:
    """Only the agent enforces a timeout, so a program that outlived it could run for ever."""
    guard = await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", _GUARD),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", os.defpath)},
        process_group=0,
    )
    try:
        yield guard.pid
    finally:
        with contextlib.suppress(ProcessLookupError):
            guard.kill()
        await guard.wait()


async def _stop(group: int, collector: _Collector) -> None:
    """SIGTERM lets git take back its locks. The whole group goes, so that no child is left."""
    try:
        with contextlib.suppress(ProcessLookupError, TimeoutError):
            os.killpg(group, signal.SIGTERM)
            await asyncio.wait_for(collector.closed.wait(), _GRACE_S)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
    await collector.exited.wait()
