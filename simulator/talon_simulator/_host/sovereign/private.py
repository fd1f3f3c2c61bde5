"""Every private name that the real host needs, and the check that they are still there."""

import _sqlite3
import ctypes
import importlib
import queue
import threading
import time
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from talon_simulator._host.loop import VirtualLoop
from talon_simulator.errors import TargetUnusable

SUPPORTED = {
    "kestrel-sovereign": ((0, 53, 19), (0, 55)),
    "kestrel-feature-workflows": ((0, 5, 2), (0, 8)),
    "aiosqlite": ((0, 22, 1), (0, 23)),
}
"""From the first version, up to but not including the second."""

_NAMES = (
    "kestrel_sovereign.llm.provider_registry:ProviderRegistry._discover_entrypoint_providers",
    "aiosqlite.core:_connection_worker_thread",
    "aiosqlite.core:_STOP_RUNNING_SENTINEL",
    "aiosqlite.core:SimpleQueue",
)
_UNIX_EPOCH_IN_JULIAN_MS = 210_866_760_000_000


def _unsupported(why: str) -> TargetUnusable:
    return TargetUnusable(f"--host sovereign cannot run here: {why}. Use --host simulated.")


def check() -> None:
    for name, (first, beyond) in SUPPORTED.items():
        span = f"{name} >={'.'.join(map(str, first))},<{'.'.join(map(str, beyond))}"
        try:
            found = version(name)
        except PackageNotFoundError:
            raise _unsupported(f"it needs {span}, which is not installed") from None
        if not first <= tuple(int(n) for n in found.split(".")[:3] if n.isdecimal()) < beyond:
            raise _unsupported(f"it supports {span}, and the target has {found}")
    for dotted in _NAMES:
        module, _, path = dotted.partition(":")
        try:
            found_object = importlib.import_module(module)
            for attribute in path.split("."):
                found_object = getattr(found_object, attribute)
        except (ImportError, AttributeError):
            raise _unsupported(f"{dotted} is gone") from None


def silence_model_plugins() -> None:
    """Building the Bedrock plug-in makes boto3 look for credentials at the metadata address."""
    from kestrel_sovereign.llm.provider_registry import ProviderRegistry

    ProviderRegistry._discover_entrypoint_providers = lambda self: []


class DatabaseWork:
    """Knows whether any aiosqlite thread has work, so that time can wait for it."""

    def __init__(self) -> None:
        self._queues: set[Any] = set()
        self._stopping: list[threading.Thread] = []

    def watch_from(self, loop: VirtualLoop) -> None:
        loop.busy_checks.append(self.busy)
        loop.after_waiting = self.join_stopped_threads

    def busy(self) -> bool:
        return any(each.unfinished for each in tuple(self._queues))

    def join_stopped_threads(self) -> None:
        """Sovereign polls for their exit on a timer, which would otherwise fire early."""
        while self._stopping:
            self._stopping.pop().join()

    def install(self) -> None:
        from aiosqlite import core

        work, run_worker, counting = self, core._connection_worker_thread, threading.Lock()

        class CountingQueue(queue.SimpleQueue[Any]):
            unfinished = 0
            working = False

            def put_nowait(self, item: Any) -> None:
                with counting:
                    self.unfinished += 1
                super().put_nowait(item)

            def get(self, block: bool = True, timeout: float | None = None) -> Any:
                # Coming back for more is the sign that the last result has been posted.
                with counting:
                    self.unfinished -= self.working
                self.working = False
                future, function = super().get(block, timeout)
                self.working = True
                return future, lambda: note_stop(function())

        def note_stop(result: Any) -> Any:
            if result is core._STOP_RUNNING_SENTINEL:
                work._stopping.append(threading.current_thread())
            return result

        def worker(requests: CountingQueue) -> None:
            try:
                run_worker(requests)
            finally:
                work._queues.discard(requests)

        def new_queue() -> CountingQueue:
            work._queues.add(created := CountingQueue())
            return created

        core.SimpleQueue, core._connection_worker_thread = new_queue, worker


database_work = DatabaseWork()

_CurrentTime = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.c_int64))


class _Vfs(ctypes.Structure):
    """`sqlite3_vfs`, as far as `xCurrentTimeInt64`."""

    _fields_ = (
        ("version_and_sizes", ctypes.c_int * 3),
        ("next_name_and_data", ctypes.c_void_p * 3),
        ("version_1_methods", ctypes.c_void_p * 12),
        ("current_time", _CurrentTime),
    )


@_CurrentTime  # type: ignore[untyped-decorator]
def _virtual_now(_vfs: int, result: Any) -> int:
    result[0] = _UNIX_EPOCH_IN_JULIAN_MS + round(time.time() * 1000)
    return 0


def redirect_sqlite_clock() -> None:
    """Leases and deadlines use SQL's 'now'. On the real clock the 10-hour one never fires."""
    try:
        find: Callable[..., Any] = ctypes.CDLL(getattr(_sqlite3, "__file__", None)).sqlite3_vfs_find
    except (OSError, AttributeError):
        raise _unsupported("this Python's SQLite does not export sqlite3_vfs_find") from None
    find.restype = ctypes.POINTER(_Vfs)  # type: ignore[attr-defined]
    find(None).contents.current_time = _virtual_now
