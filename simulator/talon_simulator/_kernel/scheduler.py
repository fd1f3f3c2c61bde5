"""Decides when time may move: only when no host, child process or socket has work left.

The world is one thread. Hosts run only inside `settle`, and are otherwise blocked on their
connection, so a test sees a world that stands still between its steps.
"""

import selectors
import socket
import sys
import time
from collections.abc import Callable, Iterable
from io import FileIO
from typing import Protocol

from talon_simulator._kernel import processes
from talon_simulator.clock import Clock, microseconds
from talon_simulator.errors import TargetFault

# A sleep this short is work in progress, such as a lease being handed over. No stride skips it.
_SHORT_SLEEP_US = 1_000_000
_FIRST_LOOK_S, _LONGEST_LOOK_S = 0.0004, 0.004


class Host(Protocol):
    pid: int
    next_timer_us: int | None
    stalled: bool
    """Stopped in the middle of an operation, so that its children may be waiting for it."""

    def run(self, live: list[int] | None) -> None:
        """Let the host work until it has nothing to do at this instant."""


class Puppet(Protocol):
    """A process that acts only when told."""

    unfinished_orders: int

    @property
    def alive(self) -> bool: ...

    def on_end(self) -> None: ...


class Scheduler:
    def __init__(self, clock: Clock, watchdog_s: float) -> None:
        self.clock = clock
        self.hosts: list[Host] = []
        self.reapers: set[int] = set()
        """Zygotes. Every process of this world is below one, orphans included on Linux."""
        self.puppets: dict[int, Puppet] = {}
        self.open_requests: set[object] = set()
        self.when_quiet: list[Callable[[], None]] = []
        self.after_signal: list[Callable[[], None]] = []
        self._watchdog_s = watchdog_s
        self._deadline = 0.0
        self._selector = selectors.DefaultSelector()
        self._live: list[int] | None = None
        self._known: set[int] = set()

    def close(self) -> None:
        for puppet in list(self.puppets.values()):
            puppet.on_end()
        for key in list(self._selector.get_map().values()):
            self.forget(key.data[0])
        self._selector.close()

    def watch(self, connection: socket.socket | FileIO, on_readable: Callable[[], None]) -> None:
        self._selector.register(connection, selectors.EVENT_READ, (connection, on_readable))

    def forget(self, connection: socket.socket | FileIO) -> None:
        if connection.fileno() >= 0:
            self._selector.unregister(connection)
            connection.close()

    def note_activity(self) -> None:
        """Note that some process may have work, so the next `settle` must look."""
        self._live = None

    def pump(self, timeout_s: float) -> bool:
        ready = self._selector.select(timeout_s)
        for key, _ in ready:
            connection, on_readable = key.data
            if connection.fileno() >= 0:
                on_readable()
        return bool(ready)

    def reset_watchdog(self) -> None:
        self._deadline = time.monotonic() + self._watchdog_s

    # Released names.
    stir = note_activity
    wind_watchdog = reset_watchdog

    def wait_for(self, done: Callable[[], bool], what: str, *, poll_s: float = 0.05) -> None:
        while not done():
            self._check_watchdog(what)
            self.pump(poll_s)

    def wait_until_still(self) -> None:
        """Let a signal take effect before its sender looks, which is otherwise a race."""
        self.note_activity()
        self.wait_for(self._still, "a signalled process to react", poll_s=_FIRST_LOOK_S)
        self._end_dead_puppets(self.puppets.keys())
        for observer in self.after_signal:
            observer()

    def settle(self) -> None:
        """Run everything that can run without time passing."""
        self.reset_watchdog()
        look_s = _FIRST_LOOK_S
        while True:
            for host in list(self.hosts):
                host.run(self._live)
            if self._live is not None:
                # Scripted actions come after the hosts' own timers of the same instant.
                if not self.clock.fire_one():
                    return
            elif not self._find_quiet():
                self._check_watchdog("a process that the target started to finish or wait")
                self.pump(look_s)
                look_s = min(look_s * 1.2, _LONGEST_LOOK_S)

    def advance(
        self, seconds: float, *, stride_s: float = 0, until: Callable[[], object] = lambda: False
    ) -> None:
        """Move time on, timer by timer. With a stride, timers fire late and together."""
        horizon = self.clock.us + microseconds(seconds)
        give_up = time.monotonic() + 10 * self._watchdog_s
        self.settle()
        while self.clock.us < horizon and not until():
            if time.monotonic() > give_up:
                raise TargetFault("time to pass", "timers so dense that it barely moves")
            timers = (host.next_timer_us for host in self.hosts)
            target = min((timer for timer in timers if timer is not None), default=horizon)
            if target - self.clock.us > _SHORT_SLEEP_US:
                target = max(target, self.clock.us + microseconds(stride_s))
            scripted = self.clock.next_timer_us
            self.clock.us = min(target, horizon, horizon if scripted is None else scripted)
            self.settle()

    def census(self) -> dict[int, processes.Process]:
        """Every process of the world but the hosts."""
        hosts = {host.pid for host in self.hosts}
        roots = {pid for parent in self.reapers | hosts for pid in processes.children(parent)}
        found = processes.tree((roots | self._known) - hosts)
        if sys.platform != "linux":
            # Without a subreaper an orphan leaves the tree, so what was seen is remembered.
            self._known = set(found)
        return found

    def _check_watchdog(self, what: str) -> None:
        if time.monotonic() > self._deadline:
            raise TargetFault(what, f"a hang: no progress in {self._watchdog_s:g} real seconds")

    def _at_rest(self, process: processes.Process) -> bool:
        if process.zombie:
            # A shell is about to reap its child. A host or a puppet may never do so.
            hosts = (host.pid for host in self.hosts)
            return process.parent in self.puppets or process.parent in hosts
        return process.resting

    def _still(self) -> bool:
        first = self.census()
        # A scan is not atomic; two that agree show that nothing moved between them.
        return all(map(self._at_rest, first.values())) and first == self.census()

    def _end_dead_puppets(self, suspects: Iterable[int]) -> None:
        for pid in list(suspects):
            if not self.puppets[pid].alive:
                self.puppets[pid].on_end()

    def _find_quiet(self) -> bool:
        busy = (each.unfinished_orders and each.alive for each in self.puppets.values())
        if self.open_requests or any(busy):
            return False
        found = self.census()
        stalled = {host.pid for host in self.hosts if host.stalled}
        parked_groups = {found[pid].group for pid in self.puppets if pid in found}

        def waits_for_the_world(process: processes.Process) -> bool:
            if process.zombie or process.stopped or process.children or process.parent in stalled:
                return True
            # A helper beside a parked engine, such as `tee`, is waiting for that engine.
            is_helper = process.group in parked_groups and process.pid != process.group
            return process.pid in self.puppets or is_helper

        if not all(self._at_rest(p) and waits_for_the_world(p) for p in found.values()):
            return False
        if found != self.census() or self.pump(0):
            return False
        self._live = [pid for pid, process in found.items() if not process.zombie]
        self._end_dead_puppets(self.puppets.keys() - self._live)
        for observer in self.when_quiet:
            observer()
        return True
