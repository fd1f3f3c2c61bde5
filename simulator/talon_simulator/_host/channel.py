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
        self.leases_held = 0
        """For how many stages the host must renew a lease just now."""
        self._address = address
        self._host_pid = os.getpid()
        self._answers = self._open("answers")
        self._main = self._open("main")
        # Any thread may send or ask. Both locks are re-entrant because a signal handler, or an
        # audit hook that reports a fault, can run while its own thread holds them.
        self._sending = threading.RLock()
        self._asking = threading.RLock()
        self._open_questions = 0
        self._is_in_a_fork = False

    @property
    def is_asking(self) -> bool:
        return self._open_questions > 0

    def enter_fork(self) -> None:
        """In a process that the target forked: connect anew for each message from now on.

        It must not keep the host's connections open, or the world would miss the host's death.
        Nor can it keep one of its own, as a daemon closes every descriptor.
        """
        self._is_in_a_fork = True
        self._main.socket.close()
        self._answers.socket.close()

    def send(self, message: messages.FromHost) -> None:
        if self._is_in_a_fork:
            wire = self._open("fork")
            with wire.socket:
                self._send(wire, message)
            return
        with self._sending:
            self._send(self._main, message)

    def emit(self, event: Event) -> None:
        self.send(messages.Happened(with_json_fields(event)))

    def ask(self, question: messages.Question) -> messages.Answer:
        answer = self._ask_from_a_fork(question) if self._is_in_a_fork else self._ask(question)
        assert not isinstance(answer, messages.Go)
        return answer

    def rest(self, idle: messages.Idle) -> messages.Go:
        """Report that nothing can run, and block until the world lets this host go on."""
        self.send(idle)
        order = self._receive(self._main)
        assert isinstance(order, messages.Go)
        return order

    def _ask(self, question: messages.Question) -> messages.ToHost:
        with self._asking:
            self._open_questions += 1
            try:
                self.send(question)
                return self._receive(self._answers)
            finally:
                self._open_questions -= 1

    def _ask_from_a_fork(self, question: messages.Question) -> messages.ToHost:
        wire = self._open("fork")
        with wire.socket:
            self._send(wire, question)
            return self._receive(wire)

    def _open(self, purpose: messages.Purpose) -> WorldWire:
        try:
            wire = WorldWire.connect(self._address)
        except OSError:
            os._exit(WORLD_IS_GONE)
        self._send(wire, messages.Hello(self._host_pid, purpose))
        return wire

    @staticmethod
    def _send(wire: WorldWire, message: messages.FromHost) -> None:
        try:
            wire.send(message)
        except (BrokenPipeError, ConnectionError):
            os._exit(WORLD_IS_GONE)

    @staticmethod
    def _receive(wire: WorldWire) -> messages.ToHost:
        try:
            return wire.receive()
        except EOFError:
            os._exit(WORLD_IS_GONE)
