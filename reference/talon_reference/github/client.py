"""GitHub's REST API: typed answers, whole lists, and errors that say whether to try again."""

import functools
import ssl
import time
from typing import Any, Self, TypeVar

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError, create_model

from talon_reference import __version__, credentials
from talon_reference.errors import first_problem
from talon_reference.text import one_line, redact

Model = TypeVar("Model", bound=BaseModel)
_PAGE_SIZE, _MAX_PAGES = 100, 50
_DEFAULT_RATE_LIMIT_WAIT_S = 60


@functools.cache
def _tls() -> ssl.SSLContext:
    """Each client would otherwise read the whole list of authorities, and hold up the loop."""
    return httpx.create_ssl_context()


class Named(BaseModel):
    full_name: str


class GitHubError(Exception):
    def __init__(
        self, message: str, status: int | None = None, wait_s: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.wait_s = wait_s
        """How long to wait before another try. None if trying again cannot help."""

    @property
    def is_refusal(self) -> bool:
        """The token lacks a permission. GitHub says that with a 404 too."""
        return self.status in (403, 404) and self.wait_s is None

    def says(self, words: str) -> bool:
        """Only GitHub's message tells apart the several causes of a 403 or a 404."""
        return self.is_refusal and words in str(self).lower()


class GitHub:
    def __init__(self, token: str | None = None) -> None:
        """By default, it uses the feature's own token as that is at each request."""
        self._token = token

    async def __aenter__(self) -> Self:
        self._known: dict[str, tuple[str, Any]] = {}
        """For each path that was read, the tag of the answer and what it held."""
        headers = {
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "User-Agent": f"talon-reference/{__version__}",
        }
        # A renamed repository redirects. httpx keeps the token within the origin.
        self._client = httpx.AsyncClient(
            base_url="https://api.github.com",
            headers=headers,
            timeout=30,
            follow_redirects=True,
            verify=_tls(),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def request(
        self, method: str, path: str, body: Any = None, *, unless_tag: str | None = None
    ) -> httpx.Response:
        """With `unless_tag`, an answer that still has that tag is a 304, which costs no quota."""
        headers = {"Authorization": f"Bearer {_usable(self._token or credentials.github_token())}"}
        if unless_tag:
            headers["If-None-Match"] = unless_tag
        try:
            response = await self._client.request(method, path, json=redact(body), headers=headers)
        except httpx.HTTPError as error:
            raise GitHubError(f"{method} {path} failed: {error!r}", wait_s=0) from None
        if unless_tag and response.status_code == 304:
            return response
        if not response.is_success or response.request.method != method:
            said = f"{method} {path} answered HTTP {response.status_code}: {_message(response)}"
            if (
                response.status_code == 401
                and not self._token
                and credentials.token_may_be_renewed()
            ):
                raise GitHubError(f"{said}. Renew the token in {credentials.TOKEN_FILE}", 401, 0)
            raise GitHubError(said, response.status_code, _wait_asked_by(response))
        return response

    async def get(self, path: str, shape: type[Model]) -> Model:
        found: Model = await self._read(path, shape)
        return found

    async def is_same_repository(self, one: str, other: str) -> bool:
        """GitHub answers for a former name with the present one."""
        present = (await self.get(f"/repos/{one}", Named)).full_name
        try:
            return present == (await self.get(f"/repos/{other}", Named)).full_name
        except GitHubError as error:
            if error.is_refusal:
                return False
            raise

    async def get_all(self, path: str, shape: type[Model], key: str | None = None) -> list[Model]:
        """Every page of a list; of the list under `key`, if the body is an object."""
        rows: list[Model] = []
        for page in range(1, _MAX_PAGES + 1):
            target = f"{path}{'&' if '?' in path else '?'}per_page={_PAGE_SIZE}&page={page}"
            found, total = await self._read(target, _page_shape(shape, key)), None
            if key:
                found, total = getattr(found, key), found.total_count
            rows += found
            if len(found) < _PAGE_SIZE or len(rows) == total:
                if total not in (None, len(rows)):
                    raise GitHubError(f"GET {path} changed while it was being read", wait_s=0)
                return rows
        raise GitHubError(f"GET {path} has over the limit of {_PAGE_SIZE * _MAX_PAGES} entries")

    async def _read(self, path: str, shape: Any) -> Any:
        tag, known = self._known.get(path, (None, None))
        response = await self.request("GET", path, unless_tag=tag)
        if response.status_code == 304:
            return known
        try:
            found = _adapter(shape).validate_json(response.content)
        except ValidationError as invalid:
            said = f"GET {path} answered HTTP {response.status_code}, but {first_problem(invalid)}"
            raise GitHubError(said) from None
        if tag := response.headers.get("etag"):
            self._known[path] = tag, found
        return found


def _usable(token: str | None) -> str:
    if not token:
        # Whatever renews the file may have it half written.
        wait_s = 0 if credentials.token_may_be_renewed() else None
        raise GitHubError(credentials.NO_TOKEN, wait_s=wait_s)
    if not (token.isascii() and token.isprintable()):
        raise GitHubError(f"{credentials.token_source()} holds characters that no token has")
    return token


@functools.cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


@functools.cache
def _page_shape(shape: Any, key: str | None) -> Any:
    fields: Any = {key: (list[shape], ...), "total_count": (int, ...)}
    return create_model("Page", **fields) if key else list[shape]


def _message(response: httpx.Response) -> str:
    try:
        return one_line(str(response.json()["message"]), 300)
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase


def _wait_asked_by(response: httpx.Response) -> float | None:
    status, headers = response.status_code, response.headers
    if status not in (403, 408, 429) and not response.is_server_error:
        return None
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return float(seconds)
    if (
        headers.get("x-ratelimit-remaining") == "0"
        and (reset := headers.get("x-ratelimit-reset", "")).isdecimal()
    ):
        return max(float(reset) - time.time(), 0) + 1
    if status == 429 or "rate limit" in _message(response).lower():
        return _DEFAULT_RATE_LIMIT_WAIT_S
    return None if status == 403 else 0
