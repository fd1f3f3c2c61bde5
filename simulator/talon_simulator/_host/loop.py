"""An event loop that, instead of waiting for a timer, tells the world that it is idle."""

import asyncio
import concurrent.futures
import math
import os
import selectors
import sys
import threading
from collections.abc import Callable
from typing import Any

from talon_simulator._host.channel import Channel
from talon_simulator._host.vtime import VirtualTime
from talon_simulator._protocol import messages
from talon_simulator.calls import Request
from talon_simulator.clock import microseconds

_SPINS_BEFORE_CREEP, _SPINS_PER_CREEP, _CREEP_S = 2000, 20, 0.01
_THREAD_HEAD_START_S = 2
_LOOK_S = 0.001
_PROCESS_EVENTS = {"subprocess.Popen", "os.fork", "os.posix_spawn", "os.system", "socket.connect"}

Ready = list[tuple[selectors.SelectorKey, int]]


class _Job:
    """Work on an executor's thread. Time stands still for it, unless it is parked."""

    def __init__(self) -> None:
        self.parked = False
        self.parked_on_pid: int | None = None
        self.yielded = threading.Event()


class _Selector(selectors.DefaultSelector):
    loop: "VirtualLoop"

    def select(self, timeout: float | None = None) -> Ready:
        ready = self.loop.wait(super().select, timeout)
        self.loop.after_waiting()
        return ready


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, clock: VirtualTime, channel: Channel) -> None:
        selector = _Selector()
        selector.loop = self
        self._virtual = clock
        super().__init__(selector)
        self.on_call: Callable[[int, Request[Any]], object] = lambda call_id, request: None
        self.busy_checks: list[Callable[[], bool]] = []
        """Other sources of work on threads, such as a database driver's."""
        self.after_waiting: Callable[[], None] = lambda: None
        self._channel = channel
        self._pool = concurrent.futures.ThreadPoolExecutor(64)
        self._jobs: set[_Job] = set()
        self._thread = threading.local()
        self._children: list[asyncio.SubprocessTransport] = []
        self._live: list[int] | None = None
        self._stirred = False
        self._spins = 0

    def take_over_waiting(self) -> None:
        """Route this process's other ways of waiting through the loop."""
        self._virtual.sleep = self._sleep
        waitpid = os.waitpid

        def parking_waitpid(pid: int, options: int, /) -> tuple[int, int]:
            job = getattr(self._thread, "job", None)
            if job is None or options & os.WNOHANG:
                return waitpid(pid, options)
            job.parked_on_pid = pid
            job.yielded.set()
            try:
                return waitpid(pid, options)
            finally:
                job.parked_on_pid = None

        os.waitpid = parking_waitpid
        sys.addaudithook(lambda event, _: self.stir() if event in _PROCESS_EVENTS else None)

    def stir(self) -> None:
        self._stirred, self._live = True, None

    def time(self) -> float:
        return self._virtual.uptime

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        job = _Job()

        def work() -> Any:
            self._thread.job = job
            return func(*args)

        self._jobs.add(job)
        self._spins = 0
        in_process = executor is None or isinstance(executor, concurrent.futures.ThreadPoolExecutor)
        started = (executor or self._pool).submit(*([work] if in_process else [func, *args]))
        started.add_done_callback(lambda _: job.yielded.set())
        # Giving each job a head start makes threads take turns in one order on every run.
        # One that needs the loop to go on gets that once the head start is over.
        job.yielded.wait(_THREAD_HEAD_START_S)
        future = asyncio.wrap_future(started, loop=self)
        future.add_done_callback(lambda _: self._jobs.discard(job))
        return future

    async def subprocess_exec(self, *args: Any, **kwargs: Any) -> Any:
        return self._adopt(*await super().subprocess_exec(*args, **kwargs))

    async def subprocess_shell(self, *args: Any, **kwargs: Any) -> Any:
        return self._adopt(*await super().subprocess_shell(*args, **kwargs))

    def wait(self, poll: Callable[[float], Ready], timeout: float | None) -> Ready:
        if ready := poll(0):
            self._spins = 0
            return ready
        if timeout == 0:
            self._count_spin()
            return []
        while self._busy():
            if ready := poll(_LOOK_S):
                return ready
        # A thread posts its result before it stops counting as busy, so look once more.
        if ready := poll(0):
            return ready
        self._rest(timeout)
        return poll(0)

    def _rest(self, timeout: float | None) -> None:
        timer = None
        if timeout is not None:
            timer = self._virtual.us + max(1, math.ceil(timeout * 1e6 - 0.01))
        stirred, self._stirred, self._spins = self._stirred, False, 0
        order = self._channel.rest(messages.Idle(timer, stirred))
        self._virtual.set(order.now_us)
        self._live = order.live
        for call_id, request in order.calls.items():
            self.on_call(call_id, request)

    def _busy(self) -> bool:
        def has_ended(pid: int) -> bool:
            # The world saw it go, but the thread that waits for it has not said so yet.
            return self._live is not None and pid not in self._live

        self._children = [child for child in self._children if child.get_returncode() is None]
        return (
            any(has_ended(child.get_pid()) for child in self._children)
            or any(
                not job.parked and ((pid := job.parked_on_pid) is None or has_ended(pid))
                for job in self._jobs
            )
            or any(check() for check in self.busy_checks)
        )

    def _adopt(self, transport: asyncio.SubprocessTransport, protocol: Any) -> Any:
        self._children.append(transport)
        return transport, protocol

    def _count_spin(self) -> None:
        """Code that yields without ever sleeping may be waiting for a deadline. Let time creep."""
        self._spins += 1
        if self._spins > _SPINS_BEFORE_CREEP and not self._busy():
            self._rest(_CREEP_S)
            self._spins = _SPINS_BEFORE_CREEP - _SPINS_PER_CREEP

    def _sleep(self, seconds: float) -> None:
        if threading.current_thread() is threading.main_thread():
            until_us, stirred = self._virtual.us + microseconds(seconds), self._stirred
            while self._virtual.us < until_us:
                self._rest((until_us - self._virtual.us) / 1e6)
            if stirred:  # a launch may have been announced before the sleep, and happen after it
                self.stir()
            return
        job, woken = getattr(self._thread, "job", None) or _Job(), threading.Event()

        def wake() -> None:
            job.parked = False
            woken.set()

        def park() -> None:
            job.parked = True
            self.call_later(seconds, wake)

        self.call_soon_threadsafe(park)
        job.yielded.set()
        woken.wait()
