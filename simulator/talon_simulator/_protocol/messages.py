"""The messages themselves. `_kernel/scheduler.py` explains the order in which they are sent.

A host has two connections. `main` carries its events, its replies and that handshake. `answers`
carries the world's answers to its questions, such as an HTTP request, so that any thread can ask
while the main one is blocked.

Paths travel as text, since Python versions pickle a `Path` differently.
"""

import signal
from dataclasses import dataclass
from typing import Any, Literal

from talon_simulator.calls import Request
from talon_simulator.events import Event
from talon_simulator.installation import HostKind
from talon_simulator.setup import AgentSetup, ConsoleSetup

NUDGE = signal.SIGURG
"""Tells a host whose main thread is blocked to report that it is idle. Harmless if unexpected."""
PRINT_STACKS = signal.SIGRTMAX - 1
"""Makes a host or a zygote write the stack of each thread to its log."""
SAVE_AND_DIE = signal.SIGRTMAX - 2
"""SIGKILL for a host under coverage.py, which would lose what it has measured."""

# Between the simulator and a zygote.


@dataclass(frozen=True)
class Load:
    """Get ready to import the target."""

    host: HostKind
    support: str | None
    certificate: str
    preload: list[str]
    left_to_hosts: list[str]
    """Packages that only a host may import. If there are any, the target is among them."""
    coverage: str | None
    """The directory for coverage.py's data, if the target is to be measured."""
    probes: str | None
    """The file in which hosts mark the branches that they take, if they are to."""
    head_start: list[str]
    """Modules to import before `Proceed` comes. The target's own are passed over."""


@dataclass(frozen=True)
class Proceed:
    """Import the target now."""


@dataclass(frozen=True)
class Importing:
    """A sign of life while it loads."""

    module: str


@dataclass(frozen=True)
class Unshareable:
    """Importing these packages depends on the world, so a new zygote must leave them out."""

    packages: list[str]
    modules: list[str]
    """All that was imported."""


@dataclass(frozen=True)
class Loaded:
    package_dir: str
    modules: list[str]


@dataclass(frozen=True)
class Fork:
    """Fork a host process, which then connects to the world at `address`."""

    name: str
    setup: AgentSetup | ConsoleSetup
    directory: str
    environment: dict[str, str]
    cwd: str
    seed: str
    log: str
    address: str
    now_us: int
    proxy_port: int
    coverage_label: str = ""
    date_offset_us: int = 0
    ignored_signals: tuple[int, ...] = ()
    blocked_signals: tuple[int, ...] = ()


@dataclass(frozen=True)
class Forked:
    pid: int


ToZygote = Load | Proceed | Fork
FromZygote = Importing | Unshareable | Loaded | Forked

# From a host to the world.

Purpose = Literal["main", "answers", "fork"]
"""`answers` carries the answers to a host's questions, and `main` all else. A process that the
target forked opens a `fork` connection for each message, and gets any answer there."""


@dataclass(frozen=True)
class Hello:
    """The first message on each connection."""

    host_pid: int
    purpose: Purpose


@dataclass(frozen=True)
class Idle:
    """Nothing in the host can run at this instant. It waits for a `Go`."""

    next_timer_us: int | None
    touched_processes: bool
    """It started or signalled a process, or opened a connection, so the world must look."""
    has_real_timers: bool
    """One of its threads sleeps on the real clock."""
    is_blocked: bool
    """It speaks only because it was nudged, and will need another nudge after the `Go`."""
    holds_a_lease: bool
    """It would lose that if its timers fired very late."""


@dataclass(frozen=True)
class Happened:
    event: Event


@dataclass(frozen=True)
class Answered:
    value: Any


@dataclass(frozen=True)
class Failed:
    """A call gave no answer, and this is whose doing that was."""

    why: Literal["not_applicable", "target_raised", "kit_raised", "given_up"]
    text: str


@dataclass(frozen=True)
class Reply:
    call_id: int
    outcome: Answered | Failed


@dataclass(frozen=True)
class Dying:
    """A fault is about to kill the host."""


@dataclass(frozen=True)
class Launched:
    """The host is starting a program, which the watchdog counts as progress."""

    command: str


@dataclass(frozen=True)
class Store:
    """Keep this for the host's next boot."""

    state: dict[str, Any]


@dataclass(frozen=True)
class SignalSent:
    """A question, which `Now` answers once the receivers have reacted."""

    pid: int
    number: int
    to_group: bool
    group: int | None
    """That of the receiver, if it existed."""
    to_own_child: bool


@dataclass(frozen=True)
class LetProcessesRun:
    """A question, which `Now` answers once all other processes have ended or are waiting."""


@dataclass(frozen=True)
class SleepUntil:
    """A question from a fork, which `Now` answers when the clock reads at least this."""

    deadline_us: int


@dataclass(frozen=True)
class HttpRequest:
    """A question, which `HttpResponse` or `ConnectionDropped` answers."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Prompt:
    """A debugger's question, which `Typed` answers."""

    shown: str
    wants_a_line: bool


@dataclass(frozen=True)
class Recorded:
    """A record of the target's log, at any level."""

    level: str
    text: str


@dataclass(frozen=True)
class Excepted:
    """The fields of a `Raised`."""

    how: str
    summary: str
    place: str
    text: str


Question = SignalSent | LetProcessesRun | SleepUntil | HttpRequest | Prompt
Note = Recorded | Excepted
FromHost = Hello | Idle | Happened | Reply | Launched | Dying | Store | Note | Question

# From the world to a host.


@dataclass(frozen=True)
class Go:
    """Set the clock, begin these calls, and work until idle."""

    now_us: int
    calls: dict[int, Request[Any]]
    date_offset_us: int = 0


@dataclass(frozen=True)
class Now:
    us: int
    date_offset_us: int = 0


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class ConnectionDropped:
    pass


@dataclass(frozen=True)
class Typed:
    line: str | None
    """None if nobody is at a terminal."""


Answer = Now | HttpResponse | ConnectionDropped | Typed
ToHost = Go | Answer
