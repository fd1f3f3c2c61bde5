"""Everything that the world listens to, served from its one thread."""

import selectors
import socket
from collections.abc import Callable
from io import FileIO


class Sockets:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()

    def watch(self, connection: socket.socket | FileIO, on_readable: Callable[[], None]) -> None:
        self._selector.register(connection, selectors.EVENT_READ, (connection, on_readable))

    def forget(self, connection: socket.socket | FileIO) -> None:
        """Stop watching it, and close it."""
        if connection.fileno() >= 0:
            self._selector.unregister(connection)
            connection.close()

    def pump(self, timeout_s: float) -> bool:
        """Serve whatever becomes readable within that real time. Says whether anything did."""
        ready = self._selector.select(timeout_s)
        for key, _ in ready:
            connection, on_readable = key.data
            if connection.fileno() >= 0:  # an earlier handler may have closed it
                on_readable()
        return bool(ready)

    def close(self) -> None:
        for key in list(self._selector.get_map().values()):
            self.forget(key.data[0])
        self._selector.close()
