"""Walks worktrees in a pool of processes, which each tool checks on too."""

import asyncio
import concurrent.futures
import functools
import os


@functools.cache
def _pool():
    return concurrent.futures.ProcessPoolExecutor(1)


async def to_thread(function, *arguments):
    return await asyncio.get_running_loop().run_in_executor(_pool(), function, *arguments)


async def at_boot(feature):
    await before_tool(feature)


async def before_tool(feature):
    await asyncio.wait_for(to_thread(os.getpid), 5)
