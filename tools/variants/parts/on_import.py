"""Reads its environment, finds a program and starts a thread while it is imported."""

import asyncio
import concurrent.futures
import os
import shutil
from pathlib import Path

PATH, HOME, GH = os.environ["PATH"], Path.home(), shutil.which("gh")
_POOL = concurrent.futures.ThreadPoolExecutor(1)
_POOL.submit(int).result()


async def before_tool(feature):
    seen = (
        os.environ["PATH"],
        Path.home(),
        await asyncio.wrap_future(_POOL.submit(shutil.which, "gh")),
    )
    if seen != (PATH, HOME, GH):
        raise OSError("the environment is not that of the import")
