"""Runs programs with blocking calls, on a thread."""

import asyncio
import contextlib
import os
import signal
import subprocess

from talon_reference.programs import OUTPUT_LIMIT, Finished


async def run(
    argv, *, cwd, environment, timeout_s, given=b"", output_limit=OUTPUT_LIMIT, group=None
):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    place = {"process_group": group} if group else {"start_new_session": True}
    process = subprocess.Popen(argv, cwd=cwd, env=environment, **place, **pipes)
    try:
        stdout, stderr = await asyncio.to_thread(process.communicate, given, timeout=timeout_s)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"{argv[0]} did not finish in {timeout_s:g} s") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group or process.pid, signal.SIGTERM)
                try:
                    await asyncio.sleep(1)
                finally:
                    os.killpg(group or process.pid, signal.SIGKILL)
            process.wait()
    cut_short = max(len(stdout), len(stderr)) > output_limit
    return Finished(process.returncode, stdout[-output_limit:], stderr[-output_limit:], cut_short)
