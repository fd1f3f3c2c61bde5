"""Imports a target once, then forks a host process for each boot. Run with `python -m`."""

import asyncio
import contextlib
import faulthandler
import gc
import importlib
import logging
import os
import signal
import socket
import ssl
import sys
import tempfile
import threading
import traceback
from collections.abc import Awaitable, Iterable, Mapping, Sequence, Set
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, NoReturn

from talon_simulator._host.channel import Channel
from talon_simulator._host.network.guard import EgressGuard
from talon_simulator._host.startup import huge_pages, orphans
from talon_simulator._host.startup.importing import (
    ImportFilter,
    finding_unshareable,
    ignore_damaged_byte_code,
)
from talon_simulator._host.taps import diagnostics
from talon_simulator._host.taps.measuring import Measuring
from talon_simulator._host.taps.probes import Probes
from talon_simulator._protocol import messages
from talon_simulator._protocol.wire import Wire
from talon_simulator.errors import TargetUnusable
from talon_simulator.setup import ConsoleSetup

if TYPE_CHECKING:
    from talon_simulator._host.drivers.answerer import Answerer
    from talon_simulator._host.drivers.package import Target

# Libraries import these on first use, which every host would otherwise pay for.
_IMPORTED_LATE = (
    "talon_simulator._host.time.loop",
    "anyio._backends._asyncio",
    "concurrent.futures.thread",
    "encodings.idna",
    "encodings.utf_8_sig",
    "httpcore",
)
# It takes as long as a few forks, which a short run would not repay. Later imports undo some of it.
_FORKS_BEFORE_COLLAPSE, _FORKS_BETWEEN_COLLAPSES = 10, 100
_DRIVERS = {
    "simulated": {"agent": "simulated.driver", "console": "console.driver"},
    "sovereign": {"agent": "sovereign.driver", "console": "sovereign.console"},
}

SimulatorWire = Wire[messages.FromZygote, messages.ToZygote]


class Zygote:
    def __init__(self, settings: messages.Load, imports: ImportFilter) -> None:
        self._settings = settings
        self._imports = imports
        self._guard = EgressGuard()
        self._guard.install()
        if settings.support:
            sys.path.append(settings.support)
        # Not at the top: this needs the support path.
        from talon_simulator._host.layers import Layers

        self._layers = Layers(self._guard, settings.certificate)
        self._target: Target | None = None
        """None if each host imports it for itself."""
        self._package = self._package_dir = ""
        self._probes: Probes | None = None
        self._has_console = False
        self._forks = 0

    def import_libraries_early(self) -> bool:
        """False if that imported the target too, which may yet be edited."""
        from talon_simulator._host.drivers import package

        name, _ = package.locate_target()
        _try_to_import(it for it in self._settings.head_start if it.partition(".")[0] != name)
        return name not in sys.modules

    def load(self) -> messages.Loaded | messages.Unshareable:
        # Not at the top: this imports the SDK, which must come after the layers.
        from talon_simulator._host.drivers import package

        name, self._package_dir = package.locate_target()
        self._measuring = Measuring(self._settings.coverage, self._package_dir)
        if self._settings.probes:
            self._probes = Probes(self._settings.probes, self._package_dir)
        left_to_hosts = set(self._settings.left_to_hosts)
        with self._measuring.importing():
            if not left_to_hosts and (unshareable := self._import_target(name)):
                return messages.Unshareable(sorted(unshareable), list(sys.modules))
            # The host may need one of the target's libraries for itself, and then gets it.
            self._imports.left_to_hosts = left_to_hosts & {name}
            self._driver_class("agent").prepare()
            self._imports.left_to_hosts = left_to_hosts
            _try_to_import((*_IMPORTED_LATE, *self._settings.preload))
        if self._guard.refused:
            raise TargetUnusable(f"importing it tried to reach {self._guard.refused[0]}")
        self._package = name
        self._prepare_to_fork()
        return messages.Loaded(self._package_dir, list(sys.modules))

    def serve(self, wire: SimulatorWire) -> None:
        """Until the kit is gone, with or without a goodbye."""
        with contextlib.suppress(EOFError, OSError):
            while isinstance(request := wire.receive(), messages.Fork):
                if isinstance(request.setup, ConsoleSetup) and not self._has_console:
                    self._preload_console()
                self._forks += 1
                if self._forks % _FORKS_BETWEEN_COLLAPSES == _FORKS_BEFORE_COLLAPSE:
                    huge_pages.collapse_heap()
                if (pid := os.fork()) == 0:
                    wire.socket.close()
                    self._become_host(request)
                wire.send(messages.Forked(pid))

    def _import_target(self, name: str) -> set[str]:
        """Gives the packages that hosts must import for themselves."""
        from talon_simulator._host.drivers import package

        try:
            with finding_unshareable(name) as unshareable:
                self._target = package.load_target()
        except (ImportError, SyntaxError):
            raise
        except Exception:
            # It may only have missed something that a world provides.
            if not unshareable:
                raise
        return unshareable

    def _driver_class(self, role: str) -> type["Answerer"]:
        path = _DRIVERS[self._settings.host][role]
        driver: type[Answerer] = importlib.import_module(f"talon_simulator._host.{path}").Driver
        return driver

    def _preload_console(self) -> None:
        """Only once a case needs it: FastAPI takes longer to import than most cases to run."""
        self._has_console = True
        # The boot meets any error again, and reports it.
        with self._measuring.importing(), contextlib.suppress(Exception):
            self._driver_class("console")
            importlib.import_module("pydantic.v1")  # FastAPI does so for its first route
            if self._target:
                self._preload_host_feature(self._target)
        self._prepare_to_fork()

    def _prepare_to_fork(self) -> None:
        diagnostics.enable_debug_logging(self._package)
        _prepare_to_fork()

    @staticmethod
    def _preload_host_feature(target: "Target") -> None:
        from talon_simulator._host.console.driver import host_feature_class

        name, before = target.feature_class.__module__.partition(".")[0], set(sys.modules)
        with finding_unshareable(name) as unshareable:
            host_feature_class(target)
        for module in set(sys.modules) - before:
            parent, _, child = module.rpartition(".")
            if module.partition(".")[0] in unshareable:
                del sys.modules[module]
                vars(sys.modules.get(parent, SimpleNamespace())).pop(child, None)

    def _become_host(self, request: messages.Fork) -> NoReturn:
        try:
            os.setsid()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for number in request.ignored_signals:
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, request.blocked_signals)
            os.environ.clear()
            os.environ.update(request.environment)
            tempfile.tempdir = None  # or the zygote's would be remembered, and shared by worlds
            os.chdir(request.cwd)
            with open(request.log, "ab") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            self._run_host(request)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _run_host(self, request: messages.Fork) -> None:
        from talon_simulator._host.drivers.package import load_target
        from talon_simulator._host.time.loop import VirtualLoop

        channel = Channel(request.address, request.name)
        timekeeper = self._layers.connect(channel, request, self._package_dir)
        loop = VirtualLoop(timekeeper)
        asyncio.set_event_loop(loop)
        # Through the loop, since a call may arrive while the import below waits for something.
        timekeeper.on_call = lambda *call: loop.call_soon(lambda: driver.begin(*call))
        self._measuring.start_in_host(request.coverage_label)
        if self._probes:
            self._probes.start_in_host()
        self._imports.left_to_hosts.clear()
        role = "console" if isinstance(request.setup, ConsoleSetup) else "agent"
        driver = self._driver_class(role)(self._target or load_target(), channel, loop, request)
        if not self._target:
            diagnostics.enable_debug_logging(self._package)
        driver.save_coverage = self._measuring.save
        timekeeper.on_call = driver.begin
        loop.run_forever()


