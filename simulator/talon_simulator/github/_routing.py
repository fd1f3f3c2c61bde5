"""What every endpoint shares: its route, the permission it needs, and paging."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlencode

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
