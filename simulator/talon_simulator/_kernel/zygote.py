"""The world's handle on a zygote: a process that imports a target once and forks hosts."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from talon_simulator._kernel import flood, processes
from talon_simulator._kernel.watchdog import Watchdog, describe_processes, stacks_of
from talon_simulator._machine import library_path
from talon_simulator._protocol import messages
from talon_simulator._protocol.wire import Wire
from talon_simulator.errors import SimulatorError, TargetUnusable
from talon_simulator.installation import HostKind, Installation

# The two switches keep cloud SDKs away from the metadata address.
SEALED_ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "TZ": "UTC",
}
# For the kit's own steps: starting the interpreter, and forking.
_KIT_TIMEOUT_S = 180
_LOOK_S = 0.05
# One healthy module can take this long to load from a cold disk, however short the watchdog.
_LONGEST_MODULE_S = 2
_OUTPUT_TAIL_BYTES = 4000


def output_tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _OUTPUT_TAIL_BYTES))
        return file.read().decode(errors="replace").strip()


class Zygote:
    def __init__(
        self,
        installation: Installation,
        host: HostKind,
        home: Path,
        preload: list[str],
        *,
        system_path: list[str],
        certificate: Path,
        watchdog_s: float,
        coverage: Path | None = None,
        probes: Path | None = None,
        head_start: Sequence[str] = (),
    ) -> None:
        """Starts it. `load` must follow."""
        # A link exposes this one package, and none of its neighbours, to the target.
        (home / "path").mkdir()
        (home / "path" / "talon_simulator").symlink_to(Path(__file__).parents[1])
        self._python = installation.python
        self._home = home
        self._log = home / "zygote.log"
        self._temporary = home / "tmp"
        self._temporary.mkdir()
        self._watchdog = Watchdog(max(watchdog_s, _LONGEST_MODULE_S))
        self._environment = SEALED_ENVIRONMENT | {
            **library_path(),
            "HOME": str(home),
            "PATH": os.pathsep.join(system_path),
            "PYTHONPATH": os.pathsep.join(map(str, (home / "path", *installation.paths))),
            # Or each library that builds a TLS context on import would read the system's list.
            "SSL_CERT_FILE": str(certificate),
            "TMPDIR": str(self._temporary),
        }
        self._settings = messages.Load(
            host=host,
            support=str(installation.support) if installation.support else None,
            certificate=str(certificate),
            preload=preload,
            left_to_hosts=[],
            coverage=str(coverage) if coverage else None,
            probes=str(probes) if probes else None,
            head_start=list(head_start),
        )
        self._start()

    def load(self) -> None:
        """Have it import the target, or raise and leave no process."""
        try:
            outcome = self._import()
        except TargetUnusable:
            if not self._settings.head_start:
                raise
            # Only a plain import may count against the target.
            self._start(head_start=[])
            outcome = self._import()
        if isinstance(outcome, messages.Unshareable):
            # That import may have left threads or processes behind, so begin afresh.
            self.close()
            libraries = [*outcome.modules, *self._settings.preload]
            self._start(preload=libraries, left_to_hosts=outcome.packages, head_start=[])
            outcome = self._import()
        assert isinstance(outcome, messages.Loaded)
        self.package_dir, self.modules = Path(outcome.package_dir), outcome.modules

    def fork(self, request: messages.Fork) -> int:
        try:
            self._wire.send(request)
            forked = self._wire.receive()
        except (EOFError, OSError):
            shown = json.dumps(output_tail(self._log))
            raise SimulatorError(f"the zygote is gone; its last output was {shown}") from None
        assert isinstance(forked, messages.Forked)
        return forked.pid

    def clear_temporary_files(self) -> None:
        """A library may fix its temporary directory on import. No world may inherit its content."""
        shutil.rmtree(self._temporary, ignore_errors=True)
        self._temporary.mkdir(exist_ok=True)

    def close(self) -> None:
        # First, while the zygote is there to keep them in its tree.
        for pid in processes.tree(processes.children(self.pid)):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self._wire.socket.close()

    def _start(self, **changes: Any) -> None:
        self._settings = replace(self._settings, **changes)
        ours, theirs = socket.socketpair()
        self._wire = Wire[messages.ToZygote, messages.FromZygote](ours)
        with theirs, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [self._python, "-sPm", "talon_simulator._host.zygote", str(theirs.fileno())],
                cwd=self._home,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                # Ctrl-C reaches the kit alone, which then takes the world down in order.
                start_new_session=True,
            )
        self.pid = self._process.pid
        with contextlib.suppress(OSError):  # `_import` notices that it is gone
            self._wire.send(self._settings)

    def _import(self) -> messages.FromZygote:
        try:
            self._wire.send(messages.Proceed())
            return self._await_import()
        except (EOFError, OSError):
            self.close()
            raise TargetUnusable(
                f"the target cannot be loaded:\n{output_tail(self._log)}"
            ) from None
        except BaseException:
            self.close()
            raise

    def _await_import(self) -> messages.FromZygote:
        """Each module that is new counts as progress, so a large import may take its time."""
        self._wire.socket.settimeout(_KIT_TIMEOUT_S)
        message = self._wire.receive()
        self._watchdog.reset()
        self._wire.socket.settimeout(_LOOK_S)
        while isinstance(message, messages.Importing):
            self._watchdog.note_step(message.module)
            if self._watchdog.expired:
                raise self._hang()
            if self._log.stat().st_size > flood.MOST_OUTPUT_BYTES:
                said = f"the target prints more than {flood.MOST_OUTPUT_BYTES >> 20} MiB on import"
                raise TargetUnusable(f"{said}. It ends with:\n{output_tail(self._log)}")
            with contextlib.suppress(TimeoutError):
                message = self._wire.receive()
        self._wire.socket.settimeout(_KIT_TIMEOUT_S)
        return message

    def _hang(self) -> TargetUnusable:
        children = processes.tree(processes.children(self.pid)).values()
        said = f"the target hangs on import: no progress in {self._watchdog.seconds:g} real seconds"
        parts = [said, stacks_of(self.pid, self._log), describe_processes(children)]
        return TargetUnusable("\n".join(filter(None, parts)))
