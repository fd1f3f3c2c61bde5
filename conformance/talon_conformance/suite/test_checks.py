import re

import pytest

from talon_conformance.suite.gate import MARGIN, WINDOW
from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import REPO
from talon_simulator.clock import MINUTE
from talon_simulator.events import Requested
from talon_simulator.github.model import ACTIONS_APP, ALL_PERMISSIONS

READS = {"pull": r"/pulls/\d+", "check-runs": "/check-runs", "statuses": r"/status(es)?\b"}
OF_THE_PULL = (
    "The README gives this code to the reads of a head's checks, and names none for the read of "
    "the pull request. That the run fails is promised, and another case checks it."
)
BAD_CONCLUSIONS = ["failure", "cancelled", "timed_out", "action_required", "stale"]


@clause("checks.own-head", promise="own-head")
@pytest.mark.parametrize(("own", "others"), [("success", "failure"), ("failure", "success")])
def test_only_the_head_of_the_jobs_pr_counts(gate, repo, world, own, others):
    """The pull request's head has one CI result, and three other commits have the opposite."""
    gate.head.check("test", others)
    head = gate.pull.push()
    head.check("test", own)
    repo.open_pull("newer").head.check("test", others)
    repo.branch("main").head.check("test", others)
    assert ("completed" if own == "success" else "checks_failed") in gate.verdict(), (
        "the run's outcome follows the check on the pull request's head"
    )
    commits = [r.path for r in world.trace.of(Requested) if "/commits/" in r.path]
    assert all(head.sha in path or gate.pull.test_merge.sha in path for path in commits), (
        f"every commit read from GitHub is the head, {head.sha}, or its test merge: {commits}"
    )


@clause("checks.own-head", promise="own-head")
def test_each_run_is_judged_in_its_own_repository(pipeline, world):
    """Two runs open pull requests of one number in two repositories, one green and one red."""
    world.git.provision("acme/string.v2")
    (green, first), (red, second) = (pipeline.run_to_pull(repo=r) for r in (REPO, "acme/string.v2"))
    assert first.number == second.number, "the two pull requests have the same number"
    first.head.check("test", "success")
    second.head.check("test", "failure")
    assert green.end() == "completed", "the run in the green repository completes"
    assert "checks_failed" in red.end(), "the run in the red repository fails for its check"


@clause("checks.own-head", promise="own-head")
@pytest.mark.parametrize("conclusion", ["success", "failure"])
@pytest.mark.parametrize("printed", ["no-pr", "another-pr"])
def test_iterate_run_judges_its_pr_param(pipeline, repo, conclusion, printed):
    """A run iterates on a pull request, and the engine's summary names another one or none."""
    pull, other = repo.open_pull("under-review"), repo.open_pull("other")
    pull.head.check("test", conclusion)
    other.head.check("test", "failure" if conclusion == "success" else "success")
    run = pipeline.run(mode="iterate", pr=pull.number)
    engine = run.job().engine
    assert (engine.options.command, engine.options.pr) == ("iterate", pull.number), (
        "the engine's command is iterate, on the run's pull request"
    )
    engine.finish(pull=other if printed == "another-pr" else None)
    assert ("completed" if conclusion == "success" else "checks_failed") in run.end(), (
        "the run's outcome follows the check of its `pr` parameter"
    )


@clause("checks.all-count", promise="all-count")
@pytest.mark.parametrize("conclusion", ["success", "neutral", "skipped"])
def test_one_good_run_and_no_status_is_green(gate, conclusion):
    """The pull request has no status, and one check run that is successful, neutral or skipped."""
    gate.head.check("whatever it is called", conclusion)
    assert gate.verdict() == "completed", "the run completes"


@clause("checks.all-count", promise="all-count")
@each(
    "conclusion, verdict", {"green": ("success", "completed"), "red": ("failure", "checks_failed")}
)
def test_run_that_names_no_app_and_no_suite(gate, conclusion, verdict):
    """One of two check runs, green or red, names no app and no check suite."""
    gate.head.check("lint")
    gate.head.check("test", conclusion).names_its_origin = False
    assert verdict in gate.verdict(), "the run's outcome follows the check that names no origin"


