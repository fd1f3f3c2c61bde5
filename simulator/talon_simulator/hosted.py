"""A process that hosts the target, as a test drives it: boot it, call it, break it."""

import abc
import contextlib
import fcntl
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from talon_simulator import events
from talon_simulator.clock import HOUR
from talon_simulator.errors import SimulatorError, TargetFault
from talon_simulator.link import Call, HostLink
from talon_simulator.zygote import Installation

if TYPE_CHECKING:
    from talon_simulator.world import World

# Longer than the longest wait that the contract lets a call hold.
CALL_BUDGET_S = 2 * HOUR


class HostProcess(abc.ABC):
    role = "agent"
    setup: Any

    def __init__(self, world: "World", name: str) -> None:
        self.name = name
        self.directory = world.root / "agents" / name
        self.directory.mkdir(parents=True)
        self.installation = world.installation
        self.environment = world.environment()
        self.working_directory: Path | None = None
        """Where the next process starts; by default, in `HOME`."""
        self._world = world
        self._link: HostLink | None = None
        self._boots = 0
        self._durable: dict[str, Any] = {}

    @abc.abstractmethod
    def boot(self, installation: Installation | None = None) -> None: ...

    @abc.abstractmethod
    def _host_files(self) -> tuple[str, ...]:
        """How the names begin of those entries in `directory` that are not the target's."""

    def _boot_process(self) -> Any:
        self.spawn()
        return self.finish(self._running().start("boot", {"durable": self._durable}, "boot"))

    @property
    def running(self) -> bool:
        return self._link is not None and not self._link.gone

    def spawn(self) -> None:
        """Start a host process with no agent in it yet."""
        if self.running:
            raise SimulatorError(f"agent {self.name} is already running")
        self._boots += 1
        log = self._world.root / f"{self.name}.log"
        log.touch()
        pid = self._world.fork_host(
            self.installation,
            {
                "role": self.role,
                "name": self.name,
                "directory": self.directory,
                "setup": asdict(self.setup),
                "environment": self.environment,
                "cwd": self.working_directory or self.environment["HOME"],
                "seed": f"{self._world.seed}/{self.name}/{self._boots}",
                "log": log,
            },
        )
        self._link = HostLink(self._world, self.name, pid, log, self._store)
        self._world.scheduler.hosts.append(self._link)
        self._world.trace.record(events.Booted(agent=self.name, pid=pid))

    def crash(self) -> None:
        """SIGKILL the host. Its jobs live on as orphans."""
        self._kill()
        self._world.trace.record(events.Crashed(agent=self.name))

    def stop(self) -> None:
        self.call("shutdown")
        self._kill()
        self._world.trace.record(events.Stopped(agent=self.name))

    def restart(self, installation: Installation | None = None) -> None:
        self.crash()
        self.boot(installation)

    def start(self, method: str, /, **arguments: Any) -> Call:
        """Begin a call on the host's driver, and run it as far as it gets at this instant."""
        label = str(arguments.get("name", method))
        shown = arguments.get("arguments", arguments)
        self._world.trace.record(events.Called(agent=self.name, method=label, arguments=shown))
        call = self._running().start(method, arguments, label)
        self._world.settle()
        return call

    def finish(self, call: Call) -> Any:
        """Let time pass until the call returns."""
        if call.reply is None:
            self._world.scheduler.advance(CALL_BUDGET_S, until=lambda: call.reply)
        if call.reply is None:
            raise TargetFault(f"{call.method} to return", "no answer in two virtual hours")
        return call.value()

    def call(self, method: str, /, **arguments: Any) -> Any:
        return self.finish(self.start(method, **arguments))

    @contextlib.contextmanager
    def armed(self, fault: str, **details: Any) -> Iterator[Callable[[], bool]]:
        """Arm one of `talon_simulator.host.faults`. Gives a way to ask whether it has fired."""
        mark, link = len(self._world.trace), self._link
        self.call("arm", fault=fault, **details)
        yield lambda: bool(self._world.trace.of(events.FaultFired, since=mark, fault=fault))
        if self._link is link and self.running:
            self.call("disarm")

    @contextlib.contextmanager
    def failing(self, fault: str, **details: Any) -> Iterator[None]:
        """`armed`, where a fault that never fires fails the case."""
        with self.armed(fault, **details) as fired:
            yield
        if not fired():
            raise TargetFault(f"the target to run into the fault {fault}", "it never did")

    def state_files(self) -> dict[Path, bytes]:
        """The content of each file that the feature keeps beside the agent's storage."""
        owned = self._host_files()
        return {
            path: path.read_bytes()
            for path in sorted(self.directory.rglob("*"))
            if path.is_file() and not path.relative_to(self.directory).parts[0].startswith(owned)
        }

    def locked_files(self) -> list[Path]:
        """State files on which some process holds a `flock`: the identities of live jobs."""
        return [path for path in self.state_files() if _is_locked(path)]

    def flush_coverage(self) -> None:
        if self.running and self._world.simulator.measures_coverage:
            self.finish(self._running().start("flush_coverage", {}, "flush_coverage"))

    def _store(self, state: Any) -> None:
        self._durable |= state

    def _running(self) -> HostLink:
        if self._link is None or self._link.gone:
            raise SimulatorError(f"agent {self.name} is not running; boot it first")
        return self._link

    def _kill(self) -> None:
        self.flush_coverage()
        self._running().kill()
        self._world.settle()


def _is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
