"""Imports a target once, then forks a host process for each boot. Run with `python -m`."""

import asyncio
import contextlib
import ctypes
import gc
import importlib
import logging
import os
import signal
import socket
import ssl
import sys
import tempfile
import traceback
from collections.abc import Awaitable, Mapping, Sequence, Set
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn

from talon_simulator._host.channel import Channel
from talon_simulator._host.guard import EgressGuard
from talon_simulator._host.taps import Taps
from talon_simulator._host.transports import Transports
from talon_simulator._protocol import messages
from talon_simulator._protocol.wire import Wire
from talon_simulator.errors import TargetUnusable
from talon_simulator.events import EgressRefused
from talon_simulator.setup import ConsoleSetup

if TYPE_CHECKING:
    from talon_simulator._host.answerer import Answerer

_PR_SET_CHILD_SUBREAPER = 36
# Libraries import these on first use, which every host would otherwise pay for.
_IMPORTED_LATE = (
    "talon_simulator._host.loop",
    "anyio._backends._asyncio",
    "concurrent.futures.thread",
    "encodings.idna",
    "encodings.utf_8_sig",
    "httpcore",
)
_DRIVERS = {
    "simulated": {"agent": "simulated.driver", "console": "console.driver"},
    "sovereign": {"agent": "sovereign.driver", "console": "sovereign.console"},
}

SimulatorWire = Wire[messages.FromZygote, messages.ToZygote]


class Zygote:
    def __init__(self, settings: messages.Load) -> None:
        self._guard = EgressGuard()
        self._guard.install()
        if settings.support:
            sys.path.append(settings.support)
        # Not at the top: these need the support path, or import the SDK, which must come late.
        from talon_simulator._host.vtime import VirtualTime

        self._clock, self._taps, self._transports = VirtualTime(), Taps(), Transports()
        for layer in (self._clock, self._taps, self._transports):
            layer.install()
        self._coverage_settings = settings.coverage
        coverage = self._start_coverage()
        from talon_simulator._host.package import load_target

        self.target = load_target()
        self._drivers = _DRIVERS[settings.host]
        self._driver_class("agent").prepare()
        for module in (*_IMPORTED_LATE, *settings.preload):
            with contextlib.suppress(Exception):  # only a head start; a boot imports what it needs
                importlib.import_module(module)
        if coverage:
            coverage.stop()
            coverage.save()
        if self._guard.refused:
            raise TargetUnusable(f"importing it tried to reach {self._guard.refused[0]}")

    def serve(self, wire: SimulatorWire) -> None:
        if sys.platform == "linux":
            # Orphans come here and are reaped at once. A zombie keeps its group looking alive.
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        _prepare_to_fork()
        wire.send(messages.Loaded(self.target.package_dir))
        hosts: list[int] = []
        with contextlib.suppress(EOFError, OSError):
            while isinstance(request := wire.receive(), messages.Fork):
                if isinstance(request.setup, ConsoleSetup):
                    self._preload_console()
                if (pid := os.fork()) == 0:
                    wire.socket.close()
                    self._become_host(request)
                hosts = [*filter(_is_running_child, hosts), pid]
                wire.send(messages.Forked(pid))
        # The kit is gone without a goodbye. An idle host notices that; a hung one would not.
        for pid in filter(_is_running_child, hosts):
            os.kill(pid, signal.SIGKILL)

    def _driver_class(self, role: str) -> type["Answerer"]:
        module = importlib.import_module(f"talon_simulator._host.{self._drivers[role]}")
        driver: type[Answerer] = module.Driver
        return driver

    def _preload_console(self) -> None:
        """Only once a case needs it: FastAPI takes longer to import than most cases to run."""
        coverage = self._start_coverage()
        with contextlib.suppress(Exception):  # the boot meets the same error, and reports it
            from talon_simulator._host.console.driver import host_feature_class

            self._driver_class("console")
            host_feature_class(self.target)
            importlib.import_module("pydantic.v1")  # FastAPI does so for its first route
        if coverage:
            coverage.stop()
            coverage.save()
        _prepare_to_fork()

    def _become_host(self, request: messages.Fork) -> NoReturn:
        try:
            os.setsid()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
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
        from talon_simulator._host.loop import VirtualLoop

        channel = Channel(request.address, request.name)
        self._clock.set(request.now_us)
        loop = VirtualLoop(self._clock, channel)
        asyncio.set_event_loop(loop)
        loop.take_over_waiting()
        self._guard.proxy_port = request.proxy_port
        self._guard.report = lambda place: channel.emit(EgressRefused(destination=place))
        self._transports.ask = channel.ask
        self._taps.connect(channel, request.seed, self.target.package_dir, loop.stir)
        role = "console" if isinstance(request.setup, ConsoleSetup) else "agent"
        driver = self._driver_class(role)(self.target, channel, loop, request)
        driver.coverage = self._start_coverage()
        loop.on_call = driver.begin
        loop.run_forever()

    def _start_coverage(self) -> Any:
        if not self._coverage_settings:
            return None
        try:
            import coverage
        except ImportError:  # another target's environment, with nothing of ours to measure
            return None
        data_file, _, config_file = self._coverage_settings.partition(os.pathsep)
        suffix = f"{os.getppid()}.{os.getpid()}.{len(sys.modules)}"
        measuring = coverage.Coverage(data_file, data_suffix=suffix, config_file=config_file)
        measuring.start()
        return measuring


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


def _is_running_child(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG) == (0, 0)
    except ChildProcessError:
        return False


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    wire = SimulatorWire(connection)
    settings = wire.receive()
    assert isinstance(settings, messages.Load)
    try:
        zygote = Zygote(settings)
    except TargetUnusable as error:
        sys.exit(str(error))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        summary = "".join(traceback.format_exception_only(error)).strip()
        sys.exit(f"{summary}\n  raised at {frame.filename}:{frame.lineno}")
    zygote.serve(wire)


if __name__ == "__main__":
    main()
