"""Requests and responses, whichever transport carried them."""

import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

API_HOST = "api.github.com"
API = f"https://{API_HOST}"


class Request:
    def __init__(self, method: str, url: str, headers: dict[str, str], body: bytes = b"") -> None:
        parts = urlsplit(url)
        self.method = method
        self.host = parts.hostname or ""
        self.path = parts.path
        self.target = f"{parts.path}?{parts.query}" if parts.query else parts.path
        self.query = dict(parse_qsl(parts.query))
        self.headers = {name.lower(): value for name, value in headers.items()}
        self.body = body

    def json(self) -> Any:
        try:
            return json.loads(self.body or b"{}")
        except ValueError:
            raise Refused(400, "Problems parsing JSON") from None


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, document: Any, status: int = 200, headers: dict[str, str] | None = None
    ) -> "Response":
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
