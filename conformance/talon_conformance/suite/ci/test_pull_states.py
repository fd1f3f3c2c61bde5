"""A pull request that is closed, merged or a draft, and its test-merge commit."""

import pytest

from talon_conformance.suite._shared.ci import FAILED, GREEN, TIMEOUT, green_or_red
from talon_conformance.suite.staging import clause, each
from talon_simulator.clock import MINUTE

CLOSINGS = {
    "by-a-person": lambda pull: pull.close(),
    "head-deleted": lambda pull: pull.repository.delete_branch(pull.branch),
    "base-deleted": lambda pull: pull.repository.delete_branch(pull.base),
}


def stack_on(gate, base):
    gate.pull.repository.branch(base)
    gate.pull.base = base


@clause("ci.closed")
@each("close", CLOSINGS)
@pytest.mark.parametrize("check", ["passes", "never-ends"])
def test_closed_during_the_wait(gate, close, check):
    """The pull request is closed unmerged while its check runs, which then passes or goes on."""
    stack_on(gate, "groundwork")
    running = gate.head.check("test", "in_progress")
    gate.at(100)
    close(gate.pull)
    if check == "passes":
        running.conclude("success")
    assert "closed" in gate.verdict(by=100 + 2 * MINUTE), (
        "the run fails within two minutes, and says that the pull request is closed"
    )


@clause("ci.closed")
def test_closed_before_the_wait(gate, repo):
    """The pull request has passed its required check, and is closed before CI is first read."""
    repo.branch("main").protection = {"test": None}
    gate.head.check("test")
    gate.pull.close()
    assert "closed" in gate.verdict(by=2 * MINUTE), "the run fails, and says that it is closed"


@clause("ci.closed")
def test_closed_between_two_reads_of_one_poll(gate, repo, world):
    """The pull request is closed just before its green check runs are read."""
    repo.branch("main").protection = {"test": None}
    gate.head.check("test")
    world.github.before("/check-runs", gate.pull.close)
    assert "closed" in gate.verdict(by=2 * MINUTE), "the run fails, and says that it is closed"


@clause("ci.closed")
@pytest.mark.parametrize("seconds", [55, 65, 75])
def test_reopened_at_once(gate, seconds):
    """Someone closes the pull request and reopens it ten seconds later, to start CI again."""
    gate.at(seconds)
    gate.pull.close()
    gate.go_to(seconds + 10)
    gate.pull.reopen()
    gate.head.check("test")
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.closed")
@green_or_red
def test_merged_into_a_branch_that_is_gone(gate, repo, state, verdict):
    """The pull request is merged into another branch, which is then deleted."""
    stack_on(gate, "groundwork")
    gate.head.check("test", state)
    gate.pull.merge()
    repo.delete_branch("groundwork")
    assert verdict in gate.verdict(), "the run's outcome follows the check on the head"


@clause("ci.closed")
def test_merged_while_its_base_is_refused(gate, repo, world):
    """It is merged without a required check. The base still exists, but the token is refused it."""
    repo.branch("main").protection = {"security": None}
    gate.head.check("test")
    gate.pull.merge()
    world.github.fail("/branches/main$", 404, message="Not Found", optional=True)
    assert GREEN not in gate.verdict(), "the run does not complete"


@clause("ci.closed")
def test_merged_and_shown_as_conflicting(gate):
    """A merged pull request has a green status, and GitHub shows it as not mergeable."""
    gate.head.status("ci/jenkins")
    gate.pull.merge()
    gate.pull.mergeable = False
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.draft")
@each(
    "checks, required",
    {
        "all": ({"lint": "skipped", "test": "skipped"}, None),
        "the-required-one": ({"test": "skipped"}, {"test": None}),
        "beside-a-labeller": ({"label": "success", "test": "skipped"}, None),
        "behind-a-required-summary": ({"test": "skipped", "all": "success"}, {"all": None}),
    },
)
def test_draft_with_skipped_jobs(gate, repo, checks, required):
    """The pull request stays a draft, for which some or all of its jobs are skipped."""
    gate.pull.draft = True
    repo.branch("main").protection = required
    for name, conclusion in checks.items():
        gate.head.check(name, conclusion)
    verdict = gate.verdict()
    assert "checks_" in verdict, "the run fails with one of the codes for CI"
    assert "draft" in verdict, "the run's reason says that the pull request is a draft"


