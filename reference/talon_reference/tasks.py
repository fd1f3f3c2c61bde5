"""Background work that several callers may ask for at once."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


class BackgroundTasks:
    """Runs at most one task of each name at a time."""

    def __init__(self) -> None:
        self._running: dict[str, asyncio.Task[None]] = {}

    def start_or_join(
        self, name: str, work: Callable[[], Coroutine[Any, Any, None]]
    ) -> "asyncio.Task[None]":
        """Start the work, or give the task that is already doing it."""
        if name not in self._running:
            self._running[name] = task = asyncio.create_task(work(), name=f"talon: {name}")
            task.add_done_callback(lambda _: self._running.pop(name))
        return self._running[name]

    async def cancel_all(self) -> None:
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
