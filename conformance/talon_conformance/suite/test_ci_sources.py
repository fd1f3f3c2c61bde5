"""Who may meet a requirement: an app through its status, or a workflow through its run."""

import pytest

from talon_conformance.suite.staging import clause, each
from talon_simulator.clock import MINUTE
from talon_simulator.github.model import ACTIONS_APP, ALL_PERMISSIONS

GREEN, FAILED, TIMEOUT = "completed", "checks_failed", "checks_timeout"
DEPLOYER, OTHER_APP = 8080, 4242
green_or_red = each("state, verdict", {"green": ("success", GREEN), "red": ("failure", FAILED)})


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


@clause("ci.app-status")
@green_or_red
@each("app", {"a-service": DEPLOYER, "actions": ACTIONS_APP})
def test_app_that_a_ruleset_binds_posts_a_status(gate, repo, app, state, verdict):
    """A ruleset binds a check to an app, whose status is pending and then green or red."""
    repo.branch("main").ruleset = {"deploy": app}
    gate.head.status("deploy", "pending", app_id=app)
    gate.at(2 * MINUTE)
    gate.head.status("deploy", state, app_id=app)
    assert verdict in gate.verdict(), "the run's outcome follows the app's status"


@clause("ci.app-status")
@pytest.mark.parametrize("kind", ["protection", "ruleset"])
@pytest.mark.parametrize("state", ["success", "failure"])
def test_status_of_another_app(gate, repo, kind, state):
    """Another app posts the required name, six minutes before the bound app's green status."""
    setattr(repo.branch("main"), kind, {"deploy": DEPLOYER})
    gate.head.status("deploy", state, app_id=OTHER_APP)
    gate.at(6 * MINUTE)
    gate.head.status("deploy", app_id=DEPLOYER)
    assert gate.verdict() == GREEN, "the run completes once the bound app has reported"


@clause("ci.app-status")
def test_person_overwrites_the_apps_red_status(gate, repo):
    """The bound app's status is red, and a person's token posts a green one over it."""
    repo.branch("main").protection = {"deploy": DEPLOYER}
    gate.head.status("deploy", "failure", app_id=DEPLOYER)
    gate.head.status("deploy")
    assert "checks_" in gate.verdict(), "the run fails with one of the codes for CI"


@clause("ci.app-status")
def test_red_status_beside_the_apps_green_check_run(gate, repo):
    """The bound app reports the required name twice: as a green check run and a red status."""
    repo.branch("main").protection = {"deploy": DEPLOYER}
    gate.head.check("deploy", suite=gate.head.suite(None, DEPLOYER))
    gate.head.status("deploy", "failure", app_id=DEPLOYER)
    assert FAILED in gate.verdict(), "the run fails for the red status"


def start_required(gate, workflow="audit"):
    suite = gate.head.suite(workflow)
    suite.by_ruleset = True
    return suite


@pytest.fixture
def audited(gate, repo):
    """A gate whose required check is green, and whose base requires the workflow `audit` too."""
    repo.branch("main").protection = {"test": None}
    repo.branch("main").workflows = ["audit"]
    gate.head.check("test")
    return gate


@clause("ci.required-workflows")
@pytest.mark.parametrize("protected", [False, True], ids=["alone", "beside-a-required-check"])
def test_required_workflow_never_runs(audited, repo, protected):
    """A ruleset requires a workflow that never runs, beside a green check."""
    if not protected:
        repo.branch("main").protection = None
    verdict = audited.verdict()
    assert TIMEOUT in verdict, "the run fails as timed out"
    assert "audit" in verdict, "the run's reason names the workflow"


@clause("ci.required-workflows")
@green_or_red
def test_required_workflow_is_awaited_and_decides(audited, state, verdict):
    """The required workflow starts after two minutes, and gets to its last job after six."""
    audited.at(2 * MINUTE)
    suite = start_required(audited)
    suite.has_jobs_to_come = True
    audited.head.check("fetch", suite=suite)
    audited.at(6 * MINUTE)
    audited.head.check("scan", state, suite=suite)
    suite.has_jobs_to_come = False
    assert verdict in audited.verdict(), "the run's outcome follows the required workflow"


@clause("ci.required-workflows")
def test_required_workflow_fails_to_start(audited):
    """The required workflow fails to start, and so has no check run."""
    start_required(audited).conclusion = "startup_failure"
    assert FAILED in audited.verdict(), "the run fails for the required workflow"


@clause("ci.required-workflows")
@each(
    "first, second, verdict",
    {"to-green": ("failure", "success", GREEN), "to-red": ("success", "failure", FAILED)},
)
def test_required_workflow_runs_twice(audited, first, second, verdict):
    """The required workflow runs twice on the head, with opposite results."""
    for state in (first, second):
        audited.head.check("scan", state, suite=start_required(audited))
    assert verdict in audited.verdict(), "the run's outcome follows the newer run"


@clause("ci.required-workflows")
@each(
    "start",
    {
        "another-required-one": lambda gate: start_required(gate, "licences"),
        "own-file-of-that-name": lambda gate: gate.head.suite("audit"),
    },
)
def test_look_alike_does_not_meet_a_required_workflow(audited, start):
    """A workflow passes that is not the one which the ruleset requires."""
    audited.head.check("audit", suite=start(audited))
    assert TIMEOUT in audited.verdict(), "the run fails as timed out"


@clause("ci.required-workflows")
def test_token_may_not_read_workflow_runs(audited, repo, world):
    """A required workflow has not run, and the token may not read Actions to learn that."""
    repo.private = True
    world.github.tokens[world.github.token].permissions = ALL_PERMISSIONS - {"actions"}
    assert "checks_unreadable" in audited.verdict(), "the run fails as unreadable"


@clause("ci.manual-runs")
@each(
    "event, verdict",
    {
        "by-hand": ("workflow_dispatch", TIMEOUT),
        "on-a-schedule": ("schedule", TIMEOUT),
        "push": ("push", GREEN),
        "pull-request-target": ("pull_request_target", GREEN),
    },
)
def test_required_job_passes_in_a_run_of_another_event(gate, repo, event, verdict):
    """The required job passes only in a run that something other than the pull request started."""
    repo.branch("main").protection = {"test": None}
    gate.head.check("test").suite.event = event
    assert verdict in gate.verdict(), "the run completes only if GitHub counts that event's jobs"


@clause("ci.manual-runs")
@each("status", {"not-found": 404, "forbidden": 403})
def test_manual_run_while_the_list_of_runs_is_refused_once(gate, repo, world, status):
    """The token may read that list, and only the list says what started a run."""
    repo.branch("main").protection = {"test": None}
    gate.head.check("test").suite.event = "workflow_dispatch"
    world.github.fail("/actions/runs", status, times=1, optional=True)
    assert GREEN not in gate.verdict(), "the run does not complete"


@clause("ci.manual-runs")
def test_red_manual_run_beside_a_green_required_job(gate, repo):
    """The required job passes for the pull request, and fails in a run started by hand."""
    repo.branch("main").protection = {"test": None}
    gate.head.check("test")
    gate.head.check("test", "failure", suite=gate.head.suite()).suite.event = "workflow_dispatch"
    assert gate.verdict() == GREEN, "the run completes"
