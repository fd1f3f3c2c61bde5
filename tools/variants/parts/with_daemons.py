"""A helper that answers on a pipe, one that only sleeps, and a thread with a heartbeat."""

import asyncio
import subprocess
import threading


def _beat(stopping):
    while not stopping.wait(300):
        pass


async def at_boot(feature):
    pipe = subprocess.PIPE
    feature.echo = await asyncio.create_subprocess_exec("/bin/cat", stdin=pipe, stdout=pipe)
    feature.sleeper = subprocess.Popen(["/bin/sleep", "86400"], start_new_session=True)
    feature.echo_lock, feature.stopping = asyncio.Lock(), threading.Event()
    threading.Thread(target=_beat, args=[feature.stopping], daemon=True).start()


async def before_tool(feature):
    async with feature.echo_lock, asyncio.timeout(5):
        feature.echo.stdin.write(b"ping\n")
        await feature.echo.stdout.readline()


async def at_shutdown(feature):
    feature.stopping.set()
    feature.echo.terminate()
    feature.sleeper.terminate()
