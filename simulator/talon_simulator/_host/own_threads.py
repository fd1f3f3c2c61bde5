"""Asks the kernel whether this process's other threads have anything left to do."""

import os

from talon_simulator._threads import Thread, read, thread_of, wait_of

_TASKS = "/proc/self/task"
# A directory has two links of its own, and this one has another for each thread.
_LINKS_WITH_ONE_THREAD = 3


class OwnThreads:
    """For the main thread's use."""

    def __init__(self) -> None:
        self.on_real_timers = False
        """Whether one of them, when last found asleep, was to wake by itself."""
        self._pid = os.getpid()
        self._when_last_asleep: list[Thread] = []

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
        on_real_timers = any(wait_of(self._pid, each.id).timeout is not None for each in found)
        if found != self._look():
            return False
        self._when_last_asleep, self.on_real_timers = found, on_real_timers
        return True

    def _look(self) -> list[Thread] | None:
        """None if one is awake."""
        if os.stat(_TASKS).st_nlink == _LINKS_WITH_ONE_THREAD:
            return []
        found = []
        for thread_id in map(int, os.listdir(_TASKS)):
            if thread_id == self._pid:
                continue
            try:
                thread = thread_of(thread_id, read(f"{_TASKS}/{thread_id}/status"))
            except OSError:
                return None  # it has just ended
            if not thread.asleep:
                return None
            found.append(thread)
        return found