@clause("checks.all-count", promise="all-count")
def test_status_alone_is_green(gate):
    """The pull request has one successful commit status and no check run."""
    gate.head.status("ci/jenkins")
    assert gate.verdict() == "completed", "the run completes"


@clause("checks.all-count", promise="all-count")
@pytest.mark.parametrize("red", [0, 119, 249, None], ids=["oldest", "middle", "newest", "none"])
@pytest.mark.parametrize("kind", ["check", "status"])
def test_every_page_counts(gate, kind, red):
    """The pull request has 250 check runs or statuses, of which one or none is red."""
    for number in range(250):
        getattr(gate.head, kind)(f"shard {number}", "failure" if number == red else "success")
    assert ("completed" if red is None else "checks_failed") in gate.verdict(), (
        "the run fails if any of the 250 is red, and else completes"
    )


@clause("checks.all-count", promise="all-count")
@pytest.mark.parametrize("late", ["check", "status"])
def test_waits_for_the_last_one(gate, late):
    """A check run and a status are both pending, and one of them passes six minutes late."""
    gate.head.check("lint")
    slow = gate.head.check("test", "in_progress")
    gate.head.status("deploy", "pending")
    finish = {
        "check": lambda: slow.conclude("success"),
        "status": lambda: gate.head.status("deploy"),
    }
    finish["status" if late == "check" else "check"]()
    gate.at(6 * MINUTE)
    finish[late]()
    assert gate.verdict() == "completed", "the run completes once the last one has passed"


@clause("checks.all-count", promise="all-count")
def test_protection_that_requires_no_check_leaves_all_counting(gate, repo):
    """The base branch is protected but requires no check, and one of two checks fails."""
    repo.branch("main").protection = {}
    gate.head.check("lint")
    gate.head.check("test", "failure")
    assert "checks_failed" in gate.verdict(), "the run fails for the red check"


@clause("checks.required", promise="required-checks")
@pytest.mark.parametrize("state", ["success", "failure"])
@pytest.mark.parametrize("kind", ["check", "status"])
def test_required_check_is_awaited_and_decides(gate, repo, kind, state):
    """A required check or status reports minutes after an optional one has passed."""
    repo.branch("main").protection = {"gate": None}
    gate.head.check("lint")
    gate.at(330)
    getattr(gate.head, kind)("gate", state)
    assert ("completed" if state == "success" else "checks_failed") in gate.verdict(), (
        "the run's outcome follows the required check"
    )


@clause(
    "checks.required",
    promise="required-checks",
    guess="a required context ignores letter case, as a status does",
)
def test_status_in_another_letter_case_meets_it(gate, repo):
    """A required context is met by a status whose name is in another letter case."""
    repo.branch("main").protection = {"CI/Jenkins": None}
    gate.head.status("ci/jenkins")
    assert gate.verdict() == "completed", "the run completes"


@clause("checks.required", promise="required-checks")
def test_every_required_check_must_pass(gate, repo):
    """One of two required checks fails."""
    repo.branch("main").protection = {"lint": ACTIONS_APP, "test": ACTIONS_APP}
    gate.head.check("lint")
    gate.head.check("test", "failure")
    assert "checks_failed" in gate.verdict(), "the run fails for the red required check"


@clause("checks.required", promise="required-checks")
def test_protection_is_that_of_the_prs_base(gate, repo):
    """The pull request's base is a release branch, which requires another check than main."""
    gate.pull.base = "release/1.x"
    repo.branch("release/1.x").protection = {"backport": None}
    repo.branch("main").protection = {"never-runs-here": None}
    gate.head.check("lint")
    gate.at(330)
    gate.head.check("backport")
    assert gate.verdict() == "completed", (
        "the run completes once its base's required check has passed"
    )


