"""Starts the host processes of one world, and connects each to its link."""

import contextlib
import socket
from pathlib import Path
from typing import Any, Protocol

from talon_simulator._kernel.link import AnswerHttp, HostLink, HostWire
from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator._kernel.zygote import Zygote
from talon_simulator._protocol import messages
from talon_simulator._protocol.wire import Wire
from talon_simulator.errors import SimulatorError
from talon_simulator.events import Booted
from talon_simulator.installation import HostKind, Installation
from talon_simulator.trace import Trace


class Zygotes(Protocol):
    """What hosts need of the simulator, which keeps it from world to world."""

    host: HostKind
    measures_coverage: bool

    def zygote(self, installation: Installation) -> Zygote: ...

    def copy_agent_template(self, installation: Installation, directory: Path) -> None: ...

    def host_files(self, installation: Installation) -> tuple[str, ...]: ...


class Launcher:
    def __init__(
        self,
        root: Path,
        seed: int,
        *,
        zygotes: Zygotes,
        scheduler: Scheduler,
        trace: Trace,
        proxy_port: int,
        answer_http: AnswerHttp,
    ) -> None:
        self.root = root
        self.seed = seed
        self.zygotes = zygotes
        self.scheduler = scheduler
        self.trace = trace
        self.proxy_port = proxy_port
        self.address = str(root / "world.sock")
        self._answer_http = answer_http
        self._links: dict[int, HostLink] = {}
        self._listen()

    def fork(self, installation: Installation, request: messages.Fork) -> int:
        zygote = self.zygotes.zygote(installation)
        self.scheduler.reapers.add(zygote.pid)
        return zygote.fork(request)

    def launch(
        self, installation: Installation, request: messages.Fork, durable: dict[str, Any]
    ) -> HostLink:
        log = Path(request.log)
        log.touch()
        pid = self.fork(installation, request)
        self._links[pid] = link = HostLink(
            request.name,
            pid,
            log,
            scheduler=self.scheduler,
            trace=self.trace,
            durable=durable,
            answer_http=self._answer_http,
        )
        self.scheduler.hosts.append(link)
        self.trace.record(Booted(agent=request.name, pid=pid))
        return link

    def _listen(self) -> None:
        listener = socket.socket(socket.AF_UNIX)
        try:
            listener.bind(self.address)
        except OSError as error:
            listener.close()
            raise SimulatorError(
                f"cannot listen at {self.address}: {error}; shorten TMPDIR"
            ) from None
        listener.listen(128)
        listener.setblocking(False)

        def accept() -> None:
            with contextlib.suppress(BlockingIOError):
                connection = listener.accept()[0]
                connection.setblocking(True)
                self._serve(Wire(connection))

        self.scheduler.watch(listener, accept)

    def _serve(self, wire: HostWire) -> None:
        """The first message says which host is calling; its link then gets the rest."""
        link: HostLink | None = None

        def on_readable() -> None:
            nonlocal link
            try:
                # Handling a message may pump the sockets, and so close this one.
                while wire.socket.fileno() >= 0 and (message := wire.receive_if_ready()):
                    if link:
                        link.on_message(message)
                    else:
                        assert isinstance(message, messages.Hello)
                        link = self._links[message.pid]
                        link.wires[message.wire] = wire
            except EOFError:
                self.scheduler.forget(wire.socket)
                if link:
                    link.on_end()

        self.scheduler.watch(wire.socket, on_readable)