def _try_to_import(modules: Iterable[str]) -> None:
    for module in modules:
        with contextlib.suppress(Exception):  # whoever needs it meets the error again
            importlib.import_module(module)


def _prepare_to_fork() -> None:
    """Do once what would make every host copy pages all over the heap."""
    values = [None, True, 0, 0.0, "", b"", (), [], {}, Path(), SimpleNamespace(), object()]
    # A proxy class has a property where the name of its module should be.
    ours = [it for it in object.__subclasses__() if str(it.__module__).startswith(__package__)]
    # An abstract class walks all its subclasses the first time that it is asked about a type.
    for abstract in (Mapping, Sequence, Set, Awaitable, os.PathLike):
        for kind in (*map(type, values), *ours):
            issubclass(kind, abstract)
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the first one loads OpenSSL's algorithms
    logging.getLogger().setLevel(logging.INFO)  # this visits every logger
    gc.freeze()


def _load(wire: SimulatorWire) -> tuple[Zygote, messages.Loaded | messages.Unshareable]:
    settings = wire.receive()
    assert isinstance(settings, messages.Load)
    imports, pid = ImportFilter(), os.getpid()

    def report_progress(module: str) -> None:
        if os.getpid() == pid and threading.current_thread() is threading.main_thread():
            wire.send(messages.Importing(module))

    sys.meta_path.insert(0, imports)
    ignore_damaged_byte_code()
    gc.disable()  # imports make much that lasts, and little garbage
    zygote = Zygote(settings, imports)
    if settings.head_start and not zygote.import_libraries_early():
        sys.exit()
    wire.receive()
    importlib.invalidate_caches()
    with orphans.dying_with(wire.socket):
        imports.on_import = report_progress
        outcome = zygote.load()
        imports.on_import = lambda name: None
    gc.enable()
    return zygote, outcome


def _describe_import_error(error: BaseException) -> str:
    """With each module on the way, so that the target's own line shows above its libraries'."""
    frames = traceback.extract_tb(error.__traceback__)
    modules = [it for it in frames[:-1] if it.name == "<module>" and it.filename != __file__]
    lines = [f"  imported at {it.filename}:{it.lineno}: {it.line}" for it in modules[::-1][-5:]]
    summary = "".join(traceback.format_exception_only(error)).strip()
    raised = f"  raised at {frames[-1].filename}:{frames[-1].lineno}: {frames[-1].line}"
    return "\n".join([summary, raised, *lines])


def main() -> None:
    faulthandler.register(messages.PRINT_STACKS)
    # A shell's background job, or `nohup`, ignores some signals, and every host would inherit
    # that. Python itself ignores the two that are left out.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    orphans.adopt()
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    wire = SimulatorWire(connection)
    try:
        zygote, outcome = _load(wire)
        # Children are reaped at once: a zombie would keep its group looking alive.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        wire.send(outcome)
        zygote.serve(wire)
    except TargetUnusable as error:
        print(error, file=sys.stderr)
    except (Exception, SystemExit) as error:
        print(_describe_import_error(error), file=sys.stderr)
    finally:
        orphans.kill_all()
        sys.stderr.flush()
        os._exit(1)  # without waiting for a thread that the import started


if __name__ == "__main__":
    main()
