"""One machine with its agents, engine, git remotes and GitHub, for the length of one case."""

import contextlib
import os
import shutil
import signal
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from talon_simulator import processes, trees
from talon_simulator.agent import Agent
from talon_simulator.clock import Clock
from talon_simulator.console import Console
from talon_simulator.engine.engine import Engine
from talon_simulator.engine.programs import Programs
from talon_simulator.errors import NotApplicable, SimulatorError, TargetFault
from talon_simulator.events import EgressRefused
from talon_simulator.git import Git
from talon_simulator.github.api import GitHub
from talon_simulator.github.gh import GhProgram
from talon_simulator.github.proxy import Proxy
from talon_simulator.hosted import HostProcess
from talon_simulator.link import HostLink
from talon_simulator.scheduler import Scheduler
from talon_simulator.settings import SettingsFile
from talon_simulator.trace import Trace
from talon_simulator.wire import Message, Wire
from talon_simulator.zygote import SEALED_ENVIRONMENT, Installation

if TYPE_CHECKING:
    from talon_simulator.simulator import Simulator

_MTIME_SLACK_S = 2


class World:
    def __init__(
        self, simulator: "Simulator", installation: Installation, root: Path, seed: int
    ) -> None:
        self.simulator = simulator
        self.installation = installation
        self.root = root
        self.seed = seed
        self.home = root / "home"
        self.projects = root / "projects"
        self.source = root / "source"
        for directory in (self.home, self.projects, self.source, root / "tmp"):
            directory.mkdir()
        self._began = time.time()

        self.clock = Clock()
        self.trace = Trace(self.clock, root)
        self.scheduler = Scheduler(self.clock, simulator.watchdog_s)
        self.scheduler.when_quiet.append(self._stamp_state)
        self.address = str(root / "world.sock")
        self._listen()

        self.github = GitHub(self.clock, self.trace, seed)
        self._proxy = Proxy(self.github, self.scheduler, self.trace, simulator.tls)
        self.git = Git(self)
        self.programs = Programs(self)
        self.engine = Engine(self)
        self.gh = GhProgram(self.programs, self.github)
        self.settings = SettingsFile(root / "talon.toml")
        self.settings.set("runtime", **self.runtime())
        self.console = Console(self)
        self._hosted: list[HostProcess] = [self.console]
        self.agent = self.add_agent("Kite")

    def runtime(self) -> dict[str, str]:
        """The three runtime paths, as a working configuration has them."""
        return {
            "engine_executable": str(self.engine.executable),
            "project_parent": str(self.projects),
            "running_agent_source_root": str(self.source),
        }

    def environment(self) -> dict[str, str]:
        """Everything that a host process starts with."""
        return {
            **SEALED_ENVIRONMENT,
            **self.git.environment(),
            "HOME": str(self.home),
            "TMPDIR": str(self.root / "tmp"),
            "PATH": os.pathsep.join([str(self.programs.directory), *self.simulator.system_path]),
            "GITHUB_TOKEN": self.github.token,
            "HTTP_PROXY": self._proxy.url,
            "HTTPS_PROXY": self._proxy.url,
            "SSL_CERT_FILE": str(self.simulator.certificate),
            "SSL_CERT_DIR": str(self.root / "tmp"),
            "REQUESTS_CA_BUNDLE": str(self.simulator.certificate),
            "CURL_CA_BUNDLE": str(self.simulator.certificate),
        }

    def add_agent(self, name: str, *, beside: Agent | None = None) -> Agent:
        """With `beside`, the two share one state directory."""
        self._hosted.append(agent := Agent(self, name))
        if beside and self.simulator.host == "sovereign":
            raise NotApplicable("two real Sovereigns cannot share one database")
        if beside:
            agent.directory = beside.directory
        return agent

    def settle(self) -> None:
        self.scheduler.settle()

    def advance(self, seconds: float, *, stride: float = 0) -> None:
        """Let virtual time pass. A stride crosses idle hours quickly, firing timers late."""
        self.scheduler.advance(seconds, stride_s=stride)

    def advance_to(self, seconds: float, *, stride: float = 0) -> None:
        self.advance(seconds - self.clock.seconds, stride=stride)

    def advance_until(self, happened: Callable[[], object], what: str, *, within: float) -> None:
        self.scheduler.advance(within, until=happened)
        if not happened():
            raise TargetFault(f"{what} within {within:g} virtual seconds", "it did not happen")

    def stamp(self, directory: Path) -> None:
        """Give the files below `directory` that were just written the virtual time."""
        real_span = (self._began - _MTIME_SLACK_S, time.time() + _MTIME_SLACK_S)
        trees.retime(directory, real_span, self.clock.now.timestamp())

    def fork_host(self, installation: Installation, request: Message) -> int:
        zygote = self.simulator.zygote(installation)
        self.scheduler.reapers.add(zygote.pid)
        shared = {"address": self.address, "now": self.clock.us, "proxy_port": self._proxy.port}
        return zygote.fork({**request, **shared})

    def verify(self) -> None:
        """Fail for what no case may do, whatever else it checks."""
        if refused := self.trace.of(EgressRefused):
            destinations = ", ".join(sorted({event.destination for event in refused}))
            raise TargetFault("no traffic but to GitHub's API", f"attempts to reach {destinations}")
        if unfired := [
            fault.name for fault in self.github.faults if not (fault.fired or fault.optional)
        ]:
            raise TargetFault(f"the target to run into the fault {unfired[0]}", "it never did")

    def close(self) -> None:
        try:
            for hosted in self._hosted:
                with contextlib.suppress(TargetFault):
                    hosted.flush_coverage()
        finally:
            self._kill_everything()
            self.scheduler.close()
            shutil.rmtree(self.root, ignore_errors=True)

    def _kill_everything(self) -> None:
        doomed = {host.pid for host in self.scheduler.hosts}
        self.scheduler.hosts.clear()
        # A process may fork while its family is being killed, so look again until none is left.
        while doomed := set(filter(processes.alive, doomed | self.scheduler.census().keys())):
            for pid in doomed:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.0005)

    def _stamp_state(self) -> None:
        self.stamp(self.root / "agents")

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

    def _serve(self, wire: Wire) -> None:
        """The first message says which host is calling; its link then gets the rest."""
        link: HostLink | None = None

        def on_readable() -> None:
            nonlocal link
            try:
                while wire.socket.fileno() >= 0 and (message := wire.receive(block=False)):
                    if link:
                        link.on_message(message)
                    else:
                        link = self._link_of(message["pid"])
                        link.wires[message["wire"]] = wire
            except EOFError:
                self.scheduler.forget(wire.socket)
                if link:
                    link.on_end()

        self.scheduler.watch(wire.socket, on_readable)

    def _link_of(self, pid: int) -> HostLink:
        (link,) = (host for host in self.scheduler.hosts if host.pid == pid)
        assert isinstance(link, HostLink)
        return link
