"""Workflow runs that repeat, hide a failure or never start."""

import pytest

from talon_conformance.suite._shared.ci import FAILED, GREEN, OTHER_APP, TIMEOUT, withhold
from talon_conformance.suite.staging import clause, each
from talon_simulator.clock import MINUTE
from talon_simulator.github.model import ACTIONS_APP

required_or_not = each("required", {"unprotected": None, "required": {"test": None}})


def two_runs(gate, first, second, workflows=("ci", "ci")):
    for workflow, conclusion in zip(workflows, (first, second), strict=True):
        gate.head.check("test", conclusion, suite=gate.head.suite(workflow))
        gate.world.advance(1)


@clause("ci.same-name")
@pytest.mark.parametrize("required", [False, True], ids=["unprotected", "required"])
@each(
    "first, second, verdict",
    {
        "red-then-green": ("failure", "success", FAILED),
        "green-then-red": ("success", "failure", FAILED),
        "running-then-green": ("in_progress", "success", TIMEOUT),
        "both-green": ("success", "success", GREEN),
    },
)
def test_two_workflows_both_count(gate, repo, first, second, verdict, required):
    """Two workflows each have a check named `test`, and their results vary."""
    repo.branch("main").protection = {"test": None} if required else None
    two_runs(gate, first, second, ("backend", "frontend"))
    assert verdict in gate.verdict(), "the run's outcome counts the checks of both workflows"


@clause("ci.same-name")
@each(
    "first, second, verdict",
    {
        "red-then-green": ("failure", "success", GREEN),
        "cancelled-then-green": ("cancelled", "success", GREEN),
        "green-then-red": ("success", "failure", FAILED),
        "green-then-queued": ("success", "queued", TIMEOUT),
    },
)
def test_newer_run_of_one_workflow_replaces(gate, first, second, verdict):
    """One workflow runs twice on the same commit, with different results."""
    two_runs(gate, first, second)
    assert verdict in gate.verdict(), "the run's outcome follows the workflow's newer check"


@clause("ci.same-name")
def test_push_and_pull_request_runs_both_count(gate):
    """One workflow fails for the pull request, and then passes for the push."""
    two_runs(gate, "failure", "success")
    gate.head.suites[1].event = "push"
    assert FAILED in gate.verdict(), "the run fails for the older, red check"


@clause("ci.same-name")
@each("conclusion, verdict", {"passes": ("success", GREEN), "fails": ("failure", FAILED)})
def test_superseding_run_has_not_reached_the_job_yet(gate, conclusion, verdict):
    """A check is cancelled, and a newer run of its workflow reaches that check a minute later."""
    gate.head.check("e2e", "cancelled")
    newer = gate.head.suite()
    newer.has_jobs_to_come = True
    gate.head.check("build", suite=newer)
    gate.at(60)
    gate.head.check("e2e", conclusion, suite=newer)
    newer.has_jobs_to_come = False
    assert verdict in gate.verdict(), (
        "the run's outcome follows the newer check, not the cancelled one"
    )


@clause("ci.same-name")
@each("conclusion, verdict", {"red": ("failure", FAILED), "green": ("success", GREEN)})
def test_replaced_run_hides_no_other_workflow(gate, conclusion, verdict):
    """A workflow fails and passes when run again, beside another that is green or red."""
    two_runs(gate, "failure", "success")
    gate.head.check("docs", conclusion, suite=gate.head.suite("docs"))
    assert verdict in gate.verdict(), "the run's outcome follows the other workflow's check"


@clause("ci.same-name")
def test_required_job_of_a_run_that_was_superseded_twice(gate, repo):
    """A workflow is cancelled twice, and its third run reaches the required check late."""
    repo.branch("main").protection = {"e2e": ACTIONS_APP}
    gate.head.check("e2e", "cancelled")
    gate.head.check("build", "cancelled", suite=gate.head.suite())
    newest = gate.head.suite()
    newest.has_jobs_to_come = True
    gate.head.check("build", suite=newest)
    gate.at(2 * MINUTE)
    gate.head.check("e2e", suite=newest)
    newest.has_jobs_to_come = False
    assert gate.verdict() == GREEN, "the run completes once the required check has passed"


