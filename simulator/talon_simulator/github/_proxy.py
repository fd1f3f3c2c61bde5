"""A loopback HTTPS proxy for every client that the host process cannot intercept.

It ends TLS itself, answers from the model and never forwards anything.
"""

import contextlib
import re
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any

from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator.events import EgressRefused
from talon_simulator.github.api import GitHub
from talon_simulator.github.http import API, API_HOST, Request
from talon_simulator.trace import Trace

_CLIENT_TIMEOUT_S = 60
# The first byte from a client that knows of no proxy, and was led here by its host.
_TLS_HANDSHAKE = b"\x16"


class Proxy:
    def __init__(
        self, github: GitHub, scheduler: Scheduler, trace: Trace, tls: ssl.SSLContext
    ) -> None:
        self.github, self.trace, self.tls = github, trace, tls
        self._scheduler = scheduler
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        scheduler.watch(self._listener, self._accept)

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError):
            connection = self._listener.accept()[0]
            self._scheduler.open_requests.add(connection)
            self._scheduler.note_activity()
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with connection, contextlib.suppress(OSError):
                connection.settimeout(_CLIENT_TIMEOUT_S)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
                    self.serve_tls(connection)
                else:
                    _Exchange(connection, self, tunnelled=False)
        finally:
            self._scheduler.open_requests.discard(connection)

    def serve_tls(self, connection: socket.socket) -> None:
        with self.tls.wrap_socket(connection, server_side=True) as secured:
            _Exchange(secured, self, tunnelled=True)


class _Exchange(BaseHTTPRequestHandler):
    """One request and no more: an open connection would keep time from moving."""

    def __init__(self, connection: socket.socket, proxy: Proxy, *, tunnelled: bool) -> None:
        self._proxy, self._tunnelled = proxy, tunnelled
        server: Any = None
        super().__init__(connection, ("127.0.0.1", 0), server)

    def do_CONNECT(self) -> None:
        if self.path != f"{API_HOST}:443":
            self._refuse()
            return
        self.send_response_only(200)
        self.end_headers()
        self._proxy.serve_tls(self.connection)

    def do_GET(self) -> None:
        if not self._tunnelled:
            self._refuse()
            return
        length = self.headers.get("Content-Length", "0").strip()
        if not re.fullmatch(r"[0-9]{1,9}", length):
            self.send_error(400)
            return
        body = self.rfile.read(int(length))
        request = Request(self.command, API + self.path, dict(self.headers), body)
        if response := self._proxy.github.handle(request):
            self.send_response_only(response.status)
            framing = {"Content-Length": str(len(response.body)), "Connection": "close"}
            for name, value in (response.headers | framing).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_GET

    def _refuse(self) -> None:
        self._proxy.trace.record(EgressRefused(destination=self.path))
        self.send_error(403)

    def log_message(self, format: str, *args: Any) -> None:
        """The trace is the log."""
