"""Routes each way in which Python waits with a timeout through virtual time.

These are the primitives. `Event`, `Condition`, `Timer`, `Queue`, `Future`, `selectors` and every
event loop are built on them. A wait with no timeout is left alone, as the kernel shows it.
"""

import _multiprocessing  # type: ignore[import-not-found]
import _posixsubprocess
import _thread
import fcntl
import os
import queue
import select
import selectors
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from typing import Any

from talon_simulator._host.faults import injector
from talon_simulator._host.patching import Real, replace_functions, replace_method
from talon_simulator._host.time.waiting import Waiting
from talon_simulator.clock import microseconds

_FLOCK_POLL_S = 0.1

Function = Callable[..., Any]


def _is_timed(timeout: float | None) -> bool:
    """For any other value the real function does not wait, waits for ever, or raises."""
    return timeout is not None and 0 < timeout < float("inf")


class TimedWaits:
    def __init__(self, waiting: Waiting) -> None:
        self.waiting = waiting
        """Replaced when the zygote's copy of this process becomes a host, or a host forks."""

    def install(self) -> None:
        self._install_locks()
        self._install_descriptors()
        self._install_processes()
        self._install_alarms()
        replace_functions({time.sleep: self._sleep, fcntl.flock: self._flock(fcntl.flock)})
        replace_functions({os.fsync: injector.sync, os.fdatasync: injector.sync})

    def _sleep(self, seconds: float, /) -> None:
        if _is_timed(seconds):
            self.waiting.sleep_until(self.waiting.clocks.us + max(1, microseconds(seconds)))
        elif seconds == 0:
            time.monotonic()  # counts as spinning, so that a loop around `sleep(0)` lets time creep
            # Lets other threads run. The real one also sleeps for the kernel's timer slack.
            Real.select([], [], [], 0)
        else:
            Real.sleep(seconds)

    def _flock(self, flock: Function) -> Function:
        def virtual(file: Any, operation: int, /) -> None:
            # By polling: the kernel would hand the lock to a host that is not allowed to run.
            while True:
                try:
                    flock(file, operation | fcntl.LOCK_NB)
                    return
                except BlockingIOError:
                    if operation & fcntl.LOCK_NB:
                        raise
                self._sleep(_FLOCK_POLL_S)

        return virtual

    def _install_locks(self) -> None:
        lock_acquire, get = _thread.LockType.acquire, queue.SimpleQueue.get
        reentrant, semaphore = _thread.RLock, _multiprocessing.SemLock
        reentrant_acquire, semaphore_acquire = reentrant.acquire, semaphore.acquire

        def acquire_lock(lock: Any, blocking: bool = True, timeout: float = -1) -> bool:
            if timeout == -1 or not (blocking and _is_timed(timeout)):
                return lock_acquire(lock, blocking, timeout)
            return bool(self.waiting.until(lambda: lock_acquire(lock, False), timeout))

        # These two remember which thread holds them, so no other can make the attempt.
        def acquire_reentrant(lock: Any, blocking: bool = True, timeout: float = -1) -> bool:
            if timeout == -1 or not (blocking and _is_timed(timeout)):
                return reentrant_acquire(lock, blocking, timeout)
            return bool(self.waiting.poll(lambda: reentrant_acquire(lock, False), timeout))

        def acquire_semaphore(lock: Any, block: bool = True, timeout: Any = None) -> bool:
            if not (block and _is_timed(timeout)):
                return bool(semaphore_acquire(lock, block, timeout))
            return bool(self.waiting.poll(lambda: semaphore_acquire(lock, False), timeout))

        def get_item(items: Any, block: bool = True, timeout: Any = None) -> Any:
            def attempt() -> list[Any]:
                try:
                    return [get(items, False)]
                except queue.Empty:
                    return []

            if not (block and _is_timed(timeout)):
                return get(items, block, timeout)
            if taken := self.waiting.until(attempt, timeout):
                return taken[0]
            raise queue.Empty

        replace_method(_thread.LockType, "acquire", acquire_lock)
        replace_method(reentrant, "acquire", acquire_reentrant)
        replace_method(semaphore, "acquire", acquire_semaphore)
        replace_method(queue.SimpleQueue, "get", get_item)
        # Before Python 3.13, `Thread.join` waits for a lock.
        if handle := getattr(_thread, "_ThreadHandle", None):
            replace_method(handle, "join", self._join(handle.join))

    def _join(self, join: Function) -> Function:
        def virtual(handle: Any, timeout: Any = None, /) -> None:
            if not _is_timed(timeout):
                join(handle, timeout)
            elif self.waiting.until(handle.is_done, timeout):
                join(handle)

        return virtual

    def _install_descriptors(self) -> None:
        poller = type(select.poll())
        poll, epoll = poller.poll, Real.epoll

        def virtual_select(reads: Any, writes: Any, errors: Any, timeout: Any = None, /) -> Any:
            if not _is_timed(timeout):
                return Real.select(reads, writes, errors, timeout)
            watched = [list(reads), list(writes), list(errors)]

            def attempt() -> Any:
                ready = Real.select(watched[0], watched[1], watched[2], 0)
                return ready if any(ready) else None

            return self.waiting.until(attempt, timeout) or ([], [], [])

        def virtual_poll(watched: Any, timeout_ms: Any = None, /) -> Any:
            if not _is_timed(timeout_ms):
                return poll(watched, timeout_ms)
            return self.waiting.until(lambda: poll(watched, 0), timeout_ms / 1000) or []

        def virtual_epoll(watched: Any, timeout: Any = None, maxevents: int = -1) -> Any:
            if not _is_timed(timeout):
                return epoll(watched, timeout, maxevents)
            return self.waiting.until(lambda: epoll(watched, 0, maxevents), timeout) or []

        def when_readable(receive: Function) -> Function:
            def virtual(connection: socket.socket, *arguments: Any, **options: Any) -> Any:
                if timeout := connection.gettimeout():
                    watched = select.poll()
                    watched.register(connection, select.POLLIN)
                    if not virtual_poll(watched, timeout * 1000):
                        raise TimeoutError("timed out")
                return receive(connection, *arguments, **options)

            return virtual

        replace_functions({select.select: virtual_select})
        selectors.SelectSelector._select = staticmethod(virtual_select)  # type: ignore[attr-defined]
        replace_method(poller, "poll", virtual_poll)
        replace_method(select.epoll, "poll", virtual_epoll)
        for name in ("accept", "recv", "recv_into", "recvfrom", "recvfrom_into", "recvmsg"):
            setattr(socket.socket, name, when_readable(getattr(socket.socket, name)))

    def _install_processes(self) -> None:
        wait = subprocess.Popen.wait

        def virtual_wait(process: Any, timeout: Any = None) -> int:
            # The real one polls with tiny sleeps. Their number is chance, and so would the time be.
            if _is_timed(timeout) and not self.waiting.until(
                lambda: process.poll() is not None, timeout
            ):
                raise subprocess.TimeoutExpired(process.args, timeout)
            return wait(process, timeout)

        def announced(spawn: Function) -> Function:
            def spawn_and_announce(*arguments: Any, **options: Any) -> Any:
                try:
                    return spawn(*arguments, **options)
                finally:
                    self.waiting.note_activity()

            return spawn_and_announce

        def system(command: str) -> int:
            # The real one waits in C, where no nudge reaches it.
            return os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", command], os.environ), 0)[1]

        subprocess.Popen.wait = virtual_wait  # type: ignore[method-assign,assignment]
        spawners = (_posixsubprocess.fork_exec, os.posix_spawn, os.posix_spawnp)
        replace_functions({os.system: system, **{each: announced(each) for each in spawners}})
        os.register_at_fork(after_in_parent=lambda: self.waiting.note_activity())

    def _install_alarms(self) -> None:
        setitimer = signal.setitimer

        def virtual_setitimer(which: int, seconds: float, interval: float = 0.0, /) -> Any:
            is_real_time = which == signal.ITIMER_REAL
            earlier = self.waiting.set_alarm(seconds, interval) if is_real_time else None
            return earlier or setitimer(which, seconds, interval)

        def virtual_alarm(seconds: int, /) -> int:
            return round(float(virtual_setitimer(signal.ITIMER_REAL, seconds)[0]))

        replace_functions({setitimer: virtual_setitimer, signal.alarm: virtual_alarm})
