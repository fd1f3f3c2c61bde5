"""One machine with its agents, engine, git remotes and GitHub, for the length of one case."""

import contextlib
import functools
import os
import shutil
import signal
import ssl
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol

from talon_simulator._kernel import processes, trees
from talon_simulator._kernel.launcher import Launcher, Zygotes
from talon_simulator._kernel.real_timers import Sleepers
from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator._kernel.zygote import SEALED_ENVIRONMENT
from talon_simulator._machine import library_path
from talon_simulator._own_errors import owns_its_errors
from talon_simulator._protocol import messages
from talon_simulator._unsynced import lose_unsynced
from talon_simulator._work import WorkTracker
from talon_simulator.agent import Agent
from talon_simulator.clock import Clock, microseconds
from talon_simulator.console import Console
from talon_simulator.engine.engine import Engine
from talon_simulator.engine.run import EngineTools
from talon_simulator.errors import NotApplicable, TargetFault, UnexpectedState
from talon_simulator.events import EgressRefused, EngineStarted, Event, StageLeft
from talon_simulator.git import Checkout, Git, Seed
from talon_simulator.github._proxy import Proxy
from talon_simulator.github.api import GitHub
from talon_simulator.github.gh import GhProgram
from talon_simulator.github.http import Request
from talon_simulator.installation import Installation
from talon_simulator.programs.programs import Programs
from talon_simulator.settings import SettingsFile
from talon_simulator.trace import Trace
from talon_simulator.transcript import Transcript

__all__ = ["World"]

_MTIME_SLACK_S = 2


class Shared(Zygotes, Protocol):
    """What a world needs of its `Simulator`."""

    watchdog_s: float
    echoes: bool
    debugs: bool
    sleepers: Sleepers
    system_path: list[str]
    certificate: Path
    tls: ssl.SSLContext
    seed_repository: Seed


