"""Starts the host processes of one world, and connects each to its link."""

import contextlib
import os
import signal
import socket
from pathlib import Path
from typing import Any, Protocol

from talon_simulator._kernel import processes
from talon_simulator._kernel.flood import Flood
from talon_simulator._kernel.link import AnswerHttp, HostLink, HostWire, OnSignal
from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator._kernel.zygote import Zygote
from talon_simulator._protocol import messages
from talon_simulator._protocol.addresses import shortened
from talon_simulator._protocol.wire import Wire
from talon_simulator.errors import TargetFault
from talon_simulator.events import Booted
from talon_simulator.installation import HostKind, Installation
from talon_simulator.trace import Trace
from talon_simulator.transcript import Transcript


class Zygotes(Protocol):
    """What hosts need of the simulator, which keeps it from world to world."""

    host: HostKind
    measures_coverage: bool
    coverage_label: str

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
        transcript: Transcript,
        proxy_port: int,
        answer_http: AnswerHttp,
        on_signal: OnSignal,
    ) -> None:
        self.root = root
        self.seed = seed
        self.zygotes = zygotes
        self.scheduler = scheduler
        self.trace = trace
        self._transcript = transcript
        self.proxy_port = proxy_port
        self.address = str(root / "world.sock")
        self._answer_http = answer_http
        self._on_signal = on_signal
        self._links: dict[int, HostLink] = {}
        self._flood = Flood(root)
        scheduler.while_waiting.append(self._stop_a_flood)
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
        self._flood.outputs.add(log)
        pid = self.fork(installation, request)
        processes.mark_as_host(pid)
        self._links[pid] = link = HostLink(
            request.name,
            pid,
            log,
            scheduler=self.scheduler,
            trace=self.trace,
            transcript=self._transcript,
            flood=self._flood,
            durable=durable,
            answer_http=self._answer_http,
            on_signal=self._on_signal,
        )
        self.scheduler.hosts.append(link)
        directory = Path(request.directory).name
        self.trace.record(Booted(agent=request.name, pid=pid, state_directory=directory))
        return link

    def _stop_a_flood(self) -> None:
        if excess := self._flood.excess():
            # Now, since it would go on writing while its failure is described.
            for pid in [*self.scheduler.census(), *(host.pid for host in self.scheduler.hosts)]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            raise TargetFault("the target to stop writing", excess, code="flood")

    def _listen(self) -> None:
        listener = socket.socket(socket.AF_UNIX)
        with shortened(self.address) as short:
            listener.bind(short)
        listener.listen(128)
        listener.setblocking(False)

        def accept() -> None:
            with contextlib.suppress(BlockingIOError):
                connection = listener.accept()[0]
                connection.setblocking(True)
                _Connection(Wire(connection), self._links, self.scheduler)

        self.scheduler.watch(listener, accept)


class _Connection:
    """The first message says which host is calling. That host's link gets the rest."""

    def __init__(self, wire: HostWire, links: dict[int, HostLink], scheduler: Scheduler) -> None:
        self._wire = wire
        self._links = links
        self._scheduler = scheduler
        self._link: HostLink | None = None
        self._is_from_a_fork = False
        scheduler.watch(wire.socket, self._on_readable)

    def _on_readable(self) -> None:
        wire = self._wire
        try:
            # Handling a message may pump the sockets, and so close this one.
            while wire.socket.fileno() >= 0 and (message := wire.receive_if_ready()):
                if self._link:
                    self._link.on_message(message, wire if self._is_from_a_fork else None)
                else:
                    self._introduce(message)
        except EOFError:
            self._scheduler.forget(wire.socket)
            if self._link and not self._is_from_a_fork:
                self._link.on_end()

    def _introduce(self, hello: messages.FromHost) -> None:
        assert isinstance(hello, messages.Hello)
        self._link = self._links[hello.host_pid]
        self._is_from_a_fork = hello.purpose == "fork"
        if not self._is_from_a_fork:
            self._link.wires[hello.purpose] = self._wire