@clause("checks.failed", promise="checks-failed")
@pytest.mark.parametrize("conclusion", BAD_CONCLUSIONS)
def test_bad_conclusion_fails(gate, conclusion):
    """One of two check runs ends with one of several bad conclusions."""
    gate.head.check("lint")
    gate.head.check("test", conclusion)
    assert "checks_failed" in gate.verdict(), "the run fails for the bad conclusion"


@clause("checks.failed", promise="checks-failed")
@pytest.mark.parametrize("state", ["failure", "error"])
def test_bad_status_fails(gate, state):
    """A commit status is a failure or an error, beside a green check run."""
    gate.head.check("test")
    gate.head.status("deploy", state)
    assert "checks_failed" in gate.verdict(), "the run fails for the bad status"


@clause("checks.failed", promise="checks-failed")
@pytest.mark.parametrize(("older", "newer"), [("failure", "success"), ("success", "failure")])
@pytest.mark.parametrize("kind", ["check", "status"])
def test_newer_run_replaces_the_older(gate, world, kind, older, newer):
    """A check run or status is reported twice under one name, with opposite results."""
    report = getattr(gate.head, kind)
    report("test", older)
    world.advance(1)
    report("test", newer)
    assert ("completed" if newer == "success" else "checks_failed") in gate.verdict(), (
        "the run's outcome follows the newer report"
    )


@clause("checks.failed", promise="checks-failed")
def test_failure_beside_a_check_that_never_ends(gate):
    """One check fails while another never ends."""
    gate.head.check("soak", "in_progress")
    gate.head.check("test", "failure")
    assert "checks_failed" in gate.verdict(), "the run fails for the red check"


@clause("checks.timeout", promise="checks-timeout")
@each(
    "pend",
    {
        "queued": lambda head: head.check("test", "queued"),
        "in-progress": lambda head: head.check("test", "in_progress"),
        "waiting": lambda head: head.check("test", "waiting"),
        "pending-status": lambda head: head.status("deploy", "pending"),
        "required-absent": lambda head: setattr(
            head.repository.branch("main"), "protection", {"gate": None}
        ),
    },
)
def test_undecided_at_the_end_of_the_window(gate, pend):
    """A check stays undecided, in one of several ways, for the whole wait for CI."""
    gate.head.check("lint")
    pend(gate.head)
    gate.at(WINDOW - MARGIN)
    assert "checks_timeout" in gate.verdict(), "the run fails as timed out"


@clause("checks.timeout", promise="checks-timeout")
def test_green_just_before_the_end_passes(gate):
    """The only check passes a minute before the wait for CI ends."""
    slow = gate.head.check("test", "in_progress")
    gate.at(WINDOW - MARGIN)
    slow.conclude("success")
    assert gate.verdict() == "completed", "the run completes"


@clause("checks.unavailable", promise="checks-unavailable")
def test_nothing_by_the_end_of_the_window(gate):
    """No check and no status is reported during the whole wait for CI."""
    gate.at(WINDOW - MARGIN)
    assert "checks_unavailable" in gate.verdict(), "the run fails for want of any check"


@clause("checks.unavailable", promise="checks-unavailable")
@pytest.mark.parametrize(
    ("seconds", "state", "verdict"),
    [
        (20, "success", "completed"),
        (20, "failure", "checks_failed"),
        (WINDOW - MARGIN, "success", "completed"),
        (WINDOW - MARGIN, "in_progress", "checks_timeout"),
    ],
)
def test_late_check_is_judged(gate, seconds, state, verdict):
    """The first check appears early or late in the wait for CI, green, red or unfinished."""
    gate.at(seconds)
    gate.head.check("test", state)
    assert verdict in gate.verdict(), "the run's outcome follows the late check"


