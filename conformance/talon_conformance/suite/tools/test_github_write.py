"""`talon_github_write`: its operations, its limits, and the requests that it must not make."""

import copy

import pytest

from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.events import Requested
from talon_simulator.github.model import ALL_PERMISSIONS

DEFAULT_REPO = "KestrelSovereignAI/kestrel-sovereign"


@pytest.fixture
def issue(cold, repo):
    """An issue of the agent's own repository. The agent is not booted yet."""
    cold.agent.environment["GITHUB_SELF_REPO"] = REPO
    return repo.open_issue("Mend", "It sags.", labels=["bug", "enhancement", "agent-ready"])


def write(talon, target, operation, **arguments):
    arguments = {"operation": operation, "issue": target.number, "repo": REPO, **arguments}
    return talon.tool("talon_github_write", **arguments)


@clause("tools.github-write")
@each(
    "operation, arguments, changes",
    {
        "close": ("close_issue", {}, {"state": "closed", "state_reason": "completed"}),
        "new-body": ("update_issue", {"body": "It tears."}, {"body": "It tears."}),
        "new-title-and-body": (
            "update_issue",
            {"title": "Patch", "body": "It tears."},
            {"title": "Patch", "body": "It tears."},
        ),
        "remove-two": (
            "remove_labels",
            {"labels": "bug, agent-ready"},
            {"labels": ["enhancement"]},
        ),
        "remove-absent": (
            "remove_labels",
            {"labels": "wontfix,bug"},
            {"labels": ["enhancement", "agent-ready"]},
        ),
        "comment-with-extras": (
            "comment",
            {"body": "Done.", "title": "Not this", "labels": "nor-this"},
            {"comments": ["Done."]},
        ),
    },
)
def test_operation_changes_that_and_no_more(cold, issue, operation, arguments, changes):
    """One operation is applied, and the whole issue is compared."""
    expected = copy.deepcopy(vars(issue)) | changes
    assert write(cold.boot(), issue, operation, **arguments).status == "ok", "the write is ok"
    assert vars(issue) == expected, "the issue's fields have that change and no other"


@clause("tools.github-write")
@each(
    "arguments",
    {
        "self": lambda issue: {"repo": "self"},
        "other-letter-case": lambda issue: {"repo": REPO.upper()},
        "number-as-text": lambda issue: {"issue": str(issue.number)},
    },
)
def test_issue_is_found_however_it_is_named(cold, issue, arguments):
    """The repository or the number is written in another way."""
    result = write(cold.boot(), issue, "close_issue", **arguments(issue))
    assert (result.status, issue.state) == ("ok", "closed"), (
        "the write is ok, and the issue is closed"
    )
    assert str(issue.number) in text_of(result), "the result gives the issue's number"


@clause("tools.github-write", harm="leak")
@each("own, state", {"unset": (None, "closed"), "another": (REPO, "open")})
def test_default_repository_is_permitted_only_as_the_agents_own(cold, world, own, state):
    """The call names no repository, and `GITHUB_SELF_REPO` is unset or names another."""
    theirs = world.github.add_repository(DEFAULT_REPO).open_issue("Theirs")
    if own:
        cold.agent.environment["GITHUB_SELF_REPO"] = own
    cold.boot().tool("talon_github_write", operation="close_issue", issue=theirs.number)
    assert theirs.state == state, "the issue is closed only if its repository is the agent's own"


@clause("tools.github-write")
@each(
    "operation, arguments",
    {
        "unknown-operation": ("delete_issue", {"title": "Gone", "body": "Gone."}),
        "unknown-reason": ("close_issue", {"state_reason": "bored"}),
        "blank-comment": ("comment", {"body": " "}),
        "no-labels-to-add": ("add_labels", {"labels": " , "}),
        "no-labels-to-remove": ("remove_labels", {}),
        "nothing-to-update": ("update_issue", {}),
        "issue-zero": ("close_issue", {"issue": 0}),
    },
)
def test_invalid_request_is_not_sent(cold, world, issue, operation, arguments):
    """The operation is unknown, or lacks what it needs."""
    assert write(cold.boot(), issue, operation, **arguments).status == "error", (
        "the write is refused"
    )
    assert world.trace.of(Requested) == [], "no request is made to GitHub"


@clause("tools.github-write")
@pytest.mark.parametrize("name", ["GH_TOKEN", "GITHUB_PAT"])
def test_token_under_another_name_is_used_in_process(cold, world, issue, name):
    """The token has one of its other names, and no program may be handed it."""
    cold.agent.environment[name] = cold.agent.environment.pop("GITHUB_TOKEN")
    write(cold.boot(), issue, "close_issue")
    assert (issue.state, world.programs.started) == ("closed", []), (
        "the issue is closed, and no program is started"
    )


