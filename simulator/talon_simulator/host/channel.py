"""A host process's line to the world."""

import os
import threading
from typing import Any

from talon_simulator.events import Event
from talon_simulator.wire import Message, Wire

WORLD_IS_GONE = 70


class Channel:
    def __init__(self, address: str) -> None:
        self._answers = self._open(address, "answers")
        self._main = self._open(address, "main")
        self._sending = threading.RLock()
        self._asking = threading.RLock()

    def send(self, op: str, **fields: Any) -> None:
        with self._sending:
            try:
                self._main.send({"op": op, **fields})
            except OSError:
                os._exit(WORLD_IS_GONE)

    def emit(self, kind: type[Event], **fields: Any) -> None:
        self.send("event", kind=kind.__name__, fields=fields)

    def ask(self, op: str, **fields: Any) -> Message:
        """A question that any thread may put, and that the world answers at once."""
        with self._asking:
            self.send(op, **fields)
            return self._receive(self._answers)

    def rest(self, timer: int | None, stirred: bool) -> Message:
        """Report that nothing can run, and block until the world lets this host go on."""
        self.send("idle", timer=timer, stirred=stirred)
        return self._receive(self._main)

    @staticmethod
    def _open(address: str, role: str) -> Wire:
        wire = Wire.connect(address)
        wire.send({"pid": os.getpid(), "wire": role})
        return wire

    @staticmethod
    def _receive(wire: Wire) -> Message:
        try:
            message = wire.receive()
        except EOFError:
            os._exit(WORLD_IS_GONE)
        assert message is not None
        return message
