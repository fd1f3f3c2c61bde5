"""Makes worlds, and keeps what they can share: zygotes, a throwaway CA, templates."""

import contextlib
import itertools
import json
import os
import shutil
import ssl
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, Self

import trustme

from talon_simulator import calls
from talon_simulator._kernel import template
from talon_simulator._kernel.real_timers import Sleepers
from talon_simulator._kernel.zygote import Zygote
from talon_simulator._machine import RoomWatch, scratch_directory
from talon_simulator._own_errors import owns_its_errors
from talon_simulator.errors import MachineUnfit, SimulatorError, TargetUnusable
from talon_simulator.git import build_seed_repository
from talon_simulator.installation import HostKind, Installation
from talon_simulator.world import World

__all__ = ["DEFAULT_WATCHDOG_S", "Simulator"]

DEFAULT_WATCHDOG_S = 30.0
"""The real seconds after which a target that stays busy counts as hung."""
# The first boot of an environment compiles thousands of modules.
_TEMPLATE_WATCHDOG_S = 300.0
PREPARATIONS: list[Callable[[World], object]] = []
"""Internal: applied to every new world of this process."""


@owns_its_errors
class Simulator:
    """Makes worlds, one at a time, outside pytest. Use it as a context manager."""

    def __init__(
        self,
        host: HostKind = "simulated",
        *,
        watchdog_s: float = DEFAULT_WATCHDOG_S,
        scratch: Path | None = None,
        coverage: Path | None = None,
    ) -> None:
        """Its files go into a new directory in `scratch`, or else in `TMPDIR` or memory.

        With `coverage`, each host saves there what coverage.py measured of the target.
        """
        if sys.platform != "linux":
            raise MachineUnfit("the simulator needs Linux, whose /proc shows when a target is idle")
        git = shutil.which("git")
        if git is None:
            raise SimulatorError("git is not on PATH, and the simulator runs real repositories")
        self.host = host
        """Which kind of host its worlds run."""
        self.watchdog_s = watchdog_s
        """The real seconds after which a target that stays busy counts as hung."""
        self.echoes = False
        """Set it to see the target's output, log and tracebacks as they come."""
        self.debugs = False
        """Set it to have `breakpoint()` in the target stop, and read standard input."""
        self.measures_coverage = coverage is not None
        """Internal: whether hosts run under coverage.py."""
        self.coverage_label = ""
        """Internal: coverage.py's context for the hosts that start from now on."""
        self.probes: Path | None = None
        """Internal: a file with a byte for each branch of the target, which hosts set to 1."""
        self._coverage = coverage.absolute() if coverage else None
        self.system_path = list(dict.fromkeys([os.path.dirname(git), "/usr/bin", "/bin"]))
        """Internal: the real directories on a host's PATH."""
        self.sleepers = Sleepers()
        """Internal: the programs that have slept on the real clock."""
        self.modules: list[str] = []
        """Internal: all that its latest zygote has imported."""
        self._scratch = contextlib.ExitStack()
        self.root: Path = self._scratch.enter_context(scratch_directory(scratch))
        """Holds the files of all its worlds."""
        self.certificate = self.root / "ca.pem"
        """Internal: the authority that hosts trust."""
        self._numbers = itertools.count()
        self._zygotes: dict[Installation, Zygote] = {}
        self._standing_by: dict[Installation, Zygote] = {}
        self._templates: dict[Installation, Path] = {}
        try:
            authority = trustme.CA()
            authority.cert_pem.write_to_path(str(self.certificate))
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("api.github.com").configure_cert(self.tls)
            self.seed_repository = build_seed_repository(self.root / "seed")
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End its processes and remove its files. Leaving the `with` block does this."""
        for zygotes in (self._zygotes, self._standing_by):
            while zygotes:
                zygotes.popitem()[1].close()
        self._scratch.close()

    @contextlib.contextmanager
    def world(
        self,
        installation: Installation,
        *,
        seed: int = 0,
        paths: Literal["plain", "spaces", "linked"] = "plain",
    ) -> Iterator[World]:
        """A fresh world whose agents run `installation`. Call `verify` on it before leaving.

        With `paths`, every path in it has spaces and a quote, or leads through a symbolic link.
        """
        for zygote in self._zygotes.values():
            zygote.clear_temporary_files()
        room = RoomWatch(self.root)
        room.check()
        root = self._new_directory()
        if paths == "spaces":
            root = root.rename(root.with_name(f"{root.name} Zoë's"))
        elif paths == "linked":
            # It ends with the link's own path, so that a text which has either has that one.
            real = Path(f"{root}-real{root}")
            real.parent.mkdir(parents=True)
            root.symlink_to(root.rename(real))
        with contextlib.closing(World(self, installation, root, seed)) as world:
            world.scheduler.when_quiet.append(room.check)
            with room.deciding():
                for prepare in PREPARATIONS:
                    prepare(world)
                yield world

    def zygote(self, installation: Installation) -> Zygote:
        """Internal: the process from which hosts of this installation are forked."""
        if installation not in self._zygotes:
            zygote = self._standing_by.pop(installation, None) or self._start_zygote(installation)
            try:
                zygote.load()
            except TargetUnusable as error:
                raise TargetUnusable(installation.in_source(str(error))) from None
            self._zygotes[installation], self.modules = zygote, zygote.modules
        return self._zygotes[installation]

    def stand_by(self, installation: Installation, modules: Sequence[str]) -> None:
        """Internal: begin to import these in the background, but none of the target's own."""
        self._standing_by[installation] = self._start_zygote(installation, modules)

    def warm_up(self, installation: Installation) -> None:
        """Pay now for what the first boot would, and learn whether the target loads at all."""
        path = self._template_path(installation)
        if self.host == "sovereign" and not path.exists():
            self._build_template(installation, path)
        self.zygote(installation)

    def copy_agent_template(self, installation: Installation, directory: Path) -> None:
        """Internal: put into a new agent's directory what its host needs to find there."""
        if self.host == "sovereign":
            self.warm_up(installation)
            model = self._template_path(installation) / template.AGENT
            shutil.copytree(model, directory, dirs_exist_ok=True)

    def host_files(self, installation: Installation) -> tuple[str, ...]:
        """Internal: how the names begin of the host's own entries in an agent's directory."""
        if self.host == "simulated":
            return ("kestrel.toml", "STRATEGY")
        copied = os.listdir(self._template_path(installation) / template.AGENT)
        return ("kestrel.toml", "STRATEGY", *copied)

    def _start_zygote(self, installation: Installation, head_start: Sequence[str] = ()) -> Zygote:
        learned = self._template_path(installation) / template.MODULES
        return Zygote(
            installation,
            self.host,
            self._new_directory(),
            json.loads(learned.read_bytes()) if learned.exists() else [],
            system_path=self.system_path,
            certificate=self.certificate,
            watchdog_s=self.watchdog_s,
            coverage=self._coverage,
            probes=self.probes,
            head_start=head_start,
        )

    def _build_template(self, installation: Installation, destination: Path) -> None:
        with (
            Simulator(self.host, watchdog_s=_TEMPLATE_WATCHDOG_S, scratch=self.root) as patient,
            patient.world(installation) as world,
        ):
            world.agent.spawn()
            modules = world.agent.ask(calls.Incept())
            world.agent.stop()
            world.verify()
            template.save(world.agent.directory, modules, destination)

    def _template_path(self, installation: Installation) -> Path:
        if installation not in self._templates:
            parent = installation.cache or self._new_directory()
            self._templates[installation] = path = parent / f"{self.host}-{template.fingerprint()}"
            template.discard_if_damaged(path)
        return self._templates[installation]

    def _new_directory(self) -> Path:
        # Of one length, since a target may cut text that holds a path.
        directory = self.root / f"{next(self._numbers):05}"
        directory.mkdir()
        return directory
