"""The Sovereign host that operators talk to, as a test drives it. The same on both hosts."""

import base64
import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from talon_simulator import calls
from talon_simulator._kernel.launcher import Launcher
from talon_simulator._kernel.link import Call
from talon_simulator._own_errors import owns_its_errors
from talon_simulator.errors import UnexpectedState
from talon_simulator.hosted import HostProcess
from talon_simulator.installation import Installation
from talon_simulator.setup import OPERATOR_HEADER, ConsoleSetup

__all__ = ["ACTIONS", "Console", "Login", "Response"]

ACTIONS = (
    *("catalog.read", "run.launch", "run.read", "run.pause", "run.resume", "run.cancel"),
    *("run.attach", "run.retry", "artifact.read"),
)
"""Everything that a login can be allowed to do."""

_LONGEST_PATH = 60_000
_UNSENDABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class Login:
    """What the host's policy grants a request."""

    name: str = "operator"
    """Who is logged in."""
    tenant: str = "acme"
    """Whose runs and repositories the login sees."""
    actions: tuple[str, ...] = ACTIONS
    """What it may do, out of `ACTIONS`."""
    capabilities: tuple[str, ...] = ("catalog.read", "talon.claim", "talon.batch")
    """Whether it may read the catalog, launch a claim and launch a batch."""
    boundaries: tuple[str, ...] = ("workshop",)
    """The ids of the catalog's boundaries in which it may act."""
    age_s: float = 0
    """How long ago it was granted. A grant lasts half an hour."""

    def headers(self) -> dict[str, str]:
        """The headers that make a request come from this login."""
        return {OPERATOR_HEADER: json.dumps(asdict(self))}


@dataclass(frozen=True)
class Response:
    """What the host feature answered over HTTP."""

    status: int
    """The HTTP status."""
    headers: dict[str, str]
    """By their names in lower case."""
    text: str
    """The body."""

    @property
    def json(self) -> Any:
        """The parsed body, or None if it is not JSON."""
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            return None


@owns_its_errors
class Console(HostProcess):
    """The process that runs the target's host feature, and serves its routes: `world.console`."""

    role = "console"
    """Internal: which driver its process runs."""

    def __init__(
        self, launcher: Launcher, installation: Installation, environment: dict[str, str]
    ) -> None:
        super().__init__("console", launcher, installation, environment)
        self.setup: ConsoleSetup = ConsoleSetup()
        """How the host presents itself to the host feature at the next boot."""

    def boot(self, installation: Installation | None = None) -> None:
        """Start the host; on other code from now on, if `installation` is given."""
        self.installation = installation or self.installation
        self._boot_process()

    def revoke(self, name: str) -> None:
        """From now on, the host's policy lets the login of this name only read."""
        self.setup.revoked.append(name)
        if self.running:
            self.ask(calls.Revoke(name))

    def start_request(
        self, method: str, path: str, headers: dict[str, str], body: bytes
    ) -> Call[Any]:
        """Begin a request and leave it open."""
        if len(path) > _LONGEST_PATH or _UNSENDABLE.search(path):
            # Paths are often made of ids that the target gave.
            raise UnexpectedState(f"no URL can hold the path {path[:200]!r}")
        shown = {"body": body[:300].decode(errors="replace")} if body else {}
        content = base64.b64encode(body).decode()
        return self.begin(calls.Http(f"{method} {path}", shown, headers, content))

    def request(
        self, method: str, path: str, headers: dict[str, str], body: bytes = b""
    ) -> Response:
        """Send a request, and let time pass until it is answered."""
        return Response(**self.finish(self.start_request(method, path, headers, body)))

    def _host_files(self) -> tuple[str, ...]:
        return ("host.db",)