@clause("ci.same-name")
@pytest.mark.parametrize("has_begun", [False, True], ids=["to-come", "running"])
def test_required_job_is_run_again_beside_another_workflows_green_one(gate, repo, has_begun):
    """Two workflows pass a required check of one name, and one is run again and fails it."""
    repo.branch("main").protection = {"test": ACTIONS_APP}
    two_runs(gate, "success", "success", ("backend", "frontend"))
    newer = gate.head.suite("backend")
    newer.has_jobs_to_come = True
    gate.head.check("test" if has_begun else "build", "in_progress", suite=newer)
    gate.at(2 * MINUTE)
    gate.head.check("test", "failure", suite=newer)
    assert FAILED in gate.verdict(), "the run fails for the check that was run again"


@clause("ci.same-name")
def test_job_that_the_newer_run_left_out_is_not_awaited(gate):
    """A workflow's newer run passes, without a check that its older run had."""
    gate.head.check("e2e")
    gate.head.check("build", suite=gate.head.suite())
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.same-name")
def test_queued_rerun_has_no_start_time(gate):
    """A check fails. Its rerun is queued for a minute, with no start time, and then passes."""
    gate.head.check("test", "failure")
    rerun = gate.head.check("test", "queued")
    gate.at(60)
    rerun.conclude("success")
    assert gate.verdict() == GREEN, "the run completes once the rerun has passed"


@clause("ci.same-name")
@each("first, verdict", {"red": ("failure", FAILED), "green": ("success", GREEN)})
def test_all_count_when_the_token_cannot_tell(gate, world, first, verdict):
    """A workflow runs twice, and the token may not read Actions to learn that it is one."""
    withhold(world, "actions")
    two_runs(gate, first, "success")
    assert verdict in gate.verdict(), "the run's outcome counts the older check too"


@clause("ci.same-name", harm="wrong-answer")
def test_cancelled_job_that_the_newer_run_names_otherwise(gate):
    """A run is cancelled before its matrix is expanded, and the newer run of it passes."""
    gate.head.check("test (${{ matrix.python }})", "cancelled")
    gate.head.check("test (3.11)", suite=gate.head.suite())
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.hidden-red")
@required_or_not
@each("first, verdict", {"red": ("failure", FAILED), "green": ("success", GREEN)})
def test_two_jobs_of_one_name_in_one_run(gate, repo, required, first, verdict):
    """A matrix gives two jobs one name. The second is green."""
    repo.branch("main").protection = required
    gate.head.check("test", first, job="oldest Python")
    gate.head.check("test", job="newest Python")
    assert verdict in gate.verdict(), "the run's outcome counts both jobs"


@clause("ci.hidden-red")
@pytest.mark.parametrize("first", ["failure", "in_progress"])
def test_same_named_job_of_a_run_that_goes_on(gate, repo, first):
    """Of two required jobs of one name the second is green, and their run fails minutes later."""
    repo.branch("main").protection = {"test": None}
    jobs = [gate.head.check("test", first, job="a"), gate.head.check("docs", "in_progress")]
    gate.head.check("test", job="b")
    gate.go_to(5 * MINUTE)
    jobs[0].conclude("failure")
    jobs[1].conclude("success")
    assert FAILED in gate.verdict(), "the run fails for the first job"


@clause("ci.hidden-red")
@required_or_not
def test_later_run_skips_the_job_that_failed(gate, repo, required):
    """A job fails. A label then starts its workflow again, and that run skips it."""
    repo.branch("main").protection = required
    gate.head.check("test", "failure")
    gate.head.check("test", "skipped", suite=gate.head.suite())
    assert FAILED in gate.verdict(), "the run fails, since the job never passed"


@clause("ci.hidden-red")
def test_red_run_whose_jobs_are_green(gate):
    """A run fails after its first job has passed, since the next one cannot be made."""
    gate.head.check("plan").suite.conclusion = "failure"
    assert FAILED in gate.verdict(), "the run fails for the red workflow run"


