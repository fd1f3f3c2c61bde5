"""Sovereign's real HTTP server, in a project from `kestrel setup`, with no network but loopback.

It runs in a network namespace of its own, so it listens on a Unix socket, to which a port of the
test's is relayed.
"""

import contextlib
import select
import socket
import socketserver
import subprocess
import threading
import time
from pathlib import Path

import tomli_w
from dotenv import dotenv_values

from support import call, edit
from talon_simulator._kernel.zygote import SEALED_ENVIRONMENT
from talon_simulator.engine.summary import Outcome, summary
from talon_simulator.git import run_git

_SEALED = ("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
_BOOT_S = 300
# Issue 7 asks a question. Any other works for as long as the test's directory says so.
_ENGINE = """#!/bin/sh
[ "$1" = claim ] || exit 0
echo "Working on $5 with $GITHUB_TOKEN"
[ "$5" = 7 ] && exec cat {root}/question
while [ -e {root}/question ]; do sleep 0.2; done
"""


class Deployment:
    def __init__(self, root, python):
        self.root, self.project = root, root / "project"
        self._environment = SEALED_ENVIRONMENT | {
            "PATH": f"{python.parent}:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(root),
        }
        self.project.mkdir()
        home = {"KESTREL_HOME": str(self.project)}
        self.shell(*_SEALED, "kestrel", "setup", "--quickstart", variables=home)
        edit(self.project / "kestrel.toml", 'model = "auto"', 'model = "llama3.2:latest"')
        self.key = dotenv_values(self.project / ".env")["KESTREL_API_KEY"]
        self.settings = self._install_engine()

    def _install_engine(self):
        root, clone = self.root, "projects/.talon-workspaces/acme__kite"
        run_git(root, "init", clone)
        run_git(root / clone, "commit", "--allow-empty", "-m", "Begin")
        (root / "question").write_text(summary(Outcome(7, "blocked", "Metres or feet?")))
        (engine := root / "kestrel-talon").write_text(_ENGINE.format(root=root))
        engine.chmod(0o755)
        runtime = {
            "engine_executable": str(engine),
            "project_parent": str(root / "projects"),
            "running_agent_source_root": str(self.project),
        }
        (root / "talon.toml").write_text(tomli_w.dumps({"talon": {"runtime": runtime}}))
        return root / "talon.toml"

    def append(self, name, text):
        with (self.project / name).open("a") as file:
            file.write(f"\n{text}\n")

    def shell(self, *words, variables=None):
        environment = self._environment | (variables or {})
        return call(*words, cwd=self.project, env=environment, stdin=subprocess.DEVNULL)

    def health(self):
        """Sealed, since it tries the token. So it has a warning, which is exit code 3."""
        return self.shell(*_SEALED, "sh", "-c", "talon-reference health; [ $? = 3 ]")

    @contextlib.contextmanager
    def serving(self):
        """Gives the server's address."""
        path, log = self.root / "socket", self.root / "server.log"
        server = ("python", "-m", "uvicorn", "kestrel_sovereign.server:app", "--uds", str(path))
        # As `kestrel start` sets them.
        modes = {"KESTREL_MULTI_AGENT": "true", "KESTREL_SERVE_UI": "true"}
        with log.open("w") as output:
            process = subprocess.Popen(
                [*_SEALED, "python", Path(__file__).with_name("stand_in_model.py"), *server],
                cwd=self.project,
                env=self._environment | modes,
                stdout=output,
                stderr=output,
            )
        try:
            deadline = time.monotonic() + _BOOT_S
            while not path.exists():
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            with _relayed(path) as port:
                yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()

    def end_engines(self):
        (self.root / "question").unlink()


@contextlib.contextmanager
def _relayed(path):
    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as inner, contextlib.suppress(OSError):
                inner.connect(str(path))
                other = {self.request: inner, inner: self.request}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