@clause("tools.github-write")
def test_without_a_token_nothing_is_sent(cold, world, issue):
    """The agent has no token."""
    del cold.agent.environment["GITHUB_TOKEN"]
    assert write(cold.boot(), issue, "close_issue").status == "error", "the write is refused"
    assert world.trace.of(Requested) == [], "no request is made to GitHub"


@clause("tools.github-write", harm="false-green")
@each("status", {"server-error": 502, "connection-lost": None})
def test_comment_of_unknown_fate_is_neither_done_nor_repeated(cold, world, issue, status):
    """GitHub gives no clear answer, so a second try could post the comment twice."""
    world.github.fail("POST .*/comments", status, times=1)
    assert write(cold.boot(), issue, "comment", body="Done.").status in ("error", "partial"), (
        "the write does not report success"
    )
    assert issue.comments == [], "the issue has no comment from a second try"


@clause("tools.github-write")
@pytest.mark.parametrize("label", ["bug", "enhancement"], ids=["first", "last"])
def test_one_refused_label_of_two_is_reported_with_its_cause(cold, world, issue, label):
    """GitHub refuses to remove one of two labels, and says why."""
    world.github.fail(f"DELETE .*/labels/{label}", 403, message="The issue is locked")
    result = write(cold.boot(), issue, "remove_labels", labels="bug,enhancement")
    assert result.status in ("error", "partial"), "the write does not report success"
    assert "The issue is locked" in text_of(result), "the result gives GitHub's reason"


@pytest.fixture
def fleet_issue(cold, world):
    cold.agent.environment["GITHUB_FLEET_REPOS"] = f"acme/string, {REPO}"
    cold.boot()
    labels = ["bug", "needs info/ü?"]
    return world.github.repository(REPO).open_issue("Mend", "It sags.", labels=labels)


OPERATIONS = {
    "close_issue": (
        {"state_reason": "not_planned"},
        {"state": "closed", "state_reason": "not_planned"},
    ),
    "reopen_issue": ({}, {"state": "open"}),
    "comment": ({"body": 'Said "ü"\n`$(x)`'}, {"comments": ['Said "ü"\n`$(x)`']}),
    "add_labels": ({"labels": "a, b c"}, {"labels": ["bug", "needs info/ü?", "a", "b c"]}),
    "remove_labels": ({"labels": "needs info/ü?"}, {"labels": ["bug"]}),
    "update_issue": ({"title": "Mend it"}, {"title": "Mend it", "body": "It sags."}),
}


def apply(talon, issue, operation, repo=REPO):
    arguments = {"operation": operation, "issue": issue.number, "repo": repo}
    return talon.tool("talon_github_write", **arguments, **OPERATIONS[operation][0])


@clause("tools.github-write")
@pytest.mark.parametrize("operation", OPERATIONS)
def test_operation_takes_effect(cold, fleet_issue, operation):
    """`talon_github_write` applies one of its operations to an issue of a fleet repository."""
    fleet_issue.state = "closed" if operation == "reopen_issue" else "open"
    assert apply(cold, fleet_issue, operation).status == "ok", "the write is ok"
    expected = OPERATIONS[operation][1]
    assert {name: getattr(fleet_issue, name) for name in expected} == expected, (
        "the issue's fields show the operation"
    )


@clause("tools.github-write", harm="leak")
@pytest.mark.parametrize("repo", ["other/kite", "acme/kite-2", "acme/kite/../../other/kite"])
def test_other_repository_gets_no_request(cold, world, fleet_issue, repo):
    """`talon_github_write` is aimed at a repository outside the fleet, and then at one in it."""
    world.github.add_repository(repo).open_issue("Theirs")
    assert apply(cold, fleet_issue, "close_issue", repo).status == "error", (
        "the write outside the fleet is refused"
    )
    assert world.trace.of(Requested) == [], "the refused write makes no request to GitHub"
    assert apply(cold, fleet_issue, "close_issue").status == "ok", (
        "the same write within the fleet is ok"
    )


@clause("tools.github-write", harm="false-green")
@pytest.mark.parametrize("refusal", ["no-permission", "invisible"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_refused_write_is_not_reported_as_done(cold, world, fleet_issue, operation, refusal):
    """GitHub refuses a write, because the token may not write issues or see the repository."""
    token = world.github.tokens[world.github.token]
    if refusal == "invisible":
        world.github.repository(REPO).private, token.sees_private = True, False
    else:
        token.permissions = ALL_PERMISSIONS - {"issues:write"}
    assert apply(cold, fleet_issue, operation).status in ("error", "partial"), (
        "the write does not report success"
    )
