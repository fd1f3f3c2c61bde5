"""Sleeps and runs blocking work on an event loop of its own, in another thread."""

import asyncio
import functools
import threading


@functools.cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _over_there(work):
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, _loop()))


async def sleep(seconds):
    await _over_there(asyncio.sleep(seconds))


async def to_thread(function, *arguments):
    return await _over_there(asyncio.to_thread(function, *arguments))


async def before_tool(feature):
    await asyncio.wait_for(sleep(0), 5)
