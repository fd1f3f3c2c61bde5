"""Every kind of answer of the GitHub model, held to githubkit's schemas."""

import functools
import json
import operator

import pytest
from githubkit_schemas.v2022_11_28 import models
from pydantic import TypeAdapter

from talon_simulator.clock import Clock
from talon_simulator.github import _checks, _issues
from talon_simulator.github.api import GitHub
from talon_simulator.github.http import API, Request
from talon_simulator.trace import Trace

REPO = "/repos/acme/kite"
ANSWERS = [
    ("GET", "", None, "FullRepository"),
    ("GET", "/pulls/1", None, "PullRequest"),
    ("GET", "/pulls", None, ["PullRequestSimple"]),
    ("GET", "/commits/HEAD/check-runs", None, "ReposOwnerRepoCommitsRefCheckRunsGetResponse200"),
    (
        "GET",
        "/commits/HEAD/check-suites",
        None,
        "ReposOwnerRepoCommitsRefCheckSuitesGetResponse200",
    ),
    ("GET", "/actions/runs?head_sha=HEAD", None, "ReposOwnerRepoActionsRunsGetResponse200"),
    ("GET", "/commits/HEAD/status", None, "CombinedCommitStatus"),
    ("GET", "/commits/HEAD/statuses", None, ["Status"]),
    ("GET", "/branches/main/protection", None, "BranchProtection"),
    ("GET", "/branches/main/protection/required_status_checks", None, "StatusCheckPolicy"),
    ("GET", "/branches/main", None, "BranchWithProtection"),
    ("GET", "/branches/open", None, "BranchWithProtection"),
    (
        "GET",
        "/rules/branches/main",
        None,
        ["RepositoryRuleDetailedOneof2", "RepositoryRuleDetailedOneof8"],
    ),
    ("GET", "/issues", None, ["Issue"]),
    ("GET", "/issues/2", None, "Issue"),
    ("POST", "/issues", {"title": "t"}, "Issue"),
    ("PATCH", "/issues/2", {"state": "closed"}, "Issue"),
    ("POST", "/issues/2/comments", {"body": "b"}, "IssueComment"),
    ("GET", "/labels", None, ["Label"]),
    ("GET", "/issues/2/labels", None, ["Label"]),
    ("POST", "/issues/2/labels", {"labels": ["new"]}, ["Label"]),
    ("DELETE", "/issues/2/labels/bug", None, ["Label"]),
]


@pytest.fixture
def github(tmp_path):
    clock = Clock()
    github = GitHub(clock, Trace(clock, tmp_path), 0)
    repository = github.add_repository("acme/kite")
    repository.branch("open")
    repository.branch("main").protection = repository.branch("main").ruleset = {"a": None, "b": 7}
    repository.open_issue("Mend", labels=["bug", "enhancement"], number=2)
    head = repository.open_pull("fix", number=1).head
    for state in ("success", "failure", "queued", "in_progress"):
        head.check(state, state)
    head.check("scan", suite=head.suite(None, app_id=7))
    head.suite("broken").conclusion = "startup_failure"
    head.status("bot")
    return github


def ask(github, method, path, body=None, **headers):
    path = path.replace("HEAD", github.repository("acme/kite").pulls[1].head.sha)
    headers = {"User-Agent": "test", "Authorization": f"Bearer {github.token}"} | headers
    return github.handle(Request(method, API + path, headers, json.dumps(body).encode()))


def parse(response, schema):
    """A list of names stands for a list whose items are any of them."""
    if isinstance(schema, str):
        return getattr(models, schema).model_validate_json(response.body)
    item = functools.reduce(operator.or_, (getattr(models, name) for name in schema))
    return TypeAdapter(list[item]).validate_json(response.body)


@pytest.mark.parametrize(("method", "path", "body", "schema"), ANSWERS)
def test_answer_fits(github, method, path, body, schema):
    response = ask(github, method, REPO + path, body)
    assert response.status in (200, 201)
    assert parse(response, schema)


def test_no_route_is_left_out():
    for route in _checks.routes + _issues.routes:
        paths = [path.partition("?")[0] for method, path, *_ in ANSWERS if method == route.method]
        assert any(map(route.pattern.fullmatch, paths)), route.pattern


def test_organisation_listing_fits(github):
    assert parse(ask(github, "GET", "/orgs/acme/repos"), ["MinimalRepository"])


def test_refusals_fit(github):
    assert parse(ask(github, "GET", f"{REPO}/pulls/9"), "BasicError").status == "404"
    assert parse(ask(github, "POST", f"{REPO}/issues", {}), "ValidationError").errors
    assert parse(ask(github, "GET", REPO, Authorization="Bearer x"), "BasicError").status == "401"
    github.rename(github.repository("acme/kite"), "acme/glider")
    assert parse(ask(github, "GET", REPO), "BasicError").status == "301"


def test_unchanged_answer_costs_no_quota(github):
    first = ask(github, "GET", REPO)
    again = ask(github, "GET", REPO, **{"If-None-Match": first.headers["ETag"]})
    assert (again.status, again.headers["x-ratelimit-used"]) == (304, "1")