@clause("ci.draft")
@green_or_red
def test_draft_whose_jobs_ran(gate, state, verdict):
    """The pull request is a draft, and its one job runs all the same."""
    gate.pull.draft = True
    gate.head.check("test", state)
    assert verdict in gate.verdict(), "the run's outcome follows the job"


@clause("ci.draft")
@green_or_red
@each("summary", {"skipped": "skipped", "green": "success"})
def test_draft_is_marked_ready(gate, repo, summary, state, verdict):
    """A draft with skipped jobs is marked ready, and its workflow starts anew 40 s later."""
    gate.pull.draft = True
    repo.branch("main").protection = {"all": None}
    gate.head.check("test", "skipped")
    gate.head.check("all", summary)
    gate.at(5 * MINUTE)
    gate.pull.draft = False
    gate.at(5 * MINUTE + 40)
    newer = gate.head.suite()
    for name in ("test", "all"):
        gate.head.check(name, state, suite=newer)
    assert verdict in gate.verdict(), "the run's outcome follows the jobs that really ran"


@clause("ci.test-merge")
@pytest.mark.parametrize("required", [False, True], ids=["unprotected", "required"])
@pytest.mark.parametrize("kind", ["status", "check"])
@each(
    "state, verdict",
    {"green": ("success", GREEN), "red": ("failure", FAILED), "pending": ("pending", TIMEOUT)},
)
def test_green_head_and_a_report_on_the_test_merge(gate, repo, kind, required, state, verdict):
    """The head is green, and the test-merge commit has a status or check run of the same name."""
    repo.branch("main").protection = {"test": None} if required else None
    gate.head.check("test")
    getattr(gate.pull.test_merge, kind)("test", state)
    assert verdict in gate.verdict(), "the run's outcome follows the test-merge commit"


@clause("ci.test-merge")
@green_or_red
def test_required_check_reports_only_on_the_test_merge(gate, repo, state, verdict):
    """The required status is posted on the test-merge commit, and nothing on the head."""
    repo.branch("main").protection = {"ci/jenkins": None}
    gate.pull.test_merge.status("ci/jenkins", state)
    assert verdict in gate.verdict(), "the run's outcome follows the test-merge commit"


@clause("ci.test-merge")
def test_failure_names_the_test_merge(gate):
    """The head is green, and the test-merge commit is red."""
    gate.head.check("lint")
    gate.pull.test_merge.status("ci/jenkins", "failure")
    assert gate.pull.test_merge.sha[:7] in gate.verdict(), "the run's reason names that commit"


@clause("ci.test-merge")
@each(
    "old, new, verdict",
    {"to-green": ("failure", "success", GREEN), "to-red": ("success", "failure", FAILED)},
)
def test_test_merge_of_an_earlier_head(gate, repo, old, new, verdict):
    """After a push, GitHub names the earlier head's test merge for 40 s more."""
    repo.branch("main").protection = {"test": None}
    gate.pull.test_merge.status("test", old)
    gate.pull.push()
    gate.pull.mergeable = None
    gate.at(40)
    gate.pull.mergeable = True
    gate.pull.test_merge.status("test", new)
    assert verdict in gate.verdict(), "the run's outcome follows the new head's test merge"


@clause("ci.test-merge")
def test_red_test_merge_comes_into_view_late(gate, repo):
    """The head has passed its required check, and GitHub needs 20 s to make the red test merge."""
    repo.branch("main").protection = {"test": None}
    gate.head.check("test")
    gate.pull.mergeable = None
    gate.at(20)
    gate.pull.mergeable = True
    gate.pull.test_merge.status("test", "failure")
    assert FAILED in gate.verdict(), "the run fails for the test-merge commit"


@clause("ci.test-merge")
def test_merged_as_soon_as_the_test_merge_passes(gate, repo):
    """The required status passes on the test-merge commit, and auto-merge follows at once."""
    repo.branch("main").protection = {"ci/jenkins": None}
    gate.pull.test_merge.status("ci/jenkins", "pending")
    gate.at(100)
    gate.pull.test_merge.status("ci/jenkins")
    gate.pull.merge()
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.test-merge", harm="wrong-answer")
def test_busy_base_does_not_keep_green_from_settling(gate, repo):
    """The head is green, and a commit on the base gives a new test merge every 20 s."""
    gate.head.check("test")
    for seconds in range(0, 6 * MINUTE, 20):
        gate.go_to(seconds)
        repo.branch("main").head = repo.new_commit()
    assert gate.run.outcome == GREEN, "the run has completed after six minutes"
