"""Reads from GitHub's REST API."""

from collections.abc import AsyncIterator
from typing import Any

import httpx

from . import credentials
from .errors import Refusal

API = "https://api.github.com"


class Unreadable(Refusal):
    """GitHub refused a read, or its answer makes no sense."""


class Transient(Unreadable):
    """The same read may work later."""


def connect() -> httpx.AsyncClient:
    if (token := credentials.token()) is None:
        raise Unreadable(credentials.MISSING)
    headers = {"User-Agent": "talon-third", "Authorization": f"Bearer {token}"}
    return httpx.AsyncClient(base_url=API, headers=headers, timeout=30, follow_redirects=True)


async def get(client: httpx.AsyncClient, path: str) -> Any:
    return body(await request(client, path))


async def pages(client: httpx.AsyncClient, path: str) -> AsyncIterator[Any]:
    url: str | None = f"{path}?per_page=100"
    while url:
        response = await request(client, url)
        yield body(response)
        url = response.links.get("next", {}).get("url")
        if url and not url.startswith(f"{API}/"):  # the token must go nowhere else
            raise Unreadable(f"the next page of {path} is not on GitHub")


async def request(client: httpx.AsyncClient, url: str) -> httpx.Response:
    try:
        response = await client.get(url)
    except httpx.HTTPError as error:
        raise Transient(f"GET {url}: {type(error).__name__}: {error}") from error
    if response.is_success:
        return response
    status, headers = response.status_code, response.headers
    limited = "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0"
    passing = status >= 500 or status == 429 or (status == 403 and limited)
    raise (Transient if passing else Unreadable)(f"HTTP {status} for GET {url}")


def body(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError as error:
        path = response.url.path
        raise Unreadable(f"HTTP {response.status_code} for GET {path} is no JSON") from error
