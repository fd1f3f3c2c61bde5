"""Every kind of answer of the GitHub model, held to githubkit's schemas."""

import functools
import json
import operator
import re
from datetime import timedelta

import pytest
from githubkit_schemas.v2022_11_28 import models
from pydantic import TypeAdapter

from talon_simulator.clock import Clock
from talon_simulator.github import _checks, _issues, _rules
from talon_simulator.github.api import GitHub
from talon_simulator.github.http import API, Request
from talon_simulator.trace import Trace

REPO = "/repos/acme/kite"
ANSWERS = [
    ("GET", "", None, "FullRepository"),
    ("GET", "/pulls/1", None, "PullRequest"),
    *(("GET", f"/pulls/{number}", None, "PullRequest") for number in (3, 4, 5)),
    ("GET", "/pulls/1/reviews", None, ["PullRequestReview"]),
    ("GET", "/pulls/1/commits", None, ["Commit"]),
    ("GET", "/actions/workflows/ci.yml", None, "Workflow"),
    ("GET", "/pulls?state=all", None, ["PullRequestSimple"]),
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
        [f"RepositoryRuleDetailedOneof{kind}" for kind in (2, 8, 15)],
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
    head.status("deploy", app_id=7)
    repository.branch("main").workflows = ["audit"]
    head.suite("audit").by_ruleset = True
    repository.open_pull("draft", number=3).draft = True
    repository.pulls[3].stack_on(repository.pulls[1])
    repository.pulls[1].reviews["octocat"] = "APPROVED"
    repository.branch("main").required_reviews = 2
    repository.open_pull("merged", number=4).merge()
    repository.open_pull("closed", base="gone", number=5)
    repository.delete_branch("gone")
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


def test_app_that_posted_a_status_can_be_looked_up(github):
    newest = parse(ask(github, "GET", f"{REPO}/commits/HEAD/statuses"), ["Status"])[0]
    slug = newest.creator.login.removesuffix("[bot]")
    assert parse(ask(github, "GET", f"/apps/{slug}"), "Integration").id == 7
    assert newest.avatar_url.endswith("/in/7?v=4")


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


def test_tag_holds_for_one_answer_and_one_token(github):
    path = f"{REPO}/commits/HEAD/status"
    known = {"If-None-Match": ask(github, "GET", path).headers["ETag"].removeprefix("W/")}
    renewed = {"Authorization": f"Bearer {github.issue_token()}"}
    assert ask(github, "GET", path, **known).status == 304
    assert ask(github, "GET", path, **known, **renewed).status == 200
    github.repository("acme/kite").pulls[1].head.status("late")
    assert ask(github, "GET", path, **known).status == 200


def test_token_is_refused_from_its_expiry_on(github):
    token = github.issue_token()
    answer = ask(github, "GET", REPO, Authorization=f"Bearer {token}")
    assert answer.headers["github-authentication-token-expiration"].endswith(" UTC")
    github.tokens[token].expires_at -= timedelta(hours=1)
    assert ask(github, "GET", REPO, Authorization=f"Bearer {token}").status == 401


def shown(github, pull):
    return parse(ask(github, "GET", f"{REPO}/pulls/{pull.number}"), "PullRequest")


def test_merge_commit_sha_through_a_pull_requests_life(github):
    pull = github.repository("acme/kite").open_pull("life")
    pull.mergeable = None
    assert shown(github, pull).merge_commit_sha is None
    pull.mergeable = True
    first = shown(github, pull).merge_commit_sha
    pull.push()
    pull.mergeable = None
    assert shown(github, pull).merge_commit_sha == first
    pull.mergeable = True
    assert first != shown(github, pull).merge_commit_sha == pull.test_merge.sha
    pull.close()
    assert shown(github, pull).merge_commit_sha == pull.test_merge.sha
    pull.reopen()
    on_base = pull.merge()
    merged = shown(github, pull)
    assert (merged.state, merged.merged, merged.merge_commit_sha) == ("closed", True, on_base.sha)


def test_deleted_branch_closes_its_pull_request_and_keeps_its_commit(github):
    repository = github.repository("acme/kite")
    repository.delete_branch("fix")
    assert shown(github, repository.pulls[1]).state == "closed"
    assert ask(github, "GET", f"{REPO}/commits/fix/status").status == 404
    assert ask(github, "GET", f"{REPO}/commits/HEAD/status").status == 200


def test_mergeable_state_follows_the_checks(github):
    repository = github.repository("acme/kite")
    pull, base = repository.open_pull("state", base="open"), repository.branch("open")
    base.protection, base.strict = {"gate": 7}, True
    for change, state in [
        (lambda: pull.head.status("gate"), "blocked"),
        (lambda: pull.head.status("gate", app_id=7), "clean"),
        (lambda: pull.head.check("optional", "failure"), "unstable"),
        (lambda: pull.test_merge.status("gate", "failure", app_id=7), "blocked"),
        (lambda: setattr(pull, "is_behind", True), "behind"),
        (lambda: setattr(pull, "draft", True), "draft"),
        (pull.merge, "unknown"),
    ]:
        change()
        assert shown(github, pull).mergeable_state == state


def test_every_rule_type_of_the_schema_is_modelled(github):
    schemas = [
        name for name in dir(models) if re.fullmatch(r"RepositoryRuleDetailedOneof\d+", name)
    ]
    for kind in _rules.RULE_TYPES:
        github.repository("acme/kite").branch("main").add_rule(kind)
    rules = parse(ask(github, "GET", f"{REPO}/rules/branches/main?per_page=100"), schemas)
    assert {type(rule).__name__ for rule in rules} == set(schemas)


@pytest.fixture
def plain(github):
    """A pull request into a branch with no rule yet."""
    repository = github.repository("acme/kite")
    return repository.open_pull("plain", base="open"), repository.branch("open")


@pytest.mark.parametrize(
    ("kind", "states"),
    [
        ("code_scanning", ["blocked", "blocked", "clean"]),
        ("of_next_year", ["blocked", "blocked", "clean"]),
        ("max_file_size", ["clean", "blocked", "clean"]),
        ("deletion", ["clean", "clean", "clean"]),
    ],
)
def test_mergeable_state_with_no_result_a_bad_one_and_a_good_one(github, plain, kind, states):
    pull, base = plain
    base.add_rule(kind)
    found = []
    for pull.rule_results in ({}, {kind: False}, {kind: True}):
        found.append(shown(github, pull).mergeable_state)
    assert found == states


def test_mergeable_state_follows_the_reviews(github, plain):
    pull, base = plain
    for change, state in [
        (lambda: setattr(base, "required_reviews", 1), "blocked"),
        (lambda: pull.reviews.update(ann="APPROVED"), "clean"),
        (lambda: pull.reviews.update(bob="CHANGES_REQUESTED"), "blocked"),
        (lambda: pull.reviews.update(bob="DISMISSED"), "clean"),
        (lambda: pull.threads.append(False), "clean"),
        (lambda: base.add_rule("pull_request", required_review_thread_resolution=True), "blocked"),
    ]:
        change()
        assert shown(github, pull).mergeable_state == state


def test_layer_of_a_stack_is_held_to_the_rules_of_its_trunk(github, plain):
    bottom, trunk = plain
    trunk.protection = {"test": None}
    top = bottom.repository.open_pull("top")
    top.stack_on(bottom)
    assert (shown(github, top).base.ref, shown(github, top).stack.base.ref) == ("plain", "open")
    for layer, state in [(top, "blocked"), (bottom, "clean")]:
        layer.head.check("test")
        assert shown(github, top).mergeable_state == state


@pytest.mark.parametrize(("job", "state"), [("", "clean"), ("another", "blocked")])
def test_only_a_rerun_replaces_a_red_job_of_its_name(github, plain, job, state):
    pull, base = plain
    base.protection = {"test": None}
    pull.head.check("test", "failure")
    pull.head.check("test", job=job)
    assert shown(github, pull).mergeable_state == state
