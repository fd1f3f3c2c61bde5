"""The egress guard: this process may reach the world's proxy and unix sockets, nothing else."""

import sys
from collections.abc import Callable
from typing import Any

_LOOPBACK = ("127.0.0.1", b"127.0.0.1")
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_WATCHED = frozenset(_LOOKUPS + _SENDS)


class EgressGuard:
    def __init__(self) -> None:
        self.proxy_port: int | None = None
        self.refused: list[str] = []
        """Attempts made while there was no world to tell: during the target's import."""
        self.report: Callable[[str], None] = self.refused.append

    def install(self) -> None:
        # It runs for every `id` and `open`, and Python calls a function quicker than a method.
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _WATCHED:
                self._audit(event, arguments)

        sys.addaudithook(hook)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _LOOKUPS:
            if arguments[0] not in (*_LOOPBACK, "localhost", None):
                self._refuse(str(arguments[0]))
        elif isinstance(address := arguments[1], tuple):
            host, port = address[:2]
            if host not in _LOOPBACK or port != self.proxy_port:
                self._refuse(f"{host}:{port}")

    def _refuse(self, destination: str) -> None:
        self.report(destination)
        raise PermissionError(f"the simulation is sealed; {destination} is outside it")
