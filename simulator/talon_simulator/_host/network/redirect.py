"""Leads any client in this process to the world's GitHub, whether or not it honours a proxy."""

import _socket
import socket
import ssl
import weakref
from collections.abc import Callable
from typing import Any

from talon_simulator._host.patching import replace_functions
from talon_simulator._protocol.addresses import shortened

API_HOST = "api.github.com"
# What the name resolves to. It is on the loopback, so nothing that uses it can leave the machine.
_API_ADDRESS, _API_PORT = "127.0.0.2", 443

Function = Callable[..., Any]


def _is_the_api(host: object) -> bool:
    name = host.decode(errors="replace") if isinstance(host, bytes) else str(host)
    return name.lower().removesuffix(".") in (API_HOST, _API_ADDRESS)


def _allow_long_paths() -> None:
    """For unix sockets. The length of a world's paths is the machine's doing, not the target's."""
    long_names = weakref.WeakKeyDictionary[socket.socket, Any]()

    def bind(listener: socket.socket, address: Any, /) -> None:
        with shortened(address) as short:
            _socket.socket.bind(listener, short)
        if short is not address:
            long_names[listener] = address

    def getsockname(listener: socket.socket) -> Any:
        return long_names.get(listener) or _socket.socket.getsockname(listener)

    for method in (bind, getsockname):
        setattr(socket.socket, method.__name__, method)


class Network:
    def __init__(self, certificate: str, on_connect: Callable[[], None]) -> None:
        self.proxy_port: int | None = None
        """None until there is a world. The guard then refuses every connection."""
        self._certificate = certificate
        self._on_connect = on_connect

    def install(self) -> None:
        getaddrinfo, gethostbyname = _socket.getaddrinfo, _socket.gethostbyname

        def resolve(host: Any, port: Any, *hints: Any, **named: Any) -> Any:
            if not _is_the_api(host):
                return getaddrinfo(host, port, *hints, **named)
            found = getaddrinfo("127.0.0.1", port, *hints, **named)
            return [(*row[:4], (_API_ADDRESS, row[4][1])) for row in found]

        def resolve_name(host: str) -> str:
            return _API_ADDRESS if _is_the_api(host) else gethostbyname(host)

        replace_functions({getaddrinfo: resolve, gethostbyname: resolve_name})
        for name in ("connect", "connect_ex"):
            setattr(socket.socket, name, self._redirected(getattr(socket.socket, name)))
        _allow_long_paths()
        for name in ("wrap_socket", "wrap_bio"):
            setattr(ssl.SSLContext, name, self._trusting(getattr(ssl.SSLContext, name)))

    def _redirected(self, connect: Function) -> Function:
        def redirected(connection: socket.socket, address: Any, /) -> Any:
            if not isinstance(address, tuple):  # a unix socket
                with shortened(address) as short:
                    return connect(connection, short)
            if self.proxy_port and _is_the_api(address[0]) and address[1] == _API_PORT:
                address = ("127.0.0.1", self.proxy_port)
            try:
                return connect(connection, address)
            finally:
                self._on_connect()

        return redirected

    def _trusting(self, wrap: Function) -> Function:
        """A context may have been built on import, or from certifi's list, and so lack our CA."""

        def trusting(context: ssl.SSLContext, *arguments: Any, **options: Any) -> Any:
            context.load_verify_locations(self._certificate)
            return wrap(context, *arguments, **options)

        return trusting
