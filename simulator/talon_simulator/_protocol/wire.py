"""Typed messages over a unix socket."""

import json
import pickle
import socket
import struct
from typing import Any, Generic, TypeVar

Sent = TypeVar("Sent")
Received = TypeVar("Received")
Fields = TypeVar("Fields")

_LENGTH = struct.Struct("!Q")


def as_json(value: Any) -> Any:
    """The value as it would be after a trip through JSON.

    All that a target or a test made goes through here before it enters a message: the other
    interpreter may not have its classes.
    """
    return json.loads(json.dumps(value, default=str))


def with_json_fields(message: Fields) -> Fields:
    """A copy of a dataclass, with `as_json` applied to each field."""
    return type(message)(**as_json(vars(message)))


class Wire(Generic[Sent, Received]):
    """Messages are pickled, so both ends see the same classes and mypy checks their use."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._buffer = bytearray()

    @classmethod
    def connect(cls, path: str) -> "Wire[Sent, Received]":
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(path)
        return cls(connection)

    def send(self, message: Sent) -> None:
        content = pickle.dumps(message, protocol=5)
        self.socket.sendall(_LENGTH.pack(len(content)) + content)

    def receive(self) -> Received:
        """Wait for the next message. Raises `EOFError` once the other end is gone."""
        while not self._has_message():
            self._read(0)
        return self._take_message()

    def receive_if_ready(self) -> Received | None:
        """`receive`, or None if no message is whole yet."""
        try:
            while not self._has_message():
                self._read(socket.MSG_DONTWAIT)
        except BlockingIOError:
            return None
        return self._take_message()

    def _read(self, flags: int) -> None:
        try:
            chunk = self.socket.recv(1 << 16, flags)
        except ConnectionResetError:
            raise EOFError from None
        if not chunk:
            raise EOFError
        self._buffer += chunk

    def _has_message(self) -> bool:
        return len(self._buffer) >= _LENGTH.size and len(self._buffer) >= self._end_of_message()

    def _end_of_message(self) -> int:
        return _LENGTH.size + int(_LENGTH.unpack_from(self._buffer)[0])

    def _take_message(self) -> Received:
        end = self._end_of_message()
        message: Received = pickle.loads(self._buffer[_LENGTH.size : end])
        del self._buffer[:end]
        return message
