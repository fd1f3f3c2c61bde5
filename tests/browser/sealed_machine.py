"""Holds a network namespace with only loopback, and what a deployment expects to find there.

`sealed_machine.py DIRECTORY` serves a stand-in for Ollama, leads an HTTPS proxy's port out to the
socket `github`, and leads the socket `host` in to Sovereign's port. It ends with its input.
"""

import contextlib
import itertools
import json
import select
import socket
import socketserver
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOST_PORT, PROXY_PORT, _OLLAMA_PORT = 8888, 3128, 11434
MODEL = "llama3.2:latest"
SLOW = "Take your time."
"""A turn that holds this lasts until the test removes the file `thinking`."""
# It passes every audit, without which an agent takes no chat.
_VERDICT = json.dumps({"risk_level": 1, "reasoning": "A stand-in."})
# One answer that has the keys of the list, the details and the chat.
_ANSWER = {
    "models": [{"name": MODEL, "model": MODEL, "size": 1, "details": {}}],
    "capabilities": ["completion", "tools"],
    "model_info": {},
    "model": MODEL,
    "message": {"role": "assistant", "content": _VERDICT},
    "done": True,
    "done_reason": "stop",
}


def relay(listen_on, connect_to):
    """Each is a port of loopback or the path of a socket. Gives the server, which is running."""

    def address_of(place):
        is_port = isinstance(place, int)
        return (socket.AF_INET, ("127.0.0.1", place)) if is_port else (socket.AF_UNIX, str(place))

    class Pipe(socketserver.BaseRequestHandler):
        def handle(self):
            family, address = address_of(connect_to)
            with socket.socket(family) as inner, contextlib.suppress(OSError):
                inner.connect(address)
                other = {self.request: inner, inner: self.request}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    class Server(socketserver.ThreadingTCPServer):
        address_family, daemon_threads = address_of(listen_on)[0], True

    return serving(Server(address_of(listen_on)[1], Pipe))


def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    return server


def model_in(directory):
    class Model(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
            if asked.get("tools"):  # a turn, and no audit
                new = itertools.takewhile(lambda it: it["role"] == "user", asked["messages"][::-1])
                said = "\n".join(it["content"] for it in new)
                with (directory / "turns").open("a") as turns:
                    turns.write(json.dumps(said) + "\n")
                while SLOW in said and (directory / "thinking").exists():
                    time.sleep(0.1)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(_ANSWER).encode() + b"\n")

        do_POST = do_GET

        def log_message(self, *_):
            pass

    return Model


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    serving(ThreadingHTTPServer(("127.0.0.1", _OLLAMA_PORT), model_in(directory)))
    relay(PROXY_PORT, directory / "github")
    relay(directory / "host", HOST_PORT)
    print("ready", flush=True)
    sys.stdin.read()