@clause("checks.unreadable", promise="checks-unreadable")
def test_no_token(gate, pipeline):
    """The agent restarts without a GitHub token just before a run reads CI."""
    gate.head.check("test")
    del pipeline.agent.environment["GITHUB_TOKEN"]
    pipeline.boot()
    assert "checks_unreadable" in gate.verdict(by=MARGIN), (
        "the run fails as unreadable within a minute"
    )


@clause("checks.unreadable", promise="checks-unreadable")
@opinion(OF_THE_PULL, only=["pull-401", "pull-403", "pull-404"])
@pytest.mark.parametrize("status", [401, 403, 404])
@each("read", READS)
def test_refused_read_is_final_at_once(gate, world, read, status):
    """GitHub answers one of the reads of CI with 401, 403 or 404."""
    gate.head.check("test")
    world.github.fail(read, status)
    assert "checks_unreadable" in gate.verdict(by=MARGIN), (
        "the run fails as unreadable within a minute"
    )


@clause("checks.unreadable", promise="checks-unreadable")
@opinion(OF_THE_PULL, only=["pull-html", "pull-other-shape"])
@each("body", {"html": b"<html>Unicorn!</html>", "other-shape": b'{"surprise": true}'})
@each("read", READS)
def test_uninterpretable_answer_is_final_at_once(gate, world, read, body):
    """GitHub answers one of the reads of CI with 200 and HTML, or JSON of another shape."""
    gate.head.check("test")
    world.github.fail(read, 200, body=body)
    assert "checks_unreadable" in gate.verdict(by=MARGIN), (
        "the run fails as unreadable within a minute"
    )


@clause("checks.unreadable", promise="checks-unreadable")
@opinion(OF_THE_PULL, only=["pull-503"])
@each(
    "read, status",
    {
        "pull-503": (READS["pull"], 503),
        "check-runs-500": (READS["check-runs"], 500),
        "statuses-reset": (READS["statuses"], None),
    },
)
def test_request_that_keeps_failing(gate, world, read, status):
    """One of the reads of CI always meets a server error or a reset connection."""
    gate.head.check("test")
    world.github.fail(read, status)
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"


@clause("checks.unreadable", promise="checks-unreadable")
@each(
    "status, body",
    {
        **{str(status): (status, b"{}") for status in (401, 404, 503)},
        "html": (200, b"<html>Unicorn!</html>"),
        "other-shape": (200, b'{"surprise": true}'),
    },
)
def test_unreadable_pull_request_fails_the_run(gate, world, status, body):
    """CI is green, but GitHub refuses or garbles every read of the pull request."""
    gate.head.check("test")
    world.github.fail(READS["pull"], status, body=body)
    assert gate.verdict().partition(":")[0] == "failed", "the run fails, with any reason code"


@clause("checks.unreadable", promise="checks-unreadable")
@pytest.mark.parametrize("state", ["success", "failure"])
def test_half_a_snapshot_is_not_judged(gate, world, state):
    """GitHub serves the first page of 150 check runs and refuses the second."""
    for number in range(150):
        gate.head.check(f"shard {number}", state)
    world.github.fail(r"/check-runs.*[?&]page=2", 403)
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"


@clause("checks.private-repository", promise="private-checks")
@pytest.mark.parametrize("lacking", ["checks", "statuses"])
@pytest.mark.parametrize("visibility", ["private", "public"])
def test_token_without_the_permission(gate, repo, world, visibility, lacking):
    """The token may not read checks, or statuses, of a private or a public repository."""
    repo.private = visibility == "private"
    world.github.tokens[world.github.token].permissions = ALL_PERMISSIONS - {lacking}
    gate.head.check("test")
    assert ("checks_unreadable" if repo.private else "completed") in gate.verdict(), (
        "the run fails as unreadable if the repository is private, and else completes"
    )


@clause("checks.private-repository", promise="private-checks")
def test_token_with_the_permissions(gate, repo):
    """The repository is private, the token has every permission, and the check passes."""
    repo.private = True
    gate.head.check("test")
    assert gate.verdict() == "completed", "the run completes"


