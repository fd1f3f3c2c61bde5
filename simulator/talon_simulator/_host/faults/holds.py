"""Holds the target at one of the points where another operation could overtake it.

Only something that a real machine may be slow at is held: a thread, a program, a request, a sleep
or a service of the host. asyncio's ready queue is never reordered, so each schedule can happen.
"""

import asyncio
import functools
import inspect
import os
import re
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from talon_simulator._host.taps import diagnostics

Stack = tuple[str, ...]


class Holds:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        services: Iterable[object],
        report: Callable[[str], None],
    ) -> None:
        """`report` is told where the target is being held."""
        self._report = report
        self._points_left = self._seconds = self._holds_left = 0
        self._seen: set[tuple[str, str]] = set()
        self._origins: dict[asyncio.Task[Any] | None, Stack] = {}
        self._watch_tasks(loop)
        self._watch_threads(loop)
        self._watch_sleeps(loop)
        for service in services:
            for name, _ in inspect.getmembers_static(service, inspect.iscoroutinefunction):
                if not name.startswith("_"):
                    method = getattr(service, name)
                    setattr(service, name, self._slow(name, method, and_its_answer=True))
        for name in ("subprocess_exec", "subprocess_shell"):
            setattr(loop, name, self._slow("a program", getattr(loop, name)))
        if httpx := sys.modules.get("httpx"):
            transport = httpx.AsyncHTTPTransport
            transport.handle_async_request = self._slow(
                "a request", transport.handle_async_request, and_its_answer=True
            )

    def arm(self, at: int, seconds: int, limit: int) -> None:
        self._points_left, self._seconds, self._holds_left = at, seconds, limit
        self._seen.clear()

    @property
    def passed(self) -> int:
        return len(self._seen)

    def disarm(self) -> None:
        self._points_left = 0

    def in_thread(self, what: str) -> None:
        """Before a use of something shared. On the loop's own thread, nothing can overtake that."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main and self._is_due(f"in a thread, before {what}", diagnostics.target_stack()):
            time.sleep(self._seconds)

    def _is_due(self, point: str, stack: Stack) -> bool:
        # The same step at the same line counts once, or points would grow with the number of jobs.
        if self._points_left <= 0 or not stack or (point, stack[0]) in self._seen:
            return False
        self._seen.add((point, stack[0]))
        self._points_left -= 1
        if self._points_left > 0:
            return False
        self._report(f"{point}, at {' from '.join(stack[:3])}")
        if (left := self._holds_left - 1) > 0:
            self.arm(1, self._seconds, left)
        return True

    def _watch_tasks(self, loop: Any) -> None:
        create_task = loop.create_task

        def create(*coroutine: Any, **options: Any) -> Any:
            task = create_task(*coroutine, **options)
            if self._points_left > 0 and (stack := self._stack()):
                self._origins[task] = stack
                task.add_done_callback(self._origins.pop)
            return task

        loop.create_task = create

    def _stack(self) -> Stack:
        """A task for a library's coroutine, as from `wait_for`, has none of the target's frames."""
        return diagnostics.target_stack() + self._origins.get(asyncio.current_task(), ())

    def _watch_threads(self, loop: Any) -> None:
        hand_over = loop.run_in_executor

        def held(stack: Stack, job: Callable[..., Any], *arguments: Any) -> Any:
            # Its beginning needs no point, since its first use of anything shared is one.
            try:
                return job(*arguments)
            finally:
                if self._is_due("before a thread hands back its result", stack):
                    time.sleep(self._seconds)

        def run_in_executor(executor: Any, *job: Any) -> Any:
            if self._points_left > 0 and not isinstance(executor, ProcessPoolExecutor):
                return hand_over(executor, held, self._stack(), *job)
            return hand_over(executor, *job)

        loop.run_in_executor = run_in_executor

    def _watch_sleeps(self, loop: Any) -> None:
        call_later = loop.call_later

        def later(delay: float, *callback: Any, **options: Any) -> Any:
            # Any other timer, as for a timeout, holds nothing up.
            may_hold = self._points_left > 0 and sys._getframe(1).f_code is asyncio.sleep.__code__
            is_own = may_hold and diagnostics.is_of_target(sys._getframe(2))
            if is_own and self._is_due("in a sleep", diagnostics.target_stack()):
                delay += self._seconds
            return call_later(delay, *callback, **options)

        loop.call_later = later

    def _slow(
        self, what: str, begin: Callable[..., Awaitable[Any]], *, and_its_answer: bool = False
    ) -> Callable[..., Awaitable[Any]]:
        @functools.wraps(begin)
        async def slow(*positional: Any, **named: Any) -> Any:
            stack = self._stack() if self._points_left > 0 else ()
            shown = _program_in(positional[1:]) if what == "a program" else what
            if self._is_due(f"before {shown} takes effect", stack):
                await asyncio.sleep(self._seconds)
            answer = await begin(*positional, **named)
            if and_its_answer and self._is_due(f"before {what} is answered", stack):
                await asyncio.sleep(self._seconds)
            return answer

        return slow


def _program_in(words: tuple[Any, ...]) -> str:
    """Its name and subcommand. Many targets start all their programs at one line."""
    plain = [word for word in map(str, words[1:]) if re.fullmatch("[a-z][a-z-]+", word)]
    return " ".join([os.path.basename(str(words[0]).split()[0]), *plain[:1]])
