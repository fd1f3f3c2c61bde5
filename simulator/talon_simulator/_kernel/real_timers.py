"""Decides how long virtual time waits for threads that sleep on the real clock.

Waits in a host's Python are virtual. Those in other programs, or in C, are not: to the kernel such
a thread is asleep, yet it will wake by itself. If time ran on, a child that sleeps for half a
second would seem to take hours. If time always waited, a daemon that polls would stop it for good.
So a sleeper gets one turn at each instant, and time then moves no further than its next one. A
program that keeps this up for long is taken for a daemon, and gets no more turns.
"""

import re
import time
from dataclasses import dataclass, field

from talon_simulator._kernel import processes
from talon_simulator._threads import Thread

# A longer sleep is never waited for.
_LONGEST_S = 10.0
# A program that has been waking and sleeping for this long is a daemon.
_PATIENCE_S = 3.0
# Paths and ids differ from one start of a program to the next.
_VARYING = re.compile(r"[0-9a-f]*\d[0-9a-f]*")


@dataclass
class Sleepers:
    """What the worlds of one simulator have learnt, so that each daemon is waited for once."""

    commands: set[str] = field(default_factory=set)
    """Of every process that held time still."""
    daemons: set[str] = field(default_factory=set)


@dataclass
class _Sleep:
    thread: Thread
    seconds: float


class RealTimers:
    def __init__(self, sleepers: Sleepers, watchdog_s: float) -> None:
        self._sleepers = sleepers
        # Waiting for a sleeper must never be what trips the watchdog.
        self._longest_s = min(_LONGEST_S, watchdog_s / 2)
        self._patience_s = min(_PATIENCE_S, watchdog_s / 2)
        self._first_seen: dict[int, float] = {}
        self._latest: dict[int, _Sleep] = {}
        self._at_start_of_turn: dict[int, _Sleep] = {}
        self._periods_s: list[float] = []

    def holds_time(
        self, process: processes.Process, thread: Thread, seconds: float, *, has_news: bool
    ) -> bool:
        """Whether to wait for a thread that wakes in `seconds`.

        With `has_news` a child of the process has ended, which even a daemon gets to notice.
        """
        sleep = self._latest.get(thread.id)
        if sleep is None or sleep.thread != thread:
            # Kept from the first look, as a long sleep must not turn short by running down.
            sleep = self._latest[thread.id] = _Sleep(thread, seconds)
        if sleep.seconds > self._longest_s:
            return False
        command = processes.command_of(process.pid)
        program = _VARYING.sub("", command)
        is_daemon = program in self._sleepers.daemons
        if is_daemon and not has_news:
            return False
        self._sleepers.commands.add(command)
        first_seen = self._first_seen.setdefault(thread.id, time.monotonic())
        if self._at_start_of_turn.setdefault(thread.id, sleep) is sleep:
            return True
        if time.monotonic() - first_seen > self._patience_s:
            self._sleepers.daemons.add(program)
        elif not is_daemon:
            self._periods_s.append(sleep.seconds)
        return False

    def end_turn(self) -> float | None:
        """The world is idle. Gives the time after which some sleeper is due its next turn."""
        soonest_s = min(self._periods_s, default=None)
        # Patience is for one unbroken run of sleeps. A database's thread, which waits for a lock
        # now and then, must not add up to a daemon.
        self._first_seen = {each: self._first_seen[each] for each in self._at_start_of_turn}
        self._at_start_of_turn.clear()
        self._periods_s.clear()
        return soonest_s
