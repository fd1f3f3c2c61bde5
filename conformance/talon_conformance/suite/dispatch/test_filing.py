"""`talon_file_and_claim`: its answer, its labels, and each way in which half of it can fail."""

import pytest

from talon_conformance.suite.dispatch.helpers import filed
from talon_conformance.suite.staging import WITH_FILING, clause, each, opinion, refusal_of
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.events import ApprovalAsked, Requested

NEW_ISSUE = {"title": "Mend", "body": "It sags.", "repo": REPO}
LIFECYCLE = [
    f"agent-{word}"
    for word in ("analyzing", "clarifying", "claimed", "blocked", "failed", "complete")
]


def file_and_claim(talon, **arguments):
    return talon.tool("talon_file_and_claim", **NEW_ISSUE | arguments)


def urls_of(repo):
    return [f"https://github.com/{repo.name}/issues/{number}" for number in repo.issues]


@clause("dispatch.file-and-claim", promise="filing-tool")
def test_answer_has_the_issues_url_and_the_jobs_id(talon, repo):
    """An issue is filed and claimed, and the answer is searched for both."""
    answer = text_of(file_and_claim(talon))
    facts = [*urls_of(repo), *talon.jobs()]
    assert [fact in answer for fact in facts] == [True, True], (
        "the answer has the one issue's URL, and the one job's id"
    )


@clause("dispatch.file-and-claim", promise="filing-tool")
def test_url_in_the_issues_text_is_not_the_new_issue(talon, repo):
    """The title and the body both link an older issue."""
    link = f"https://github.com/{REPO}/issues/{repo.open_issue('Older').number}"
    job = talon.launch("talon_file_and_claim", title=f"After {link}", body=link, repo=REPO)
    assert job.engine.subject == max(repo.issues), "the engine is started on the new issue's number"


@clause("dispatch.file-and-claim", promise="filing-labels")
def test_engines_own_labels_are_left_off(talon, repo):
    """The labels include each one that the engine sets itself, and all exist on GitHub."""
    repo.labels.update(LIFECYCLE)
    talon.launch("talon_file_and_claim", **NEW_ISSUE, labels=",".join([*LIFECYCLE, "agent-ready"]))
    assert [issue.labels for issue in repo.issues.values()] == [["agent-ready"]], (
        "the one new issue has only the label that is not the engine's"
    )


@clause("dispatch.file-and-claim")
@opinion("the description does not say what becomes of a label that the repository lacks")
def test_unknown_label_costs_no_issue(talon, repo):
    """One label does not exist, which makes `gh` refuse the whole issue."""
    result = file_and_claim(talon, labels="no-such-label")
    assert (result.status, len(repo.issues)) == ("ok", 1), (
        "the result is ok, and one issue is filed"
    )
    assert "no-such-label" in text_of(result), "the result names the label that was left off"


@clause("dispatch.file-and-claim", promise="filing-tool")
def test_nothing_is_filed_without_the_audited_shell(cold, world, repo):
    """The agent has no ComputerUseFeature, though `gh` and the API would both work."""
    cold.agent.setup.shell = "absent"
    with cold.boot().launching_nothing():
        assert file_and_claim(cold).status == "error", "talon_file_and_claim is refused"
    assert (repo.issues, world.programs.runs_of("gh"), world.trace.of(Requested)) == ({}, [], []), (
        "there is no issue, no run of gh, and no request to GitHub"
    )


@clause("dispatch.file-and-claim", promise="filing-tool")
@pytest.mark.parametrize("code", [0, 1, None], ids=["no-url", "fails", "hangs"])
def test_filing_of_unknown_outcome_is_neither_claimed_nor_repeated(talon, world, code):
    """`gh` gives no issue's URL, so a second try could file the issue twice."""
    world.programs.stub("gh", code, stdout="Creating issue 1 of 1\n")
    with talon.launching_nothing():
        assert file_and_claim(talon, labels="bug").status in ("error", "partial"), (
            "talon_file_and_claim does not report success"
        )
    assert len(world.programs.runs_of("gh")) == 1, "gh is run only once"


@clause("dispatch.file-and-claim", promise="filing-tool")
def test_issue_that_could_not_be_claimed_is_reported(talon, world, repo):
    """The engine disappears while the issue is being filed."""
    world.gh.hold()
    filing = talon.agent.start_tool("talon_file_and_claim", **NEW_ISSUE)
    world.engine.executable.unlink()
    world.gh.release()
    result = talon.agent.result(filing)
    assert result.status == "partial", "the result is partial"
    assert [url in text_of(result) for url in urls_of(repo)] == [True], (
        "the result has the URL of the one issue that was filed"
    )


@clause("dispatch.file-and-claim", promise="filing-tool")
@each(
    "title, body",
    {
        "plain": ("Mend the kite", "It sags."),
        "shell": ('Fix `rm -rf $HOME`; it\'s "bad" | > *', "$(touch /x)\n\n# Two\n'lines'\\"),
        "dashes": ("--help", "-R other/thing"),
        "not-ascii": ("凧を直す 🪁", "größer"),
    },
)
def test_files_one_issue_and_claims_it(talon, world, title, body):
    """`talon_file_and_claim` is called with one of several kinds of title and body."""
    job = talon.launch("talon_file_and_claim", title=title, body=body, repo=REPO)
    assert [(issue.title, issue.body) for issue in filed(world)] == [(title, body)], (
        "one issue is filed, with the title and body as given"
    )
    assert (job.engine.options.repo, job.engine.subject) == (REPO, filed(world)[0].number), (
        "the engine gets the new issue's repository and number"
    )


@clause("dispatch.file-and-claim", promise="filing-tool")
def test_labels_and_review_are_passed_on(talon, world):
    """`talon_file_and_claim` is called with two labels and with `self_review` off."""
    arguments = {"labels": "bug, enhancement", "self_review": False}
    job = talon.launch(
        "talon_file_and_claim", title="Mend", body="It sags.", repo=REPO, **arguments
    )
    assert filed(world)[0].labels == ["bug", "enhancement"], (
        "the new issue has the labels that were given"
    )
    assert job.engine.options.self_review is False, "the engine's self_review is off"


@clause("dispatch.file-and-claim", promise="filing-tool")
@pytest.mark.parametrize("cause", ["denied", "no-login", "no-repository"])
def test_nothing_is_claimed_when_filing_fails(cold, world, cause):
    """The filing of an issue by `talon_file_and_claim` fails in one of several ways."""
    cold.agent.setup.shell = "asks"
    world.git.provision("acme/gone")
    if cause == "no-login":
        world.github.tokens.clear()
    repo = "acme/renamed" if cause == "no-repository" else REPO
    with cold.boot().launching_nothing():
        filing = cold.agent.start_tool(
            "talon_file_and_claim", title="Mend", body="Sags.", repo=repo
        )
        cold.agent.decide(approve=cause != "denied")
        assert cold.agent.result(filing).status == "error", "talon_file_and_claim reports an error"
    assert filed(world) == [], "no issue is filed"


@clause("dispatch.file-and-claim", promise="pause-before-filing")
def test_earlier_pause_stops_the_write(cold, world):
    """A paused agent is asked to file and claim an issue."""
    cold.agent.setup.shell = "asks"
    cold.boot().tool("talon_pause")
    refusal_of(cold, WITH_FILING["file-and-claim"])
    assert (filed(world), world.trace.of(ApprovalAsked)) == ([], []), (
        "no issue is filed, and nobody is asked for approval"
    )
