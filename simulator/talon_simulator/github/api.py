"""GitHub's front door: faults, tokens, quotas, redirects and caching, before any endpoint."""

import contextlib
import hashlib
import re
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import unquote

from talon_simulator._own_errors import owns_its_errors
from talon_simulator.clock import HOUR, Clock
from talon_simulator.errors import NotApplicable, TargetFault
from talon_simulator.events import CiChanged, EgressRefused, FaultFired, HostBroke, Requested
from talon_simulator.github import _bodies, _checks, _issues
from talon_simulator.github._ci_state import ci_state
from talon_simulator.github._routing import Route, added_route, page_of
from talon_simulator.github.http import API, API_HOST, Refused, Request, Response
from talon_simulator.github.model import ACTIONS_APP, Repository, Token
from talon_simulator.trace import Trace

__all__ = ["Fault", "GitHub"]

_REPOSITORY_PATH = re.compile(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(.*)")
_API_VERSIONS = ("2022-11-28", "2026-03-10")
_LONGEST_URL = 4096
_NEVER_PUBLIC = ("administration", "issues:write")


@dataclass
class Fault:
    """A failure that `GitHub.fail` has armed."""

    pattern: re.Pattern[str]
    """Which requests meet it."""
    response: Response | None
    """What they get. None drops the connection."""
    remaining: float
    """How many more requests will meet it."""
    optional: bool = False
    """Whether the case passes even if no request meets it."""
    fired: int = 0
    """How many requests have met it."""

    @property
    def name(self) -> str:
        """The `fault` of its `FaultFired` events."""
        answer = self.response.status if self.response else "reset"
        return f"GitHub {answer} on {self.pattern.pattern}"

    def clear(self) -> None:
        """Let GitHub answer as usual again."""
        self.remaining = 0


@owns_its_errors
class GitHub:
    """GitHub's API: `world.github`. Tests change its repositories, and the target reads them."""

    def __init__(self, clock: Clock, trace: Trace, seed: int) -> None:
        # Assembled, so that no secret scanner takes this file for a leak.
        self.token: str = "ghp_" + "Simu1ated" * 4
        """The `GITHUB_TOKEN` that hosts start with."""
        self.tokens: dict[str, Token] = {self.token: Token()}
        """Every token that GitHub accepts, with what it may do."""
        self.faults: list[Fault] = []
        """Everything that `fail` has armed."""
        self.after_rename: list[Callable[[Repository], None]] = []
        """Internal: what must follow a repository to its new name."""
        self.not_modelled: list[str] = []
        """Each `METHOD /path` that got 404 because the model has no such endpoint."""
        self._added: list[Route] = []
        self._anonymous = Token(frozenset(), sees_private=False, hourly_limit=60)
        self._repositories: dict[str, Repository] = {}
        self._interjections: list[tuple[re.Pattern[str], Callable[[], object]]] = []
        self._ci_states: dict[tuple[str, int], str] = {}
        self._clock = clock
        self._trace = trace
        self._seed = seed
        self._lock = threading.Lock()  # the proxy serves from threads

    def add_repository(self, name: str) -> Repository:
        """Create `owner/name`, unless it exists. `Git.publish` gives it a git remote too."""
        if name.lower() not in self._repositories:
            identifier = 1000 + len(self._repositories)
            self._repositories[name.lower()] = Repository(name, identifier, self._clock, self._seed)
        return self.repository(name)

    def repository(self, name: str) -> Repository:
        """The repository `owner/name`, which must exist."""
        return self._repositories[name.lower()]

    def find(self, name: str) -> Repository | None:
        """The repository `owner/name`, or None."""
        return self._repositories.get(name.lower())

    def rename(self, repository: Repository, name: str) -> None:
        """Rename or transfer a repository. The API and git still serve its old name."""
        repository.name = name
        self._repositories[name.lower()] = repository
        for follow in self.after_rename:
            follow(repository)

    def follow_pushes(self) -> None:
        """Internal: bring each pull request's head up to its branch."""
        for repository in self._repositories.values():
            for pull in repository.pulls.values():
                pull.follow_branch()

    def survey(self) -> None:
        """Internal: record each pull request whose CI is in another state than when last seen."""
        for repository in self._repositories.values():
            for number, pull in repository.pulls.items():
                repo, state = repository.original_name, ci_state(pull)
                if self._ci_states.get((repo, number)) != state:
                    self._ci_states[repo, number] = state
                    self._trace.record(CiChanged(repo=repo, pull=number, state=state))

    def issue_token(self, lifetime_s: float = HOUR) -> str:
        """A new token of an App's installation, which expires."""
        token = "ghs_" + hashlib.sha1(f"{self._seed}/{len(self.tokens)}".encode()).hexdigest()[:36]
        self.tokens[token] = Token(expires_at=self._clock.now + timedelta(seconds=lifetime_s))
        return token

    def accepts(self, token: str) -> bool:
        """Whether it is in `tokens`, and has not expired."""
        if token not in self.tokens:
            return False
        expires_at = self.tokens[token].expires_at
        return expires_at is None or self._clock.now < expires_at

    def fail(
        self,
        pattern: str,
        status: int | None,
        *,
        body: bytes | None = None,
        message: str = "Simulated failure",
        headers: dict[str, str] | None = None,
        times: float = float("inf"),
        optional: bool = False,
    ) -> Fault:
        """Answer requests whose `METHOD /path?query` matches; None drops the connection.

        Unless it is `optional`, a fault that no request meets fails the case.
        """
        response = Refused(status, message, headers).response if status else None
        if response and body is not None:
            response.body = body
        self.faults.append(Fault(re.compile(pattern), response, times, optional))
        return self.faults[-1]

    def add_route(
        self, method: str, path: str, answer: object, *, permission: str = "metadata"
    ) -> None:
        """Model an endpoint, as `/repos/{owner}/{repo}/releases`, or replace one.

        `answer` is a JSON document, a `Response`, or a function that returns either. That gets the
        `Request`, and each `{part}` of the path by name. Faults, tokens and quotas apply as usual.
        Below a repository, that must exist, and the token needs `permission` if it is private.
        """
        self._added.insert(0, added_route(method, path, answer, permission))

    def before(self, pattern: str, action: Callable[[], object]) -> None:
        """Change the model once, just before the next matching request is answered."""
        self._interjections.append((re.compile(pattern), action))

    def handle(self, request: Request) -> Response | None:
        """The response, or None for a dropped connection."""
        with self._lock:
            if request.host != API_HOST:
                self._trace.record(EgressRefused(destination=request.host or "a malformed URL"))
                return None
            try:
                response = self._respond(request)
            except (TargetFault, NotApplicable):
                raise
            except Exception:
                # On a thread of the proxy this would only look like a dropped connection.
                self._trace.record(HostBroke(agent="GitHub", traceback=traceback.format_exc()))
                raise
            sent = None
            with contextlib.suppress(Refused):
                sent = request.json() if request.body else None
            status = response.status if response else None
            self._trace.record(
                Requested(method=request.method, path=request.target, status=status, body=sent)
            )
            return response

    def _respond(self, request: Request) -> Response | None:
        for interjection in list(self._interjections):
            if interjection[0].search(f"{request.method} {request.target}"):
                self._interjections.remove(interjection)
                interjection[1]()
        for fault in self.faults:
            if fault.remaining and fault.pattern.search(f"{request.method} {request.target}"):
                fault.remaining -= 1
                fault.fired += 1
                self._trace.record(FaultFired(fault=fault.name, detail=_said_by(fault.response)))
                return fault.response
        try:
            token = self._authenticate(request)
        except Refused as refusal:
            return refusal.response
        now = int(self._clock.now.timestamp())
        if now >= token.resets_at:
            token.used, token.resets_at = 0, now + HOUR
        is_free = request.path == "/rate_limit"
        if token.used >= token.hourly_limit and not is_free:
            response = Refused(403, "API rate limit exceeded").response
        else:
            try:
                response = _conditional(request, self._route(request, token))
            except Refused as refusal:
                response = refusal.response
            token.used += response.status != 304 and not is_free
        quota = {**_quota(token), "resource": "core"}
        response.headers |= {f"x-ratelimit-{name}": str(value) for name, value in quota.items()}
        if token.expires_at:
            expiry = token.expires_at.strftime("%Y-%m-%d %H:%M:%S UTC")
            response.headers["github-authentication-token-expiration"] = expiry
        return response

    def _authenticate(self, request: Request) -> Token:
        if not request.headers.get("user-agent"):
            raise Refused(403, "Request forbidden: please send a User-Agent header")
        if request.headers.get("x-github-api-version", _API_VERSIONS[0]) not in _API_VERSIONS:
            raise Refused(400, "The version in X-GitHub-Api-Version is not supported")
        if "authorization" not in request.headers:
            return self._anonymous
        if self.accepts(token := request.headers["authorization"].rpartition(" ")[2]):
            return self.tokens[token]
        raise Refused(401, "Bad credentials")

    def _route(self, request: Request, token: Token) -> Response:
        if len(request.target) > _LONGEST_URL:
            raise Refused(414, "URI Too Long")
        found = _REPOSITORY_PATH.fullmatch(request.path)
        if not found and (added := self._added_for(request, request.path)):
            return added[0].handler(request, added[1])
        if request.path == "/rate_limit":
            return Response.of({"resources": {"core": _quota(token)}, "rate": _quota(token)})
        if request.path == "/graphql":
            return Response.of(_NO_LINKED_PULLS)
        if owner := re.fullmatch(r"/(?:orgs|users)/([^/]+)/repos", request.path):
            return self._list_repositories(request, owner[1], token)
        if app := re.fullmatch(r"/apps/(?:github-actions|app-(\d{1,9}))", request.path):
            return Response.of(_bodies.app(int(app[1] or ACTIONS_APP)))
        if not found:
            raise self._no_endpoint(request)
        name, identifier, rest = found.groups()
        by_id = {str(each.id): each for each in self._repositories.values()}
        repository = self.find(name) if name else by_id.get(identifier)
        if repository is None or (repository.private and not token.sees_private):
            raise Refused(404, "Not Found")
        if name and name.lower() != repository.name.lower():
            url = f"{API}/repositories/{repository.id}{request.target.split(name, 1)[1]}"
            status = 301 if request.method == "GET" else 307
            raise Refused(status, "Moved Permanently", {"Location": url}, url=url)
        if added := self._added_for(request, f"/repos/{repository.name}{rest}"):
            _authorise(token, repository, added[0].permission)
            return added[0].handler(request, added[1])
        for route in _checks.routes + _issues.routes:
            if route.method == request.method and (matched := route.pattern.fullmatch(rest)):
                _authorise(token, repository, route.permission)
                return route.handler(request, repository, *map(unquote, matched.groups()))
        raise self._no_endpoint(request)

    def _added_for(self, request: Request, path: str) -> tuple[Route, re.Match[str]] | None:
        for route in self._added:
            if route.method == request.method and (matched := route.pattern.fullmatch(path)):
                return route, matched
        return None

    def _no_endpoint(self, request: Request) -> Refused:
        self.not_modelled.append(f"{request.method} {request.path}")
        return Refused(404, "Not Found")

    def _list_repositories(self, request: Request, owner: str, token: Token) -> Response:
        owned = [
            repository
            for key, repository in self._repositories.items()
            if key == repository.name.lower() and key.split("/")[0] == owner.lower()
        ]
        if not owned:
            raise Refused(404, "Not Found")
        rows, link = page_of(request, [r for r in owned if token.sees_private or not r.private])
        return Response.of([_bodies.repository(repository) for repository in rows], headers=link)


def _quota(token: Token) -> dict[str, int]:
    return {
        "limit": token.hourly_limit,
        "remaining": token.hourly_limit - token.used,
        "used": token.used,
        "reset": token.resets_at,
    }


def _authorise(token: Token, repository: Repository, permission: str) -> None:
    if (repository.private or permission in _NEVER_PUBLIC) and permission not in token.permissions:
        name, _, access = permission.partition(":")
        needed = {"X-Accepted-GitHub-Permissions": f"{name}={access or 'read'}"}
        raise Refused(403, "Resource not accessible by personal access token", needed)


def _conditional(request: Request, response: Response) -> Response:
    if request.method != "GET":
        return response
    # A tag holds for one token only, so a renewed token pays for each answer once more.
    token = request.headers.get("authorization", "").encode(errors="replace")
    tag = f'"{hashlib.sha256(token + response.body).hexdigest()}"'
    response.headers |= {"ETag": f"W/{tag}", "Cache-Control": "private, max-age=60, s-maxage=60"}
    known = request.headers.get("if-none-match", "").split(",")
    if tag in (each.strip().removeprefix("W/") for each in known):
        return Response(304, headers=response.headers)
    return response


# The one GraphQL question that Sovereign's selector asks: does a pull request close this issue?
_EMPTY = {"nodes": [], "totalCount": 0, "pageInfo": {"hasNextPage": False}}
_ISSUE = {"closedByPullRequestsReferences": _EMPTY, "timelineItems": _EMPTY}
_NO_LINKED_PULLS = {"data": {"repository": {"issue": _ISSUE}}}


def _said_by(response: Response | None) -> str:
    if response is None:
        return ""
    headers = [f"{k}: {v}" for k, v in response.headers.items() if k.lower() != "content-type"]
    body = response.body[:200].decode(errors="replace").partition(', "documentation_url"')[0]
    return f"{', '.join(headers) or 'no special header'}, and the body {body}"
