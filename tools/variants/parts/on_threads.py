"""Plain threads and timers in place of asyncio's own, and a consumer that is mostly idle."""

import asyncio
import concurrent.futures
import queue
import threading

_notes = queue.Queue()


def _in_a_thread(start, function, *arguments):
    future = concurrent.futures.Future()

    def work():
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)

    start(work).start()
    return asyncio.wrap_future(future)


async def to_thread(function, *arguments):
    return await _in_a_thread(lambda work: threading.Thread(target=work), function, *arguments)


async def sleep(seconds):
    await _in_a_thread(lambda work: threading.Timer(seconds, work), lambda: None)


async def _consume():
    while await asyncio.to_thread(_notes.get):
        pass


async def at_boot(feature):
    feature.consumer = asyncio.create_task(_consume())


async def before_tool(feature):
    await to_thread(_notes.put, "a call")
