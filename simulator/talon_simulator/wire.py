"""JSON lines over a unix socket: how the world talks to its zygotes and hosts."""

import json
import socket
from typing import Any

Message = dict[str, Any]


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._buffer = bytearray()

    @classmethod
    def connect(cls, path: str) -> "Wire":
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(path)
        return cls(connection)

    def send(self, message: Message) -> None:
        self.socket.sendall(json.dumps(message, default=str).encode() + b"\n")

    def receive(self, *, block: bool = True) -> Message | None:
        """The next message; None if `block` is off and none is whole yet. EOFError at the end."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            try:
                chunk = self.socket.recv(1 << 16, 0 if block else socket.MSG_DONTWAIT)
            except BlockingIOError:
                return None
            except ConnectionResetError:
                chunk = b""
            if not chunk:
                raise EOFError
            self._buffer += chunk
        message: Message = json.loads(self._buffer[:end])
        del self._buffer[: end + 1]
        return message