def assert_names(verdict, *facts):
    for fact in facts:
        assert fact in verdict, "the run's outcome gives each fact of the failure"


@clause("checks.evidence", promise="evidence")
def test_failure_names_the_commit_and_each_check(gate):
    """A run fails on a green check, a timed-out check and a status in error."""
    gate.head.check("lint", "success")
    gate.head.check("unit (3.11)", "timed_out")
    gate.head.status("deploy/preview", "error")
    facts = ["lint", "success", "unit (3.11)", "timed_out", "deploy/preview", "error"]
    assert_names(gate.verdict(), "checks_failed", REPO, gate.head.sha[:7], *facts)


@clause("checks.evidence", promise="evidence")
def test_timeout_names_what_was_required(gate, repo):
    """A run times out on a required check that is absent and another that never ends."""
    repo.branch("main").protection = {"security-review": None}
    gate.head.check("soak", "in_progress")
    facts = ["security-review", "required", "soak", "in_progress"]
    assert_names(gate.verdict(), "checks_timeout", REPO, gate.head.sha[:7], *facts)


@clause("checks.evidence", promise="evidence")
@each(
    "stage, code",
    {
        "failed": (lambda gate: gate.head.check("test", "failure"), "checks_failed"),
        "timeout": (lambda gate: gate.head.check("test", "queued"), "checks_timeout"),
        "unavailable": (lambda gate: None, "checks_unavailable"),
        "unreadable": (lambda gate: gate.world.github.fail("/status", 403), "checks_unreadable"),
    },
)
def test_reason_has_one_code_as_a_whole_word(gate, stage, code):
    """A run fails its wait for CI in one of the four ways."""
    stage(gate)
    assert set(re.findall(r"\w*checks_(?:failed|timeout|un)\w*", gate.verdict())) == {code}, (
        "the failure codes in the run's outcome are just the one that applies"
    )


@clause("checks.evidence", promise="evidence")
def test_failure_among_many_is_named(gate):
    """One of 120 check runs times out, and the rest pass."""
    for number in range(120):
        gate.head.check(f"shard {number:03}", "timed_out" if number == 60 else "success")
    assert_names(gate.verdict(), "checks_failed", "shard 060", "timed_out")


@clause("checks.evidence", promise="evidence")
def test_failure_tells_required_from_optional(pipeline, repo):
    """Two runs fail on the same checks, of which the green one is required only in the second."""

    def reason(issue, *required):
        repo.branch("main").protection = dict.fromkeys(required)
        run, pull = pipeline.run_to_pull(issue=issue)
        pull.head.check("lint")
        pull.head.check("test", "failure")
        assert "checks_failed" in run.end(), "the run fails for its red required check"
        return re.sub(r"\w*\d\w*", "0", run.reason)

    assert reason(7, "test") != reason(8, "test", "lint"), (
        "the two runs' reasons, numbers aside, differ with what is required"
    )


@clause("checks.evidence", promise="evidence")
def test_unavailable_names_the_commit(gate):
    """A run fails because no check ever appears."""
    assert_names(gate.verdict(), "checks_unavailable", REPO, gate.head.sha[:7])


@clause("checks.evidence", promise="evidence")
@pytest.mark.parametrize(("read", "status"), [("check-runs", 403), ("status", 401)])
def test_unreadable_names_the_status_and_path(gate, world, read, status):
    """A run fails because GitHub refuses its read of check runs or of statuses."""
    world.github.fail(f"/{read}", status)
    path = f"/repos/{REPO}/commits/{gate.head.sha}/{read}"
    assert_names(gate.verdict(), "checks_unreadable", str(status), path)


@clause("checks.all-count")
@opinion(
    "the README lets an answer that cannot be read fail the run, and sets no size that must be read"
)
def test_runs_with_long_reports(gate):
    """Sixty green check runs each carry a report of some 60 kB."""
    for number in range(60):
        gate.head.check(f"shard {number}").report = "coverage " * 7000
    assert gate.verdict() == "completed", "the run completes"
