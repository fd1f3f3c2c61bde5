"""Asks the kernel whether this process's other threads have anything left to do."""

import os
from collections.abc import Callable, Collection

from talon_simulator._threads import Thread, read, thread_of, wait_of

_TASKS = "/proc/self/task"
# A directory has two links of its own, and this one has another for each thread.
_OWN_LINKS = 2


class OwnThreads:
    """For the main thread's use."""

    def __init__(self) -> None:
        self.on_real_timers = False
        """Whether one of them, when last found asleep, was to wake by itself."""
        self.known_idle: Callable[[], Collection[int | None]] = tuple
        """Gives the ids of those that wait for work and have been given none."""
        self._pid = os.getpid()
        self._when_last_asleep: list[Thread] | None = []

    def all_asleep(self) -> bool:
        """Whether all are asleep, and none ran between two looks.

        A thread that waits for the interpreter's lock is asleep too. But each read here lets go
        of that lock, so such a thread runs, and the second look differs from the first.
        """
        found = self._look()
        if found is None:
            return False
        # Usually nothing has moved since the last time, which then counts as the first look.
        if found == self._when_last_asleep:
            return True
        waits = [wait_of(self._pid, each.id) for each in found]
        if any(wait.is_over for wait in waits) or found != self._look():
            return False
        self.on_real_timers = any(wait.timeout is not None for wait in waits)
        # One that has woken to reap a child looks just as it did before.
        self._when_last_asleep = None if any(wait.for_a_child for wait in waits) else found
        return True

    def _look(self) -> list[Thread] | None:
        """None if one is awake."""
        count = os.stat(_TASKS).st_nlink - _OWN_LINKS
        if count == 1 + len(idle := self.known_idle()):
            return []
        # A listing stops short if a thread ends meanwhile.
        if len(listed := os.listdir(_TASKS)) != count:
            return None
        found = []
        for thread_id in map(int, listed):
            if thread_id == self._pid or thread_id in idle:
                continue
            try:
                thread = thread_of(thread_id, read(f"{_TASKS}/{thread_id}/status"))
            except OSError:
                return None  # it has just ended
            if not thread.asleep:
                return None
            found.append(thread)
        return found
