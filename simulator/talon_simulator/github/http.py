"""Requests and responses, whichever transport carried them."""

import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from talon_simulator._shapes import check_size

__all__ = ["Request", "Response"]

API_HOST = "api.github.com"
API = f"https://{API_HOST}"


class Request:
    """A request for `GitHub.handle`."""

    def __init__(self, method: str, url: str, headers: dict[str, str], body: bytes = b"") -> None:
        """GitHub refuses one that has no `User-Agent` among its headers."""
        try:
            parts = urlsplit(url)
        except ValueError:  # no host can be read from it, so it leads nowhere
            parts = urlsplit("")
        self.method = method
        """As `GET`."""
        self.host: str = parts.hostname or ""
        """The host name in the URL."""
        self.path: str = parts.path
        """The URL's path."""
        self.target: str = f"{parts.path}?{parts.query}" if parts.query else parts.path
        """The path with its query."""
        self.query: dict[str, str] = dict(parse_qsl(parts.query))
        """The parsed query."""
        self.headers: dict[str, str] = {name.lower(): value for name, value in headers.items()}
        """By their names in lower case."""
        self.body = body
        """As it was sent."""

    def json(self) -> Any:
        """The parsed body."""
        try:
            document = json.loads(self.body or b"{}")
            check_size(document, "the body")
        except (ValueError, RecursionError):
            raise Refused(400, "Problems parsing JSON") from None
        return document


@dataclass
class Response:
    """What GitHub answers."""

    status: int
    """The HTTP status."""
    body: bytes = b""
    """As it is sent."""
    headers: dict[str, str] = field(default_factory=dict)
    """As they are sent."""

    @classmethod
    def of(
        cls, document: Any, status: int = 200, headers: dict[str, str] | None = None
    ) -> "Response":
        """A response whose body is `document` as JSON."""
        content_type = {"Content-Type": "application/json; charset=utf-8"}
        return cls(status, json.dumps(document).encode(), content_type | (headers or {}))


class Refused(Exception):
    """Ends a request with one of GitHub's error bodies."""

    def __init__(
        self, status: int, message: str, headers: dict[str, str] | None = None, **extra: Any
    ) -> None:
        documentation = "https://docs.github.com/rest"
        body = {"message": message, "documentation_url": documentation, "status": str(status)}
        self.response = Response.of(body | extra, status, headers)