@owns_its_errors
class World:
    """One machine. It stands still between the steps of a test."""

    def __init__(
        self, simulator: Shared, installation: Installation, root: Path, seed: int
    ) -> None:
        self.simulator = simulator
        """Internal: what it shares with other worlds."""
        self.installation = installation
        """The code that its agents run at first."""
        self.root = root
        """Holds every file of this world."""
        self.seed = seed
        """Decides every id and random number that the target draws."""
        self.home = root / "home"
        """`HOME`."""
        self.projects = root / "projects"
        """The `project_parent` of its configuration."""
        self.source = root / "source"
        """The `running_agent_source_root` of its configuration."""
        for directory in (self.home, self.projects, self.source, root / "tmp"):
            directory.mkdir()
        self._began = time.time()

        self.clock = Clock()
        """Virtual time."""
        self.trace = Trace(self.clock, root)
        """Everything that has happened."""
        self.transcript = Transcript(
            self.clock,
            echoes=simulator.echoes,
            debugs=simulator.debugs,
            in_source=installation.in_source,
        )
        """The target's tracebacks, log and output."""
        self.scheduler = Scheduler(self.clock, simulator.watchdog_s, simulator.sleepers)
        """Internal: runs the processes, and moves the clock."""
        self.scheduler.when_quiet.append(self._stamp_state)

        self.github = GitHub(self.clock, self.trace, seed)
        """GitHub's API, with its repositories and faults."""
        self.scheduler.when_quiet.append(self.github.follow_pushes)
        self._proxy = Proxy(self.github, self.scheduler, self.trace, simulator.tls)
        self.programs = Programs(root, self.scheduler, self.trace)
        """Simulated programs on the hosts' PATH."""
        self.gh = GhProgram(self.programs, self.github)
        """The `gh` program."""
        checkout = functools.partial(Checkout, self)
        self.git: Git = Git(
            root,
            home=self.home,
            projects=self.projects,
            seed=simulator.seed_repository,
            github=self.github,
            programs=self.programs,
            checkout=checkout,
        )
        """Remotes and workspaces."""
        self.scheduler.while_running = self._work = WorkTracker(self.trace)
        self.trace.before_record = self._survey_before
        tools = EngineTools(
            root, self.scheduler, self.trace, self.programs, self.github, checkout, self._work
        )
        self.engine = Engine(root / "engine", tools)
        """`kestrel-talon` and its runs."""
        self.settings = SettingsFile(root / "talon.toml")
        """The file that an agent's `config_path` names."""
        self.settings.set("runtime", **self.runtime())

        self._launcher = Launcher(
            root,
            seed,
            zygotes=simulator,
            scheduler=self.scheduler,
            trace=self.trace,
            transcript=self.transcript,
            proxy_port=self._proxy.port,
            answer_http=self._answer_http,
            on_signal=self.programs.signals.sent_by_a_host,
        )
        self.address = self._launcher.address
        """Internal: where hosts connect to the world."""
        self.console = Console(self._launcher, installation, self.environment())
        """The host that operators talk to. It is not running yet."""
        self._agents: list[Agent] = []
        self.agent: Agent = self.add_agent("Kite")
        """The first agent. It is not running yet."""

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
            **library_path(),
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
        """Another agent on this machine, not booted. It shares the state directory of `beside`."""
        environment = self.environment()
        agent = Agent(name, self._launcher, self.installation, environment, self.settings.path)
        if beside and self.simulator.host == "sovereign":
            raise NotApplicable("two real Sovereigns cannot share one database")
        if beside:
            agent.directory = beside.directory
        self._agents.append(agent)
        return agent

    def settle(self) -> None:
        """Run everything that can run without time passing."""
        self.scheduler.settle()
        self.trace.raise_problems()

    def settle_after_input(self) -> None:
        """`settle`, when the test itself has woken a real process, as by writing to its pipe."""
        self.scheduler.note_activity()
        self.settle()

    def processes(self) -> dict[int, int]:
        """The process group of each live process but the hosts, by pid."""
        return {pid: it.group for pid, it in self.scheduler.census().items() if not it.zombie}

    def advance(
        self, seconds: float, *, stride: float = 0, until: Callable[[], object] = lambda: False
    ) -> None:
        """Let virtual time pass, or less of it once `until` gives something true.

        A `stride`, in seconds, crosses idle hours quickly: timers then fire late and together.
        """
        self.scheduler.advance(seconds, stride_s=stride, until=until)
        self.trace.raise_problems()

    def advance_to(self, seconds: float, *, stride: float = 0) -> None:
        """`advance` until the clock reads `seconds`."""
        self.advance(seconds - self.clock.seconds, stride=stride)

    def advance_until(self, happened: Callable[[], object], what: str, *, within: float) -> None:
        """`advance` until `what` has `happened`. Fails the case if that takes over `within`."""
        self.advance(within, until=happened)
        if not happened():
            raise TargetFault(
                f"{what} within {within:g} virtual seconds", "it did not happen", code="timeout"
            )

    def suspend(self, seconds: float) -> None:
        """Stop the machine for that long, as when a virtual machine is paused.

        Every clock jumps, and all the timers that fell due meanwhile then fire together.
        """
        if seconds < 0:
            raise UnexpectedState("time cannot run backwards; `step_clock` can set the date back")
        self.scheduler.settle()
        self.clock.us += microseconds(seconds)
        self.scheduler.note_activity()
        self.settle()

    def step_clock(self, seconds: float) -> None:
        """Set the date forwards, or back if negative, while no time passes on the steady clock.

        NTP does that, and so does a laptop's sleep on Linux. GitHub's date moves too.
        """
        self.scheduler.settle()
        self.clock.date_offset_us += microseconds(seconds)
        self.settle()

    def cut_power(self, keeps: Literal["nothing", "names", "everything"] = "nothing") -> list[Path]:
        """Every process dies, and what the target wrote under `armed("power_cut")` and did not
        sync is lost. With `names`, its renames and new files stay, without their unsynced bytes.
        With `everything`, the kernel had just written all of it out.

        Gives the files that the cut has changed. Boot the agent again afterwards.
        """
        for host in (*self._agents, self.console):
            if host.running:
                host.crash()
        # All at once, or a wrapper could see its engine die and still record that.
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        self.scheduler.let_processes_run()
        for puppet in self.programs.started:  # or the trace would say that the target killed it
            self.programs.signals.explain(puppet.pgid, signal.SIGKILL)
        self._kill_everything()
        self.settle_after_input()
        return lose_unsynced(self.root, keeps)

    def stamp(self, directory: Path) -> None:
        """Give the files below `directory` that were just written the virtual time."""
        real_span = (self._began - _MTIME_SLACK_S, time.time() + _MTIME_SLACK_S)
        trees.retime(directory, real_span, self.clock.now.timestamp())

    def note_write(self, checkout: Checkout, file: Path, content: bytes) -> None:
        """Internal: a file that is written in an engine's worktree is that engine's work."""
        self._work.note_write(checkout, file, content)

    def survey(self) -> None:
        """Record a `CiChanged` and a `WorkFound` for all that has changed since the last ones."""
        self.github.survey()
        self._work.survey()

    def fork_host(self, installation: Installation, request: messages.Fork) -> int:
        """Internal: start a host process."""
        return self._launcher.fork(installation, request)

    def verify(self) -> None:
        """Fail if the target tried to reach anything but GitHub, or never met a `github.fail`."""
        self.trace.raise_problems()
        if refused := self.trace.of(EgressRefused):
            destinations = ", ".join(sorted({event.destination for event in refused}))
            raise TargetFault(
                "no traffic but to GitHub's API", f"attempts to reach {destinations}", code="egress"
            )
        if unfired := [
            fault.name for fault in self.github.faults if not (fault.fired or fault.optional)
        ]:
            raise TargetFault(
                f"the target to run into the fault {unfired[0]}",
                "it never did",
                code="fault-not-met",
            )

    def close(self) -> None:
        """Internal: end its processes and remove its files."""
        try:
            for host in self.scheduler.hosts if self.simulator.measures_coverage else ():
                host.save_coverage_and_die()
        finally:
            self._kill_everything()
            self.scheduler.close()
            shutil.rmtree(self.root.resolve(), ignore_errors=True)

    def _kill_everything(self) -> None:
        doomed = {host.pid for host in self.scheduler.hosts}
        self.scheduler.hosts.clear()
        # A process may fork while its family is being killed, so look again until none is left.
        while doomed := set(filter(processes.alive, doomed | self.scheduler.census().keys())):
            for pid in doomed:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.0005)

    def _survey_before(self, event: Event) -> None:
        # Tests change GitHub's model in place and the target runs real git, so neither reports.
        if isinstance(event, StageLeft):
            self.github.survey()
        elif isinstance(event, EngineStarted):
            self._work.survey()

    def _stamp_state(self) -> None:
        self.stamp(self.root / "agents")

    def _answer_http(
        self, asked: messages.HttpRequest
    ) -> messages.HttpResponse | messages.ConnectionDropped:
        response = self.github.handle(Request(asked.method, asked.url, asked.headers, asked.body))
        if response is None:
            return messages.ConnectionDropped()
        return messages.HttpResponse(response.status, response.headers, response.body)