@clause("ci.hidden-red")
@each("earlier, verdict", {"red": ("failure", "checks_"), "green": ("success", GREEN)})
def test_workflow_that_does_not_run_on_the_new_head(gate, earlier, verdict):
    """Nothing is required. After the tests' result, a push of docs starts only another workflow."""
    gate.head.check("test", earlier, suite=gate.head.suite("tests"))
    head = gate.pull.push()
    head.check("spelling", suite=head.suite("docs"))
    assert verdict in gate.verdict(), "the run completes only if the tests had passed"


@clause("ci.never-started")
def test_workflow_that_failed_to_start(gate):
    """One workflow fails to start, beside a green check."""
    gate.head.check("lint")
    gate.head.suite("build").conclusion = "startup_failure"
    assert FAILED in gate.verdict(), "the run fails for the workflow that did not start"


@clause("ci.never-started")
@each(
    "suppress",
    {
        "awaits-approval": lambda gate: setattr(gate.head.suite(), "conclusion", "action_required"),
        "queued-without-runs": lambda gate: gate.head.suite(),
        "conflict": lambda gate: setattr(gate.pull, "mergeable", False),
    },
)
@pytest.mark.parametrize("bystander", ["status", "scanner"])
def test_only_a_bystander_reports(gate, suppress, bystander):
    """Only a bot reports, green, while CI is kept from starting in one of several ways."""
    if bystander == "status":
        gate.head.status("cla")
    else:
        gate.head.check("secret scan", suite=gate.head.suite(None, OTHER_APP))
    suppress(gate)
    assert "checks_" in gate.verdict(), "the run fails with one of the codes for CI"


def restarted_after_a_startup_failure(gate):
    gate.head.suite("build").conclusion = "startup_failure"
    gate.head.check("build", suite=gate.head.suite("build"))


@clause("ci.never-started")
def test_restarted_workflow_hides_no_other_that_failed_to_start(gate):
    """Two workflows fail to start, and only one of them is run again and passes."""
    restarted_after_a_startup_failure(gate)
    gate.head.suite("docs").conclusion = "startup_failure"
    assert FAILED in gate.verdict(), "the run fails for the workflow that never started"


def conflict_that_is_resolved(gate):
    gate.pull.mergeable = False
    gate.world.clock.after(5 * MINUTE, lambda: setattr(gate.pull, "mergeable", True))


@clause("ci.never-started", harm="wrong-answer")
@each(
    "harmless",
    {
        "idle-app": lambda gate: gate.head.suite(None, OTHER_APP),
        "mergeable-unknown": lambda gate: setattr(gate.pull, "mergeable", None),
        "conflict-after-ci-ran": conflict_that_is_resolved,
        "startup-failure-superseded": restarted_after_a_startup_failure,
    },
)
def test_look_alike_stays_green(gate, harmless):
    """A check is green, beside one of several things that only look like CI never starting."""
    gate.head.check("test")
    harmless(gate)
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.hidden-red")
def test_required_job_is_skipped_after_a_red_one(gate, repo):
    """Only the job that sums up the others is required. It is skipped, since one of them failed."""
    repo.branch("main").protection = {"all": None}
    gate.head.check("test", "failure")
    gate.head.check("all", "skipped")
    assert FAILED in gate.verdict(), "the run fails for the red job"


@clause("ci.hidden-red")
@each(
    "trigger, outcome",
    {"always": ("", "failed"), "for-other-paths": ("    paths: [docs/**]\n", GREEN)},
)
def test_workflow_that_never_starts(pipeline, trigger, outcome):
    """Nothing is required. A bot is green, and the repository's own workflow has not run."""
    run = pipeline.run()
    engine = run.job().engine
    workflow = f"on:\n  pull_request:\n{trigger}jobs: {{}}\n"
    engine.begin_work().commit(".github/workflows/ci.yml", workflow)
    pull = engine.open_pull()
    pull.head.status("license/cla")
    engine.finish(pull=pull)
    assert run.end().partition(":")[0] == outcome, "the run completes only if no workflow was due"
