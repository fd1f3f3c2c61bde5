"""A machine for a real Sovereign, in real time, with no network but loopback.

Its commands run in the namespace of `sealed_machine.py`. GitHub and the git remotes are those of a
world, whose clock stands still. The engine is a script that waits for the test's orders.
"""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from urllib.parse import urlsplit

import httpx
import psutil
import sealed_machine
from dotenv import dotenv_values

from support import call
from talon_simulator.events import Requested

_SEALED = ("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
_PATIENCE_S = 240
_ENGINE = """#!/bin/sh
[ "$1" = claim ] || exit 0
echo "Working on $5 with $GITHUB_TOKEN"
until [ -e {root}/order-$5 ]; do sleep 0.2; done
. {root}/order-$5
"""


def eventually(condition, what):
    deadline = time.monotonic() + _PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"{what} did not come"
        time.sleep(0.3)
    return found


class Machine:
    def __init__(self, root, python, world):
        self.root, self.project, self.world = root, root / "project", world
        self.told = []
        """The words of each wake that must have come just once."""
        self.engine = root / "kestrel-talon"
        self.engine.write_text(_ENGINE.format(root=root))
        self.engine.chmod(0o755)
        self.project.mkdir()
        (root / "turns").touch()
        proxy = f"http://127.0.0.1:{sealed_machine.PROXY_PORT}"
        self._environment = world.environment() | {
            "PATH": f"{python.parent}:/usr/bin:/bin:/usr/sbin:/sbin",
            "HTTPS_PROXY": proxy,
        }
        del self._environment["GITHUB_TOKEN"], self._environment["HTTP_PROXY"]

    @contextlib.contextmanager
    def running(self):
        holder = [*_SEALED, sys.executable, sealed_machine.__file__, self.root]
        github_port = urlsplit(self.world.environment()["HTTPS_PROXY"]).port
        with (
            subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as self._holder,
            sealed_machine.relay(self.root / "github", github_port),
            sealed_machine.relay(0, self.root / "host") as inwards,
            self._answering_for_github(),
        ):
            assert self._holder.stdout.readline() == b"ready\n"
            self.url = f"http://127.0.0.1:{inwards.server_address[1]}"
            try:
                yield self
            finally:
                self._kill_all()

    @contextlib.contextmanager
    def _answering_for_github(self):
        is_over = threading.Event()

        def answer():
            while not is_over.is_set():
                self.world.scheduler.pump(0.05)

        with ThreadPoolExecutor(1) as pool:
            answering = pool.submit(answer)
            try:
                yield
            finally:
                is_over.set()
            answering.result()

    def _kill_all(self):
        """Only this machine's processes are in its namespace."""
        ours = os.readlink(f"/proc/{self._holder.pid}/ns/net")
        assert ours != os.readlink("/proc/self/ns/net")
        for process in psutil.process_iter():
            with contextlib.suppress(OSError, psutil.Error):
                if os.readlink(f"/proc/{process.pid}/ns/net") == ours:
                    process.kill()

    def shell(self, command):
        inside = ("nsenter", "-U", "-n", "--preserve-credentials", "-t", str(self._holder.pid))
        options = {"cwd": self.project, "env": self._environment, "stdin": subprocess.DEVNULL}
        return call(*inside, "sh", "-ec", command, **options)

    def append(self, name, text):
        with (self.project / name).open("a") as file:
            file.write(f"\n{text}\n")

    @property
    def key(self):
        return dotenv_values(self.project / ".env")["KESTREL_API_KEY"]

    def ask(self, method, path, **options):
        headers = {"X-API-Key": self.key}
        answer = httpx.request(
            method, self.url + path, headers=headers, timeout=_PATIENCE_S, **options
        )
        return answer.raise_for_status().json()

    def chat(self, said):
        """The person approves whatever it asks."""
        agent = "/api/agents/Kestrel/api"
        with ThreadPoolExecutor(1) as pool:
            turn = pool.submit(self.ask, "POST", f"{agent}/agent/invoke", json={"input": said})
            while not wait([turn], timeout=0.3).done:
                for request in self.ask("GET", f"{agent}/security/pending")["pending"]:
                    decision = {"approval_id": request["id"], "approved": True}
                    self.ask("POST", f"{agent}/security/approve", json=decision)
        return turn.result()["response"]

    def turns(self, *words):
        """What the model was given in each turn that has all these words."""
        said = map(json.loads, (self.root / "turns").read_text().splitlines())
        return [turn for turn in said if all(word in turn for word in words)]

    def asked_github(self, about):
        """How often so far."""
        return sum(about in it.path for it in self.world.trace.of(Requested))

    def order(self, issue, script):
        """Have that issue's engine run this, and exit."""
        (staged := self.root / "order").write_text(script)
        staged.rename(self.root / f"order-{issue}")
