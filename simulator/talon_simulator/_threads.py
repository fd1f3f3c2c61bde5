"""What the kernel says about threads: whether each is asleep, and what it is waiting for.

The world and its hosts both ask, so this uses the standard library alone.
"""

import os
import re
import struct
import time
from dataclasses import dataclass
from typing import NamedTuple

_STATE = re.compile(rb"\nState:\t(.)")
_SWITCHES = b"\nvoluntary_ctxt_switches"


class Thread(NamedTuple):
    """Two looks that give equal values show that the thread did not run between them."""

    id: int
    state: bytes
    switches: bytes
    """How often it has left a processor. Only ever compared."""

    @property
    def asleep(self) -> bool:
        """`D`, a wait for the disk, is not sleep: it ends by itself."""
        return self.state == b"S"


def read(path: str) -> bytes:
    """A small file. `open` would take three times as long, and this runs at every step."""
    descriptor, content = os.open(path, os.O_RDONLY), b""
    try:
        while chunk := os.read(descriptor, 8192):
            content += chunk
        return content
    finally:
        os.close(descriptor)


def thread_of(thread_id: int, status: bytes) -> Thread:
    """From the text of /proc/PID/task/ID/status. Raises `OSError` if the thread is gone."""
    state = _STATE.search(status)
    if state is None:
        raise ProcessLookupError(thread_id)
    return Thread(thread_id, state[1], status[status.rfind(_SWITCHES) :])


@dataclass(frozen=True)
class _TimedCall:
    """Where a system call takes its timeout."""

    argument: int
    unit: str = "timespec"


_FOR_A_CHILD, _FUTEX, _CLOCK_NANOSLEEP = "child", "futex", "clock_nanosleep"
_CALLS_BY_MACHINE: dict[str, dict[int, str | _TimedCall]] = {
    "x86_64": {
        7: _TimedCall(2, "ms"),  # poll
        23: _TimedCall(4, "timeval"),  # select
        35: _TimedCall(0),  # nanosleep
        61: _FOR_A_CHILD,  # wait4
        128: _TimedCall(2),  # rt_sigtimedwait
        202: _FUTEX,
        230: _CLOCK_NANOSLEEP,
        232: _TimedCall(3, "ms"),  # epoll_wait
        247: _FOR_A_CHILD,  # waitid
        270: _TimedCall(4),  # pselect6
        271: _TimedCall(2),  # ppoll
        281: _TimedCall(3, "ms"),  # epoll_pwait
        441: _TimedCall(3),  # epoll_pwait2
    },
    "aarch64": {
        22: _TimedCall(3, "ms"),  # epoll_pwait
        72: _TimedCall(4),  # pselect6
        73: _TimedCall(2),  # ppoll
        95: _FOR_A_CHILD,  # waitid
        98: _FUTEX,
        101: _TimedCall(0),  # nanosleep
        115: _CLOCK_NANOSLEEP,
        137: _TimedCall(2),  # rt_sigtimedwait
        260: _FOR_A_CHILD,  # wait4
        441: _TimedCall(3),  # epoll_pwait2
    },
}
_CALLS = _CALLS_BY_MACHINE.get(os.uname().machine, {})
_TIMER_ABSTIME, _FUTEX_WAIT_BITSET, _FUTEX_COMMAND, _FUTEX_CLOCK_REALTIME = 1, 9, 0x7F, 0x100
_TWO_LONGS = struct.Struct("ll")


@dataclass(frozen=True)
class Wait:
    """The system call in which a thread sleeps."""

    pid: int
    is_over: bool = False
    """It runs after all. While a thread reaps a child, its status still says that it sleeps."""
    for_a_child: bool = False
    """Only the end of a child, or a signal, can wake it."""
    timeout: int | None = None
    """Milliseconds or an address, as `unit` says. None if it would wait for ever."""
    unit: str = "timespec"
    is_plain_sleep: bool = False
    """Only its timeout, or a signal, can wake it."""
    deadline_clock: int | None = None
    """Set if the timeout is a reading of this clock, and not a length of time."""

    def seconds(self) -> float | None:
        """The real time after which it wakes by itself."""
        if self.timeout is None:
            return None
        if self.unit == "ms":
            return self.timeout / 1000
        try:
            with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
                raw = os.pread(memory.fileno(), _TWO_LONGS.size, self.timeout)
            whole, part = _TWO_LONGS.unpack(raw)
        except (OSError, OverflowError, struct.error):
            return None
        seconds = float(whole + part / (1e6 if self.unit == "timeval" else 1e9))
        if self.deadline_clock is not None:
            seconds -= time.clock_gettime(self.deadline_clock)
        return max(seconds, 0)


def wait_of(pid: int, thread_id: int) -> Wait:
    """Where the kernel does not tell, as under a strict ptrace policy, a wait counts as endless."""
    try:
        number, *words = read(f"/proc/{pid}/task/{thread_id}/syscall").split()
        if number == b"running":
            return Wait(pid, is_over=True)
        call = _CALLS.get(int(number))
    except (OSError, ValueError):
        return Wait(pid)
    if call is None or call == _FOR_A_CHILD:
        return Wait(pid, for_a_child=call is not None)
    arguments = [int(word, 16) for word in words]
    if isinstance(call, _TimedCall):
        timeout = arguments[call.argument]
        is_endless = timeout & 0x8000_0000 if call.unit == "ms" else timeout == 0
        return Wait(pid, timeout=None if is_endless else timeout, unit=call.unit)
    if call == _CLOCK_NANOSLEEP:
        clock, flags, address = arguments[:3]
        deadline_clock = clock if flags & _TIMER_ABSTIME else None
        return Wait(pid, timeout=address, is_plain_sleep=True, deadline_clock=deadline_clock)
    operation, address = arguments[1], arguments[3]
    if operation & _FUTEX_COMMAND != _FUTEX_WAIT_BITSET:
        return Wait(pid, timeout=address or None)
    clock = time.CLOCK_REALTIME if operation & _FUTEX_CLOCK_REALTIME else time.CLOCK_MONOTONIC
    return Wait(pid, timeout=address or None, deadline_clock=clock)
