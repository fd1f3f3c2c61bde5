"""The processes of one world, and whether the kernel has them all at rest."""

from collections.abc import Collection, Iterable
from typing import Protocol

from talon_simulator._kernel import processes
from talon_simulator._kernel.real_timers import RealTimers
from talon_simulator._threads import wait_of

Look = dict[int, processes.Process]


class Host(Protocol):
    pid: int
    next_timer_us: int | None
    has_real_timers: bool
    """Some thread of it sleeps on the real clock."""
    holds_a_lease: bool
    """It would lose that if its timers fired very late."""

    def run(self) -> None:
        """Let the host work until it has nothing to do at this instant."""

    def stacks(self) -> str:
        """Where each of its threads is."""

    def save_coverage_and_die(self) -> None:
        """End it without losing what coverage.py has measured."""


class Puppet(Protocol):
    """A process that acts only when told."""

    unfinished_orders: int

    @property
    def alive(self) -> bool: ...

    def on_end(self) -> None: ...


class Census:
    def __init__(self, real_timers: RealTimers) -> None:
        self.hosts: list[Host] = []
        self.reapers: set[int] = set()
        """Zygotes. Every process of this world is below one, orphans included."""
        self.puppets: dict[int, Puppet] = {}
        self.real_timers = real_timers
        self._pollers: Look = {}
        self._listeners: list[processes.Process] = []
        self._puppet_states: dict[int, bytes] = {}

    def look(self, with_hosts: Iterable[Host] = ()) -> Look:
        """Every process of the world, but of the hosts only those given."""
        hosts = {host.pid for host in self.hosts}
        roots = {pid for parent in self.reapers | hosts for pid in processes.children(parent)}
        found = processes.tree(roots - hosts)
        for host in with_hosts:
            if process := processes.inspect(host.pid):
                found[host.pid] = process
        return found

    def still(self, with_hosts: Collection[Host] = ()) -> Look | None:
        """The processes, if none is running and none ran between two looks.

        One look is not enough, as it takes time: a process that it has passed may be woken by one
        that it has not reached, which then goes to sleep.
        """
        found = self._look_past_pollers(with_hosts)
        is_moving = any(map(self._is_moving, found.values()))
        is_moving = is_moving or any(map(self._is_reaping, found.values()))
        if not is_moving and found == self._look_past_pollers(with_hosts):
            return found
        self._find_pollers(found)
        return None

    def forget_pollers(self) -> None:
        """One of them may have been signalled, so each must be seen asleep again."""
        self._pollers.clear()

    def idle(self, with_hosts: Collection[Host] = ()) -> Look | None:
        """`still`, and nothing that time should wait for will wake by itself."""
        if any(each.unfinished_orders and each.alive for each in self.puppets.values()):
            return None
        found = self.still(with_hosts)
        if found is None:
            return None
        hosts = {host.pid for host in self.hosts}
        # These wait for a puppet, so a timeout of theirs is only a precaution.
        supervisors = _ancestors(self.puppets.keys() & found.keys(), found) - hosts
        self._listeners = []
        self._puppet_states = {
            pid: found[pid].threads[0].state
            for pid in self.puppets.keys() & found.keys()
            if not found[pid].zombie
        }
        is_held = False
        for process in found.values():
            if process.pid not in self.puppets and not process.zombie:
                is_held |= self._examine(process, found, process.pid in supervisors)
        self._listeners = [each for each in self._listeners if each.pid not in hosts]
        return None if is_held else found

    def has_moved(self) -> bool:
        """Whether a process has been woken unannounced since `idle`, as by a pipe or a signal.

        This runs at every step, so it leaves out those that wait for a child: that goes first.
        """
        if any(processes.state_of(pid) != state for pid, state in self._puppet_states.items()):
            return True
        return any(processes.inspect(each.pid) != each for each in self._listeners)

    def _is_moving(self, process: processes.Process) -> bool:
        # An orphan's zombie is about to go, and until then keeps its group alive.
        return process.busy or (process.zombie and process.parent in self.reapers)

    def _is_reaping(self, process: processes.Process) -> bool:
        """Its child is gone by then, or a zombie, and it shows as asleep although it runs."""
        may_be = process.pid not in self.puppets and process.pid not in self._pollers
        asleep = (it for it in process.threads if may_be and it.asleep)
        return any(wait_of(process.pid, thread.id).is_over for thread in asleep)

    def _find_pollers(self, found: Look) -> None:
        """Wrappers that look at their puppet between sleeps. Many are never all still at once."""
        for pid in _ancestors(self.puppets.keys() & found.keys(), found) - self._pollers.keys():
            process = found[pid]
            is_single = len(process.threads) == 1 and process.threads[0].asleep
            if is_single and wait_of(pid, pid).is_plain_sleep and not _has_news(process, found):
                self._pollers[pid] = process

    def _look_past_pollers(self, with_hosts: Collection[Host]) -> Look:
        """A poller counts as asleep for as long as its children give it nothing to notice."""
        found = self.look(with_hosts)
        for pid, asleep in self._pollers.items():
            process = found.get(pid)
            if process and process.children == asleep.children and not _has_news(process, found):
                found[pid] = asleep
        return found

    def _examine(self, process: processes.Process, found: Look, supervises: bool) -> bool:
        """Notes whether the process is a listener, and says whether it holds time still."""
        has_news = _has_news(process, found)
        listens = is_held = False
        for thread in process.threads:
            if not thread.asleep:
                continue
            wait = wait_of(process.pid, thread.id)
            listens |= not (wait.for_a_child or wait.is_plain_sleep or process.pid in self._pollers)
            seconds = wait.seconds()
            if seconds is not None and (has_news or not supervises):
                is_held |= self.real_timers.holds_time(process, thread, seconds, has_news=has_news)
        if listens:
            self._listeners.append(process)
        # Its timer may have run out since it was seen asleep, and then no wait above had one.
        return is_held or (has_news and processes.inspect(process.pid) != process)


def _has_news(process: processes.Process, found: Look) -> bool:
    """Whether one of its children has ended."""
    return any(pid not in found or found[pid].zombie for pid in process.children)


def _ancestors(pids: Iterable[int], found: Look) -> set[int]:
    ancestors: set[int] = set()
    for pid in pids:
        parent = found[pid].parent
        while parent in found and parent not in ancestors:
            ancestors.add(parent)
            parent = found[parent].parent
    return ancestors
