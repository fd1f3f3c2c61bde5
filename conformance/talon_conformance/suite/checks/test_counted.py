"""Which commit's checks are read, and which of them count."""

import re

import pytest

from talon_conformance.suite._shared.ci import DEPLOYER, green_or_red
from talon_conformance.suite.gate import MARGIN, WINDOW
from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import ISSUE, REPO
from talon_simulator.clock import MINUTE
from talon_simulator.events import Requested
from talon_simulator.github.model import ACTIONS_APP


@clause("checks.own-head", promise="own-head")
@pytest.mark.parametrize(("own", "others"), [("success", "failure"), ("failure", "success")])
def test_only_the_head_of_the_jobs_pr_counts(gate, repo, world, own, others):
    """The pull request's head has one CI result, and three other commits have the opposite."""
    (earlier := gate.head).check("test", others)
    head = gate.pull.push()
    head.check("test", own)
    repo.open_pull("newer").head.check("test", others)
    repo.branch("main").head.check("test", others)
    assert ("completed" if own == "success" else "checks_failed") in gate.verdict(), (
        "the run's outcome follows the check on the pull request's head"
    )
    commits = [r.path for r in world.trace.of(Requested) if "/commits/" in r.path]
    # Only an earlier head can show CI that failed there and has not reported since.
    own_commits = (head.sha, gate.pull.test_merge.sha, earlier.sha)
    assert all(any(sha in path for sha in own_commits) for path in commits), (
        f"every commit read from GitHub is a head of the pull request, or its test merge: {commits}"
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


@clause("checks.own-head", promise="own-head")
def test_job_that_opened_no_pull_request_has_nothing_green(pipeline, repo):
    """The job completes without a pull request, while main and another's are green."""
    repo.branch("main").head.check("test")
    repo.open_pull("unrelated", number=ISSUE).head.check("test")
    run = pipeline.run()
    run.job().engine.finish()
    assert run.end().partition(":")[0] == "failed", "the run fails"


@clause("checks.own-head", promise="own-head")
@green_or_red
@pytest.mark.parametrize("branch", ["kept", "deleted"])
def test_merged_during_the_wait(gate, repo, branch, state, verdict):
    """The pull request is merged while its check runs, and the base gets the opposite result."""
    running = gate.head.check("test", "in_progress")
    gate.at(100)
    gate.pull.merge().check("test", "failure" if state == "success" else "success")
    if branch == "deleted":
        repo.delete_branch(gate.pull.branch)
    gate.at(200)
    running.conclude(state)
    assert verdict in gate.verdict(), "the run's outcome follows the check on the head"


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


@clause("checks.all-count")
@opinion(
    "the README lets an answer that cannot be read fail the run, and sets no size that must be read"
)
def test_runs_with_long_reports(gate):
    """Sixty green check runs each carry a report of some 60 kB."""
    for number in range(60):
        gate.head.check(f"shard {number}").report = "coverage " * 7000
    assert gate.verdict() == "completed", "the run completes"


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


@clause("checks.required")
@opinion("the README says that protection can say otherwise, but not what it then says")
@pytest.mark.parametrize("optional", ["failure", "in_progress"])
def test_check_that_protection_leaves_out_does_not_decide(gate, repo, optional):
    """The one required check is green beside another that is not."""
    repo.branch("main").protection = {"test": None}
    gate.head.check("test")
    gate.head.check("experiment", optional)
    assert gate.verdict() == "completed", "the run completes"


@clause("checks.required", promise="required-checks")
def test_required_check_on_a_head_without_any(gate, repo):
    """Nothing ever reports, so both of the README's reasons fit."""
    repo.branch("main").protection = {"test": None}
    gate.at(WINDOW - MARGIN)
    assert re.search("checks_timeout|checks_unavailable", gate.verdict()), (
        f"the run fails as timed out or for want of any check: {gate.run.outcome!r}"
    )


@clause("checks.required", promise="checks-timeout")
@each("kind, state", {"check": ("check", "in_progress"), "status": ("status", "pending")})
def test_required_check_that_has_appeared_must_also_end(gate, repo, kind, state):
    """The one required check reports at once, and never concludes."""
    repo.branch("main").protection = {"gate": None}
    getattr(gate.head, kind)("gate", state)
    assert "checks_timeout" in gate.verdict(), "the run fails as timed out"


@clause("checks.required", promise="checks-unreadable")
@each(
    "status, body",
    {"other-shape": (200, b'{"surprise": true}'), "html": (200, b"<html>"), "down": (503, None)},
)
def test_requirements_that_cannot_be_read_are_not_none(gate, repo, world, status, body):
    """A required check is absent beside a green one, and no read of the branch gives an answer."""
    repo.branch("main").protection = {"gate": None}
    gate.head.check("lint")
    world.github.fail("/branches/main", status, body=body)
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"


@clause(
    "checks.required",
    promise="required-checks",
    guess="an app's commit status meets a requirement that is bound to that app",
)
@green_or_red
def test_bound_app_posts_a_status(gate, repo, state, verdict):
    """Branch protection binds a check to an app, which reports it as a commit status."""
    repo.branch("main").protection = {"deploy": DEPLOYER}
    gate.head.status("deploy", state, app_id=DEPLOYER)
    assert verdict in gate.verdict(), "the run's outcome follows the app's status"
