"""A host process's line to the world."""

import os
import threading

from talon_simulator._protocol import messages
from talon_simulator._protocol.wire import Wire, with_json_fields
from talon_simulator.events import Event

WORLD_IS_GONE = 70

WorldWire = Wire[messages.FromHost, messages.ToHost]


class Channel:
    def __init__(self, address: str, agent: str) -> None:
        self.agent = agent
        self._answers = self._open(address, messages.Hello(os.getpid(), "answers"))
        self._main = self._open(address, messages.Hello(os.getpid(), "main"))
        # Any thread may send or ask. Both locks are re-entrant because a signal handler, or an
        # audit hook that reports a fault, can run while its own thread holds them.
        self._sending = threading.RLock()
        self._asking = threading.RLock()

    def send(self, message: messages.FromHost) -> None:
        with self._sending:
            try:
                self._main.send(message)
            except OSError:
                os._exit(WORLD_IS_GONE)

    def emit(self, event: Event) -> None:
        self.send(messages.Happened(with_json_fields(event)))

    def ask(self, question: messages.Question) -> messages.Answer:
        """The world answers without letting time pass."""
        with self._asking:
            self.send(question)
            answer = self._receive(self._answers)
        assert not isinstance(answer, messages.Go)
        return answer

    def rest(self, idle: messages.Idle) -> messages.Go:
        """Report that nothing can run, and block until the world lets this host go on."""
        self.send(idle)
        order = self._receive(self._main)
        assert isinstance(order, messages.Go)
        return order

    @staticmethod
    def _open(address: str, hello: messages.Hello) -> WorldWire:
        wire = WorldWire.connect(address)
        wire.send(hello)
        return wire

    @staticmethod
    def _receive(wire: WorldWire) -> messages.ToHost:
        try:
            return wire.receive()
        except EOFError:
            os._exit(WORLD_IS_GONE)
