"""The world's handle on a zygote: a process that imports a target once and forks hosts."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

from talon_simulator._protocol import messages
from talon_simulator._protocol.wire import Wire
from talon_simulator.errors import SimulatorError, TargetUnusable
from talon_simulator.installation import HostKind, Installation

# All that a zygote inherits. The two switches keep cloud SDKs away from the metadata address.
SEALED_ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "TZ": "UTC",
}
_IMPORT_TIMEOUT_S = 180
_OUTPUT_TAIL_BYTES = 4000


def output_tail(log: Path) -> str:
    return log.read_bytes()[-_OUTPUT_TAIL_BYTES:].decode(errors="replace").strip()


class Zygote:
    def __init__(
        self, installation: Installation, host: HostKind, home: Path, preload: list[str]
    ) -> None:
        # A link exposes this one package, and none of its neighbours, to the target.
        (home / "path").mkdir()
        (home / "path" / "talon_simulator").symlink_to(Path(__file__).parents[1])
        search_path = os.pathsep.join(map(str, (home / "path", *installation.paths)))
        self._log = home / "zygote.log"
        self._temporary = home / "tmp"
        self._temporary.mkdir()
        places = {"HOME": str(home), "TMPDIR": str(self._temporary), "PYTHONPATH": search_path}
        ours, theirs = socket.socketpair()
        self._wire = Wire[messages.ToZygote, messages.FromZygote](ours)
        with theirs, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [installation.python, "-sPm", "talon_simulator._host.zygote", str(theirs.fileno())],
                cwd=home,
                env=SEALED_ENVIRONMENT | places,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                # Ctrl-C reaches the kit alone, which then takes the world down in order.
                start_new_session=True,
            )
        self.pid = self._process.pid
        support = str(installation.support) if installation.support else None
        load = messages.Load(host, support, preload, os.environ.get("TALON_CONFORMANCE_COVERAGE"))
        ours.settimeout(_IMPORT_TIMEOUT_S)
        try:
            loaded = self._exchange(load)
        except (EOFError, OSError) as error:
            self.close()
            hung = isinstance(error, TimeoutError)
            what = f"did not import in {_IMPORT_TIMEOUT_S} s" if hung else "cannot be loaded"
            raise TargetUnusable(f"the target {what}:\n{output_tail(self._log)}") from None
        except BaseException:
            self.close()
            raise
        assert isinstance(loaded, messages.Loaded)
        self.package_dir = Path(loaded.package_dir)

    def fork(self, request: messages.Fork) -> int:
        try:
            forked = self._exchange(request)
        except (EOFError, OSError):
            shown = json.dumps(output_tail(self._log))
            raise SimulatorError(f"the zygote is gone; its last output was {shown}") from None
        assert isinstance(forked, messages.Forked)
        return forked.pid

    def clear_temporary_files(self) -> None:
        """A target may fix its temporary directory on import. No world may inherit its content."""
        shutil.rmtree(self._temporary, ignore_errors=True)
        self._temporary.mkdir(exist_ok=True)

    def close(self) -> None:
        self._wire.socket.close()
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()
        self._process.wait()

    def _exchange(self, message: messages.ToZygote) -> messages.FromZygote:
        self._wire.send(message)
        return self._wire.receive()
