"""Runs a short-lived program without blocking the event loop."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import credentials
from .errors import Refusal


@dataclass(frozen=True)
class Finished:
    code: int
    output: str
    errors: str


def plain_environment() -> dict[str, str]:
    """Enough to find programs and remotes, and none of the agent's keys."""
    return {
        key: value
        for key, value in os.environ.items()
        if key in ("PATH", "HOME") or key.startswith("GIT_")
    }


async def run(
    argv: Sequence[str], cwd: Path | None, environment: dict[str, str], seconds: float
) -> Finished:
    process = await asyncio.create_subprocess_exec(
        *argv,
        cwd=cwd,
        env=environment,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,  # so that a timeout reaches its children too
    )
    try:
        streams = await asyncio.wait_for(process.communicate(), seconds)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise Refusal(f"{argv[0]} did not finish within {seconds} seconds") from None
    output, errors = (credentials.masked(it.decode(errors="replace")) for it in streams)
    return Finished(await process.wait(), output, errors)
