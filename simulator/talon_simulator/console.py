"""The Sovereign host that operators talk to, as a test drives it. The same on both hosts."""

import base64
import json
from dataclasses import asdict, dataclass
from typing import Any

from talon_simulator import calls
from talon_simulator._kernel.launcher import Launcher
from talon_simulator._kernel.link import Call
from talon_simulator.hosted import HostProcess
from talon_simulator.installation import Installation
from talon_simulator.setup import OPERATOR_HEADER, ConsoleSetup

ACTIONS = (
    *("catalog.read", "run.launch", "run.read", "run.pause", "run.resume", "run.cancel"),
    *("run.attach", "run.retry", "artifact.read"),
)


@dataclass(frozen=True)
class Login:
    """What the host's policy grants a request."""

    name: str = "operator"
    tenant: str = "acme"
    actions: tuple[str, ...] = ACTIONS
    capabilities: tuple[str, ...] = ("catalog.read", "talon.claim", "talon.batch")
    boundaries: tuple[str, ...] = ("workshop",)
    age_s: float = 0
    """A grant lasts half an hour."""

    def headers(self) -> dict[str, str]:
        return {OPERATOR_HEADER: json.dumps(asdict(self))}


@dataclass(frozen=True)
class Response:
    status: int
    headers: dict[str, str]
    text: str

    @property
    def json(self) -> Any:
        """None if the body is not JSON."""
        try:
            return json.loads(self.text)
        except ValueError:
            return None


class Console(HostProcess):
    """The process that runs the target's host feature, and serves its routes."""

    role = "console"

    def __init__(
        self, launcher: Launcher, installation: Installation, environment: dict[str, str]
    ) -> None:
        super().__init__("console", launcher, installation, environment)
        self.setup: ConsoleSetup = ConsoleSetup()
        """How the host presents itself to the host feature at the next boot."""

    def boot(self, installation: Installation | None = None) -> None:
        self.installation = installation or self.installation
        self._boot_process()

    def start_request(
        self, method: str, path: str, headers: dict[str, str], body: bytes
    ) -> Call[Any]:
        """Begin a request and leave it open."""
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
