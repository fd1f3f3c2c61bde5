"""The messages themselves. docs/developing.md explains the order in which they are sent.

Paths travel as text, since Python versions pickle a `Path` differently.
"""

from dataclasses import dataclass
from typing import Any, Literal

from talon_simulator.calls import Request
from talon_simulator.events import Event
from talon_simulator.installation import HostKind
from talon_simulator.setup import AgentSetup, ConsoleSetup

# Between the simulator and a zygote.


@dataclass(frozen=True)
class Load:
    """Import the target."""

    host: HostKind
    support: str | None
    preload: list[str]
    coverage: str | None


@dataclass(frozen=True)
class Loaded:
    package_dir: str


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


@dataclass(frozen=True)
class Forked:
    pid: int


ToZygote = Load | Fork
FromZygote = Loaded | Forked

# From a host to the world.


@dataclass(frozen=True)
class Hello:
    """The first message on each connection."""

    pid: int
    wire: Literal["main", "answers"]


@dataclass(frozen=True)
class Idle:
    """Nothing in the host can run at this instant. It waits for a `Go`."""

    next_timer_us: int | None
    touched_processes: bool
    """It started or signalled a process, or opened a connection, so the world must look."""


@dataclass(frozen=True)
class Happened:
    event: Event


@dataclass(frozen=True)
class Answered:
    value: Any


@dataclass(frozen=True)
class Failed:
    """A call gave no answer, and this is whose doing that was."""

    why: Literal["not_applicable", "target_raised", "kit_raised"]
    text: str


@dataclass(frozen=True)
class Reply:
    call_id: int
    outcome: Answered | Failed


@dataclass(frozen=True)
class Dying:
    """A fault is about to kill the host."""


@dataclass(frozen=True)
class Stalled:
    """A fault holds the host in the middle of an operation, or has let it go."""

    stalled: bool


@dataclass(frozen=True)
class Store:
    """Keep this for the host's next boot."""

    state: dict[str, Any]


@dataclass(frozen=True)
class SignalSent:
    """A question, which `SignalLanded` answers once the receivers have reacted."""


@dataclass(frozen=True)
class HttpRequest:
    """A question, which `HttpResponse` or `ConnectionDropped` answers."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes


Question = SignalSent | HttpRequest
FromHost = Hello | Idle | Happened | Reply | Dying | Stalled | Store | Question

# From the world to a host.


@dataclass(frozen=True)
class Go:
    """Set the clock, begin these calls, and work until idle."""

    now_us: int
    live: list[int] | None
    """The pids of the world's processes, if the world has seen them all at rest."""
    calls: dict[int, Request[Any]]


@dataclass(frozen=True)
class SignalLanded:
    pass


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class ConnectionDropped:
    pass


Answer = SignalLanded | HttpResponse | ConnectionDropped
ToHost = Go | Answer
