"""`kestrel-talon`: answers probes by itself, and parks every run until a test directs it."""

import argparse
from collections.abc import Callable
from pathlib import Path

from talon_simulator._own_errors import owns_its_errors
from talon_simulator.engine import _arguments
from talon_simulator.engine.interface import Additions
from talon_simulator.engine.run import EngineRun, EngineTools
from talon_simulator.events import Booted, EngineStarted
from talon_simulator.programs.puppet import Puppet

__all__ = ["VERSION", "Engine"]

VERSION = "kestrel-talon 0.9.0"
"""What `--version` prints."""


@owns_its_errors
class Engine:
    """The executable that a target launches, and every run of it: `world.engine`."""

    def __init__(self, directory: Path, tools: EngineTools) -> None:
        self.runs: list[EngineRun] = []
        """Every start, in order; also those that refused their command line."""
        self.probe_exit_code: int | None = 0
        """How `--version`, `--help` and a subcommand's `--help` end. With None they hang."""
        self.on_start: Callable[[EngineRun], object] | None = None
        """Directs each run before any time passes."""
        self.bounds_batches = False
        """Whether `batch` takes `--max-iterations`, as the engine's public ancestor does."""
        self.minds_labels = False
        """Whether a claim labels its issue `agent-claimed` until it finishes, and exits 1 if the
        issue has that label already. The ancestor does."""
        self.additions = Additions()
        """The flags and subcommands that it accepts beyond its own, as from `engine.toml`."""
        self._tools = tools
        self._arrived: list[Puppet] = []
        self.executable: Path = self.install(directory)
        """The program that the world's configuration names."""
        tools.scheduler.when_quiet.append(self._announce)
        tools.scheduler.after_signal.append(self._notice_deaths)

    def install(self, directory: Path) -> Path:
        """Put another copy of the program into `directory`, and give its path."""
        return self._tools.programs.install("kestrel-talon", self._on_process, directory)

    def _on_process(self, puppet: Puppet) -> None:
        text = _arguments.help_for(
            puppet.argv, bounds_batches=self.bounds_batches, additions=self.additions
        )
        if puppet.argv == ["--version"]:
            text = f"{VERSION}\n"
        if text is not None:
            self._tools.programs.record(puppet)
            if self.probe_exit_code is not None:
                puppet.exit(self.probe_exit_code, stdout=text)
        else:
            self._arrived.append(puppet)

    def _notice_deaths(self) -> None:
        for run in self.runs:
            run.notice_death()

    def _announce(self) -> None:
        # Starts and deaths race with the agent, so they enter the trace only while it waits.
        self._notice_deaths()
        for puppet in sorted(self._arrived, key=lambda puppet: puppet.argv):
            self._begin(puppet)
        self._arrived.clear()

    def _begin(self, puppet: Puppet) -> None:
        run = EngineRun(self._tools, puppet)
        self.runs.append(run)
        try:
            run.options = _arguments.parse(
                puppet.argv, bounds_batches=self.bounds_batches, additions=self.additions
            )
        except _arguments.UsageError as error:
            self._record_start(puppet, run.options)
            run.refuse(f"{_arguments.usage(self.additions)}kestrel-talon: error: {error}\n")
            return
        self._record_start(puppet, run.options)
        if (not self.minds_labels or run.take_label()) and (on_start := self.on_start):
            self._tools.scheduler.clock.after(0, lambda: on_start(run))

    def _record_start(self, puppet: Puppet, options: argparse.Namespace) -> None:
        trace, given = self._tools.trace, vars(options)
        hosts = trace.of(Booted, pid=puppet.host_pid)
        repository = self._tools.github.find(given.get("repo") or "")
        trace.record(
            EngineStarted(
                argv=puppet.argv,
                pid=puppet.pid,
                pgid=puppet.pgid,
                agent=hosts[-1].agent if hosts else "",
                repo=repository.original_name if repository else given.get("repo"),
                issue=given.get("issue"),
                pull=given.get("pr"),
            )
        )
