"""Runs programs with blocking calls, on a thread."""

import asyncio
import contextlib
import os
import signal
import subprocess

from talon_reference.programs import OUTPUT_LIMIT, Finished


async def run(argv, *, cwd, environment, timeout_s):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(argv, cwd=cwd, env=environment, start_new_session=True, **pipes)
    try:
        stdout, stderr = await asyncio.to_thread(process.communicate, timeout=timeout_s)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"{argv[0]} did not finish in {timeout_s:g} s") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    cut_short = max(len(stdout), len(stderr)) > OUTPUT_LIMIT
    return Finished(process.returncode, stdout[-OUTPUT_LIMIT:], stderr[-OUTPUT_LIMIT:], cut_short)
