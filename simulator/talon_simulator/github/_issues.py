"""The issue and label endpoints."""

import re
from typing import Any

from talon_simulator.github import _bodies
from talon_simulator.github._routing import Routes, page_of
from talon_simulator.github.http import Refused, Request, Response
from talon_simulator.github.model import Issue, Repository

routes = Routes()
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_STATE_REASONS = (None, "completed", "not_planned", "duplicate", "reopened")


def _issue(repo: Repository, number: str) -> Issue:
    if int(number) not in repo.issues:
        raise Refused(404, "Not Found")
    return repo.issues[int(number)]


def _require(valid: object, field: str) -> None:
    if not valid:
        error = {"resource": "Issue", "field": field, "code": "invalid"}
        raise Refused(422, "Validation Failed", errors=[error])


def _fields(request: Request) -> dict[str, Any]:
    fields = request.json()
    _require(isinstance(fields, dict), "body")
    for name in ("title", "body"):
        _require(isinstance(fields.get(name), str | None), name)
    return dict(fields)


def _label_names(given: Any) -> list[str]:
    """GitHub takes each label as its name, or as an object that has one."""
    _require(isinstance(given, list), "labels")
    names: list[Any] = [it.get("name") if isinstance(it, dict) else it for it in given]
    _require(all(isinstance(name, str) and not _SURROGATE.search(name) for name in names), "labels")
    return names


def _labels(repo: Repository, issue: Issue) -> Response:
    return Response.of([_bodies.label(repo, name) for name in issue.labels])


@routes.add("GET", "/issues", "issues")
def list_issues(request: Request, repo: Repository) -> Response:
    state = request.query.get("state", "open")
    wanted = set(filter(None, request.query.get("labels", "").split(",")))
    issues = [
        issue
        for issue in reversed(repo.issues.values())
        if state in ("all", issue.state) and wanted <= set(issue.labels)
    ]
    rows, link = page_of(request, issues, repo.id)
    return Response.of([_bodies.issue(repo, issue) for issue in rows], headers=link)


@routes.add("GET", r"/issues/(\d+)", "issues")
def get_issue(request: Request, repo: Repository, number: str) -> Response:
    return Response.of(_bodies.issue(repo, _issue(repo, number)))


@routes.add("POST", "/issues", "issues:write")
def create_issue(request: Request, repo: Repository) -> Response:
    fields = _fields(request)
    _require(fields.get("title"), "title")
    labels = _label_names(fields.get("labels") or [])
    issue = repo.open_issue(fields["title"], fields.get("body") or "", labels=labels)
    return Response.of(_bodies.issue(repo, issue), 201)


@routes.add("PATCH", r"/issues/(\d+)", "issues:write")
def update_issue(request: Request, repo: Repository, number: str) -> Response:
    issue, fields = _issue(repo, number), _fields(request)
    state = fields.get("state", issue.state)
    _require(state in ("open", "closed"), "state")
    _require(fields.get("state_reason") in _STATE_REASONS, "state_reason")
    if state != issue.state:
        default = "completed" if state == "closed" else "reopened"
        issue.state, issue.state_reason = state, fields.get("state_reason") or default
    issue.title = fields.get("title") or issue.title
    issue.body = fields.get("body", issue.body) or ""
    return Response.of(_bodies.issue(repo, issue))


@routes.add("POST", r"/issues/(\d+)/comments", "issues:write")
def create_comment(request: Request, repo: Repository, number: str) -> Response:
    issue, text = _issue(repo, number), _fields(request).get("body", "")
    _require(text, "body")
    issue.comments.append(text)
    body = _bodies.comment(repo, issue, text)
    return Response.of(body, 201, {"Location": body["url"]})


@routes.add("GET", "/labels", "issues")
def list_labels(request: Request, repo: Repository) -> Response:
    rows, link = page_of(request, sorted(repo.labels), repo.id)
    return Response.of([_bodies.label(repo, name) for name in rows], headers=link)


@routes.add("GET", r"/issues/(\d+)/labels", "issues")
def list_issue_labels(request: Request, repo: Repository, number: str) -> Response:
    return _labels(repo, _issue(repo, number))


@routes.add("POST", r"/issues/(\d+)/labels", "issues:write")
def add_labels(request: Request, repo: Repository, number: str) -> Response:
    issue, sent = _issue(repo, number), request.json()
    names = _label_names(sent.get("labels") if isinstance(sent, dict) else sent)
    _require(names, "labels")
    repo.labels.update(names)
    issue.labels = list(dict.fromkeys([*issue.labels, *names]))
    return _labels(repo, issue)


@routes.add("DELETE", r"/issues/(\d+)/labels/([^/]+)", "issues:write")
def remove_label(request: Request, repo: Repository, number: str, name: str) -> Response:
    issue = _issue(repo, number)
    if name not in issue.labels:
        raise Refused(404, "Label does not exist")
    issue.labels.remove(name)
    return _labels(repo, issue)
