"""Tells a hang from slow progress, in real time, and describes it."""

import os
import re
import time
from collections.abc import Hashable, Iterable
from pathlib import Path

from talon_simulator._kernel import processes
from talon_simulator._protocol.messages import PRINT_STACKS

# More different steps than this at one instant are a loop that counts, and no longer progress.
_MOST_STEPS = 10_000
_STACKS_WITHIN_S, _STACKS_LOOK_S = 2.0, 0.02
_PLUMBING = re.compile(r'File ".*/(talon_simulator/|asyncio/(base_)?events\.py)|File "<frozen')
_COMMAND_WIDTH = 300


class Watchdog:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._deadline = 0.0
        self._steps: set[Hashable] = set()

    def reset(self) -> None:
        """The test has taken a step, or the clock has moved."""
        self._steps.clear()
        self._deadline = time.monotonic() + self.seconds

    def note_step(self, step: Hashable) -> None:
        """The target did something. That is progress, unless it is going round in circles."""
        if step not in self._steps and len(self._steps) < _MOST_STEPS:
            self._steps.add(step)
            self._deadline = time.monotonic() + self.seconds

    @property
    def expired(self) -> bool:
        return time.monotonic() > self._deadline


def stacks_of(pid: int, log: Path) -> str:
    """Makes a host or a zygote print its threads' stacks to its log, and gives them.

    `faulthandler` does that from a C signal handler, so it works however stuck Python is.
    """
    start = size = log.stat().st_size
    try:
        os.kill(pid, PRINT_STACKS)
    except ProcessLookupError:
        return ""
    give_up = time.monotonic() + _STACKS_WITHIN_S
    while time.monotonic() < give_up:
        time.sleep(_STACKS_LOOK_S)
        earlier, size = size, log.stat().st_size
        if size == earlier != start:
            break
    with log.open("rb") as file:
        file.seek(start)
        lines = file.read(1 << 20).decode(errors="replace").splitlines()
    stacks = (line for line in lines if re.match(r'(Current t|T)hread 0x|  File "', line))
    return "\n".join(line for line in stacks if not _PLUMBING.search(line))


def describe_processes(found: Iterable[processes.Process]) -> str:
    """A line for each, the busy ones first."""
    lines = []
    for process in sorted(found, key=lambda each: not each.busy):
        command = processes.command_of(process.pid)[:_COMMAND_WIDTH]
        if not process.zombie:
            lines.append(f"{'Busy' if process.busy else 'Waiting'} process: {command}")
    return "\n".join(lines)
