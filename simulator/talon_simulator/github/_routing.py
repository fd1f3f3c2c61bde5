"""What every endpoint shares: its route, the permission it needs, and paging."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar
from urllib.parse import unquote, urlencode

from talon_simulator.errors import SimulatorError
from talon_simulator.github.http import API, Request, Response

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Response])


@dataclass(frozen=True)
class Route:
    method: str
    pattern: re.Pattern[str]
    permission: str
    handler: Callable[..., Response]


class Routes(list[Route]):
    """Endpoints below a repository. A handler takes the request, the repository and the groups."""

    def add(self, method: str, pattern: str, permission: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Route(method, re.compile(pattern), permission, handler))
            return handler

        return register


def added_route(method: str, path: str, answer: object, permission: str) -> Route:
    """Its pattern is of the whole path. Its handler takes the request and the match."""
    literals_and_names = re.split(r"\{([A-Za-z_]\w*)\}", path)
    names = literals_and_names[1::2]
    if not re.fullmatch(r"/[^?{}]*", "".join(literals_and_names)) or len({*names}) < len(names):
        example = "/repos/{owner}/{repo}/releases"
        raise SimulatorError(f"a route is a path without a query, as {example}, not {path!r}")
    pattern = "".join(
        f"(?P<{part}>[^/]+)" if number % 2 else re.escape(part)
        for number, part in enumerate(literals_and_names)
    )

    def respond(request: Request, matched: re.Match[str]) -> Response:
        parts = {name: unquote(value) for name, value in matched.groupdict().items()}
        given = answer(request, **parts) if callable(answer) else answer
        if isinstance(given, Response):  # a copy, since the quota's headers are added to it
            return replace(given, headers={**given.headers})
        return Response.of(given)

    return Route(method.upper(), re.compile(pattern), permission, respond)


def page_of(
    request: Request, rows: Sequence[T], repository_id: int | None = None
) -> tuple[Sequence[T], dict[str, str]]:
    """The rows that the request asks for, and the headers that lead to the others."""
    size = min(_positive(request.query.get("per_page"), 30), 100)
    page = _positive(request.query.get("page"), 1)
    last = max(1, -(-len(rows) // size))
    path = re.sub(r"^/repos/[^/]+/[^/]+", f"/repositories/{repository_id}", request.path)
    relations = {
        **({"prev": page - 1} if page > 1 else {}),
        **({"next": page + 1, "last": last} if page < last else {}),
        **({"first": 1} if page > 1 else {}),
    }
    link = ", ".join(
        f'<{API}{path}?{_query(request, number)}>; rel="{name}"'
        for name, number in relations.items()
    )
    return rows[(page - 1) * size : page * size], {"Link": link} if link else {}


def _query(request: Request, page: int) -> str:
    return urlencode(request.query | {"page": str(page)}, errors="replace")


def _positive(text: str | None, default: int) -> int:
    return int(text) if text and text.isdecimal() and int(text) > 0 else default
