"""A process that hosts the target, as a test drives it: boot it, call it, break it."""

import abc
import contextlib
import fcntl
import signal
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from talon_simulator import calls, events
from talon_simulator._kernel.launcher import Launcher
from talon_simulator._kernel.link import Call, HostLink
from talon_simulator._own_errors import owns_its_errors
from talon_simulator._protocol import messages
from talon_simulator._protocol.wire import with_json_fields
from talon_simulator.calls import Answer, Request
from talon_simulator.clock import HOUR
from talon_simulator.errors import SimulatorError, TargetFault, UnexpectedState
from talon_simulator.installation import Installation
from talon_simulator.setup import AgentSetup, ConsoleSetup

__all__ = ["CALL_BUDGET_S", "HostProcess"]

CALL_BUDGET_S = 2 * HOUR
"""A call still open after this long fails the case. The contract lets no call wait as long."""
# The kernel refuses the first two, and the world needs the others to reach a host.
_RESERVED_SIGNALS = {
    signal.SIGKILL,
    signal.SIGSTOP,
    messages.NUDGE,
    messages.PRINT_STACKS,
    messages.SAVE_AND_DIE,
}


@owns_its_errors
class HostProcess(abc.ABC):
    """What an `Agent` and the `Console` have in common."""

    role = "agent"
    """Internal: which driver its process runs."""
    setup: AgentSetup | ConsoleSetup
    """How the host presents itself to the feature at the next boot."""

    def __init__(
        self, name: str, launcher: Launcher, installation: Installation, environment: dict[str, str]
    ) -> None:
        self.name = name
        """What its events give as their `agent`."""
        self.directory = launcher.root / "agents" / name
        """Where its storage is, and so the feature's state."""
        self.directory.mkdir(parents=True)
        self.installation = installation
        """The code that the next process runs."""
        self.environment = environment
        """The variables that the next process starts with."""
        self.working_directory: Path | None = None
        """Where the next process starts; by default, in `HOME`."""
        self.ignored_signals: set[signal.Signals] = set()
        """The signals that the next process starts with ignored, as under `nohup`."""
        self.blocked_signals: set[signal.Signals] = set()
        """The signals that the next process starts with blocked."""
        self._launcher = launcher
        self._scheduler = launcher.scheduler
        self._trace = launcher.trace
        self._link: HostLink | None = None
        self._boots = 0
        self._armed_for_boot: calls.Arm | None = None
        self._durable: dict[str, Any] = {}

    @abc.abstractmethod
    def boot(self, installation: Installation | None = None) -> None:
        """Start it; on other code from now on, if `installation` is given."""

    @abc.abstractmethod
    def _host_files(self) -> tuple[str, ...]:
        """How the names begin of those entries in `directory` that are not the target's."""

    def _boot_process(self) -> str | None:
        self.spawn()
        if self._armed_for_boot:
            self.ask(self._armed_for_boot)
            self._armed_for_boot = None
        return self.finish(self._running().begin(calls.Boot(self._durable)))

    @property
    def running(self) -> bool:
        """Whether its process is up."""
        return self._link is not None and not self._link.gone

    def spawn(self) -> None:
        """Internal: start a host process with no agent in it yet."""
        if self.running:
            raise UnexpectedState(f"agent {self.name} is already running")
        if reserved := (self.ignored_signals | self.blocked_signals) & _RESERVED_SIGNALS:
            raise UnexpectedState(f"a host cannot ignore or block signal {min(reserved):d}")
        self._boots += 1
        launcher = self._launcher
        request = messages.Fork(
            name=self.name,
            setup=with_json_fields(self.setup),
            directory=str(self.directory),
            environment={name: str(value) for name, value in self.environment.items()},
            cwd=str(self.working_directory or self.environment["HOME"]),
            seed=f"{launcher.seed}/{self.name}/{self._boots}",
            log=str(launcher.root / f"{self.name}.log"),
            address=launcher.address,
            now_us=self._scheduler.clock.us,
            proxy_port=launcher.proxy_port,
            coverage_label=launcher.zygotes.coverage_label,
            date_offset_us=self._scheduler.clock.date_offset_us,
            ignored_signals=tuple(map(int, self.ignored_signals)),
            blocked_signals=tuple(map(int, self.blocked_signals)),
        )
        self._link = launcher.launch(self.installation, request, self._durable)

    def crash(self) -> None:
        """SIGKILL the host. Its jobs live on as orphans."""
        self._kill()
        self._trace.record(events.Crashed(agent=self.name))

    def stop(self) -> None:
        """Shut the feature down in good order, and end the process."""
        self.ask(calls.Shutdown())
        self._kill()
        self._trace.record(events.Stopped(agent=self.name))

    def restart(self, installation: Installation | None = None) -> None:
        """`crash`, then `boot`."""
        self.crash()
        self.boot(installation)

    def begin(self, request: Request[Answer]) -> Call[Answer]:
        """Begin one of `talon_simulator.calls`, and run it as far as it gets at this instant."""
        self._trace.record(
            events.Called(agent=self.name, method=request.label, arguments=request.shown)
        )
        call = self._running().begin(request)
        call.called = len(self._trace) - 1
        self._scheduler.settle()
        return call

    def finish(self, call: Call[Answer]) -> Answer:
        """Let time pass until the call returns."""
        if call.reply is None:
            self._scheduler.advance(CALL_BUDGET_S, until=lambda: call.reply)
        self._trace.raise_problems()
        if call.reply is None:
            observed, details = "no answer in two virtual hours", self._scheduler.describe_hang()
            raise TargetFault(
                f"{call.method} to return", observed, details, code=f"no-answer {call.method}"
            )
        return call.value()

    def give_up(self, call: Call[Any]) -> None:
        """Cancel an open call's task, as a host does when a turn or a request times out."""
        self.ask(calls.GiveUp(call.id))

    def ask(self, request: Request[Answer]) -> Answer:
        """`begin`, then `finish`."""
        return self.finish(self.begin(request))

    def start(self, method: str, /, **arguments: Any) -> Call[Any]:
        """`begin`, with the call given by its name and fields."""
        try:
            request = calls.BY_METHOD[method](**arguments)
        except (KeyError, TypeError) as error:
            raise SimulatorError(f"there is no call {method} with {arguments}") from error
        return self.begin(request)

    def call(self, method: str, /, **arguments: Any) -> Any:
        """`ask`, with the call given by its name and fields."""
        return self.finish(self.start(method, **arguments))

    @contextlib.contextmanager
    def armed(self, fault: str, **details: int) -> Iterator[Callable[[], bool]]:
        """Arm a fault for the length of a block. Gives a way to ask whether it has fired.

        If the host is not running, the fault is armed for its next boot in the block.

        - `writes_fail`: no file may grow past `limit` bytes.
        - `no_inodes`: no file can be created.
        - `no_descriptors`: from its `at`-th on, each open, listing, launch or socket raises EMFILE;
          with a `limit`, only that many do.
        - `locks_fail`: `flock` raises ENOLCK.
        - `crash`: the process dies just before its `at`-th write, lock, launch or signal.
        - `stall`: it stands still for a virtual second at that point.
        - `power_cut`: it dies as in `crash`. Call `world.cut_power` in the block, fired or not.
        - `hold`: it waits `seconds` at the `at`-th point where another operation could overtake
          it: before each use of a file or lock in a thread, as a thread ends, and at each
          program, request, sleep or service of the host that it awaits. Its other work goes on.
          `FaultFired` says where. With a `limit`, that many points in a row are held.
        - `program_fails`: the `at`-th program that it starts exits 1 at once, and does nothing.
        - `disk_full`: its `at`-th write fails.
        - `sync_fails`: its `at`-th `fsync`, of a file or a directory, raises EIO.
        - `syncs_fail`: so does each one from the `at`-th on.
        - `slow_disk`: each `fsync`, and each open, rename, removal or listing of a path in the
          world, takes `seconds`, by default 1. Only the thread that makes it waits.
        - `runs_down`, of the console: `workflows.runs` accepts no launch.
        """
        mark, boots = len(self._trace), self._boots + (not self.running)
        if self.running:
            self.ask(calls.Arm(fault, **details))
        else:
            self._armed_for_boot = calls.Arm(fault, **details)
        yield lambda: bool(self._trace.of(events.FaultFired, since=mark, fault=fault))
        self._armed_for_boot = None
        if self._boots == boots and self.running:
            self.ask(calls.Disarm())

    @contextlib.contextmanager
    def failing(self, fault: str, **details: int) -> Iterator[None]:
        """`armed`, where a fault that never fires fails the case."""
        with self.armed(fault, **details) as fired:
            yield
        if not fired():
            raise TargetFault(
                f"the target to run into the fault {fault}", "it never did", code="fault-not-met"
            )

    @contextlib.contextmanager
    def locks_held(self, sparing: Collection[str] = ()) -> Iterator[None]:
        """For the length of a block, another process has a `flock` on each state file that is free.

        A job that has ended would look alive, so give its id in `sparing`: paths that hold one of
        these texts are left alone.
        """
        with contextlib.ExitStack() as held:
            for path in self.state_files():
                if not any(text in str(path) for text in sparing):
                    file = held.enter_context(path.open("rb"))
                    with contextlib.suppress(BlockingIOError):
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
        self._scheduler.note_activity()

    def state_files(self) -> dict[Path, bytes]:
        """The content of each file that the feature keeps beside the agent's storage."""
        owned = self._host_files()
        return {
            path: _read(path)
            for path in sorted(self.directory.rglob("*"))
            if path.is_file() and not path.relative_to(self.directory).parts[0].startswith(owned)
        }

    def locked_files(self) -> list[Path]:
        """State files on which some process holds a `flock`: the identities of live jobs."""
        return [path for path in self.state_files() if _is_locked(path)]

    def flush_coverage(self) -> None:
        """Internal: save the coverage measured so far."""
        if self.running and self._launcher.zygotes.measures_coverage:
            self.finish(self._running().begin(calls.FlushCoverage()))

    def _running(self) -> HostLink:
        if self._link is None or self._link.gone:
            raise UnexpectedState(f"agent {self.name} is not running; boot it first")
        return self._link

    def _kill(self) -> None:
        link = self._running()
        if self._launcher.zygotes.measures_coverage:
            link.save_coverage_and_die()
        link.kill()
        self._scheduler.settle()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except PermissionError:
        raise TargetFault(
            "state that its owner can read", f"{path.name} is unreadable", code="unreadable-state"
        ) from None


def _is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
