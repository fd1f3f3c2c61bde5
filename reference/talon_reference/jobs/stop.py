"""Stops the process group of a job or a trigger, and nothing else."""

import asyncio
import contextlib
import signal
from collections.abc import Callable

import psutil

from talon_reference.errors import Refusal
from talon_reference.jobs.identity import (
    group_members,
    has_its_group,
    liveness,
    signal_group,
    survivors,
)
from talon_reference.jobs.supervised import Supervised

# Each signal, and how many seconds to wait after it. SIGTERM lets the engine clean up. SIGKILL
# also ends a process that ignores SIGTERM, or that is paused and so cannot handle it.
_ESCALATION = ((signal.SIGTERM, 2), (signal.SIGKILL, 5))
_FIRST_POLL_S = 0.02


async def stop_group(job: Supervised, before_signal: Callable[[], None] = lambda: None) -> None:
    """Returns once its processes are gone, and raises `Refusal` if one cannot be stopped.

    `before_signal` runs in a thread, each time that a signal is about to reach the live group.
    """
    # Listed before any signal: only while the identity is held is the group known to be ours.
    group = await asyncio.to_thread(group_members, job)
    for number, timeout_s in _ESCALATION:
        await asyncio.to_thread(_signal, job, group, number, before_signal)
        await _wait_until_gone(job, group, timeout_s)
        if await asyncio.to_thread(_is_gone, job, group):
            return
    raise Refusal(f"{job.noun} {job.id} was killed, but a process of it lives on")


def _signal(
    job: Supervised,
    group: list[psutil.Process],
    number: signal.Signals,
    before_signal: Callable[[], None],
) -> None:
    state = liveness(job)
    if state == "alive" and group:
        before_signal()
    if number == signal.SIGKILL and state != "indeterminate" and not has_its_group(job):
        # With no holder of the identity in it, the group's id may be someone else's by now.
        # So the processes that were listed, and still live, are killed one by one.
        for survivor in survivors(job, group):
            with contextlib.suppress(psutil.Error):
                survivor.kill()
    else:
        signal_group(job, number)


def _is_gone(job: Supervised, group: list[psutil.Process]) -> bool:
    # A child can close the identity file and keep running, so a free lock is not enough.
    return liveness(job) == "ended" and not survivors(job, group)


async def _wait_until_gone(job: Supervised, group: list[psutil.Process], timeout_s: float) -> None:
    """Polls, since an adopted job is not our child and cannot be waited for.

    Most jobs die at once, so the first sleep is short, and each one after it twice as long.
    """
    clock = asyncio.get_running_loop().time
    deadline = clock() + timeout_s
    poll_s = _FIRST_POLL_S
    while not await asyncio.to_thread(_is_gone, job, group):
        left_s = deadline - clock()
        if left_s <= 0:
            return
        await asyncio.sleep(min(poll_s, left_s))
        poll_s *= 2
