"""Sees to it that no process of a world outlives the kit, even if the kit is killed."""

import contextlib
import ctypes
import fcntl
import os
import signal
import socket
from collections.abc import Iterator

from talon_simulator._threads import read

_PR_SET_CHILD_SUBREAPER = 36


def adopt() -> None:
    """From now on a descendant that loses its parent becomes this process's child."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_all() -> None:
    """Kill every descendant. The children of each one that dies come here, and are next."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    while children := _children():
        for pid in children:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _children() -> list[int]:
    found = []
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            parent = read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                found.append(int(pid))
    return found


@contextlib.contextmanager
def dying_with(connection: socket.socket) -> Iterator[None]:
    """Have the kernel kill this process group if anything comes in, such as the connection's end.

    An import that hangs would never get round to noticing that for itself.
    """
    flags = fcntl.fcntl(connection, fcntl.F_GETFL)
    fcntl.fcntl(connection, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(connection, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(connection, fcntl.F_SETFL, flags | os.O_ASYNC)
    try:
        yield
    finally:
        fcntl.fcntl(connection, fcntl.F_SETFL, flags)
