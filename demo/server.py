"""Serves a stand-in for Sovereign's console, and hands the feature's routes to a world."""

import contextlib
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from demo.cast import LOGINS
from talon_simulator.world import World

_CONSOLE = Path(__file__).with_name("console")
_THE_FEATURES = ("/api/", "/host/")
_PASSED_ON = ("content-type", "idempotency-key")


class ConsoleServer(ThreadingHTTPServer):
    def __init__(
        self,
        world: World,
        port: int = 0,
        files: Path = _CONSOLE,
        handler: "type[Handler] | None" = None,
    ) -> None:
        super().__init__(("127.0.0.1", port), partial(handler or Handler, directory=str(files)))
        self.world = world
        self.lock = threading.Lock()
        """A world does one thing at a time."""
        self.url = f"http://127.0.0.1:{self.server_port}/"


class Handler(SimpleHTTPRequestHandler):
    server: ConsoleServer

    def handle(self) -> None:
        # The panel hangs up on a request whose answer it no longer needs.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if self.path.startswith(_THE_FEATURES):
            self.do_POST()
        elif (name := self.path.removeprefix("/login/")) in LOGINS:
            self.send_response(303)
            self.send_header("Set-Cookie", f"talon_demo_login={name}; Path=/; SameSite=Strict")
            self.send_header("Location", "/")
            self.end_headers()
        else:
            super().do_GET()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name: self.headers[name] for name in _PASSED_ON if name in self.headers}
        cookie = re.search(r"talon_demo_login=(\w+)", self.headers.get("cookie", ""))
        login = LOGINS.get(cookie[1] if cookie else "", LOGINS["operator"])
        with self.server.lock:
            console = self.server.world.console
            answer = console.request(self.command, self.path, headers | login.headers(), body)
        self.send_response(answer.status)
        for name in answer.headers.keys() - {"content-length"}:
            self.send_header(name, answer.headers[name])
        self.end_headers()
        self.wfile.write(answer.text.encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        """The panel asks every two seconds."""
