"""The host's event loop. Where a real one would block, it lets the world take a step."""

import _thread
import asyncio
import concurrent.futures
import contextlib
import selectors
import time
from collections.abc import AsyncIterator
from typing import Any

from talon_simulator._host.patching import Real
from talon_simulator._host.taps import diagnostics
from talon_simulator._host.time.timekeeper import Timekeeper

# Code that yields without ever sleeping may be waiting for a deadline. After this many rounds
# with no input the clock creeps on, and then again after each few more.
_SPINS_BEFORE_CREEP, _SPINS_PER_CREEP, _CREEP_S = 2000, 20, 0.01
_LONGEST_HEAD_START_S, _HEAD_START_LOOK_S = 2, 0.001
# asyncio's own number depends on the machine's cores, and a trace must not.
_EXECUTOR_THREADS = 64
EXECUTOR_THREAD = "asyncio"
"""How their names begin."""

Ready = list[tuple[selectors.SelectorKey, int]]


class _Selector(selectors.EpollSelector):
    def __init__(self, timekeeper: Timekeeper) -> None:
        super().__init__()
        self.spins = 0
        self._timekeeper = timekeeper

    def select(self, timeout: float | None = None) -> Ready:
        if ready := self._poll():
            self.spins = 0
            return ready
        if timeout == 0:
            self._count_spin()
            return []
        self.spins = 0
        # Just one step of the world, which may bring a call and so new work for the loop.
        return self._rest_once(timeout)

    def _rest_once(self, timeout: float | None) -> Ready:
        deadline_us = None if timeout is None else self._timekeeper.deadline_in(timeout)
        return self._timekeeper.rest_once(self._poll, deadline_us, self.fileno()) or []

    def _poll(self) -> Ready:
        return super().select(0)

    def _count_spin(self) -> None:
        self.spins += 1
        if self.spins > _SPINS_BEFORE_CREEP:
            self._rest_once(_CREEP_S)
            self.spins = _SPINS_BEFORE_CREEP - _SPINS_PER_CREEP


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, timekeeper: Timekeeper) -> None:
        self._timekeeper = timekeeper
        self._idle_selector = _Selector(timekeeper)
        super().__init__(self._idle_selector)
        self._pool = concurrent.futures.ThreadPoolExecutor(_EXECUTOR_THREADS, EXECUTOR_THREAD)
        self.set_default_executor(self._pool)
        self._is_handing_over = False
        self._long_jobs: list[tuple[concurrent.futures.Future[Any], asyncio.Future[Any]]] = []
        """Those that outlasted their head start, each with the loop's side of it."""
        timekeeper.threads.known_idle = self._idle_pool_threads

    def time(self) -> float:
        return self._timekeeper.clocks.uptime

    @contextlib.asynccontextmanager
    async def timeout_on_date(self, date: float) -> AsyncIterator[None]:
        """`asyncio.timeout` for a deadline that a host stores as a date, and so follows a step."""
        observers = self._timekeeper.clocks.on_date_step
        async with asyncio.timeout(date - time.time()) as timeout:

            def follow() -> None:
                if not timeout.expired():
                    timeout.reschedule(self.time() + date - time.time())

            observers.append(follow)
            try:
                yield
            finally:
                observers.remove(follow)

    def create_task(self, coro: Any, **options: Any) -> "asyncio.Task[Any]":
        task = super().create_task(coro, **options)
        diagnostics.watch(task)
        return task

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        """Gives the job a head start, so that threads take turns in one order on every run."""
        self._idle_selector.spins = 0
        self._is_handing_over = True
        try:
            job = (executor or vars(self)["_default_executor"]).submit(func, *args)
            self._wait_until_done_or_waiting(job)
            is_long = not job.done()
            awaited = asyncio.wrap_future(job, loop=self)
            if is_long:
                self._long_jobs.append((job, awaited))
        finally:
            self._is_handing_over = False
        return awaited

    def _idle_pool_threads(self) -> list[int | None]:
        """All or none of them. To ask the kernel about each would cost more than most steps."""
        self._long_jobs = [pair for pair in self._long_jobs if not all(it.done() for it in pair)]
        if self._is_handing_over or self._long_jobs:
            return []
        return [it.native_id for it in self._pool._threads if it.is_alive()]

    def _wait_until_done_or_waiting(self, job: concurrent.futures.Future[Any]) -> None:
        unfinished = _thread.allocate_lock()
        unfinished.acquire()
        job.add_done_callback(lambda _: unfinished.release())
        # Bounded, since a job that spins may be waiting for the loop to go on.
        give_up = Real.monotonic() + _LONGEST_HEAD_START_S
        while not Real.acquire(unfinished, True, _HEAD_START_LOOK_S):
            if Real.monotonic() > give_up:
                return
            if not self._timekeeper.others_are_idle():
                continue
            # It may be waiting for a program that it started, which then is part of its turn.
            if not self._timekeeper.let_processes_run():
                return
