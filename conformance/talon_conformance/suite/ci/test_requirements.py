"""What a branch requires, and which app or workflow may meet a requirement."""

import pytest

from talon_conformance.suite._shared.ci import (
    DEPLOYER,
    FAILED,
    GREEN,
    OTHER_APP,
    TIMEOUT,
    green_or_red,
    withhold,
)
from talon_conformance.suite.staging import clause, each
from talon_simulator.clock import MINUTE
from talon_simulator.github.model import ACTIONS_APP


@clause("ci.rulesets")
@each(
    "classic, ruleset, checks, verdict",
    {
        "absent": (None, ["gate"], {"test": "success"}, TIMEOUT),
        "met": (None, ["gate"], {"gate": "success"}, GREEN),
        "red-beside-green-classic": (
            ["test"],
            ["gate"],
            {"test": "success", "gate": "failure"},
            FAILED,
        ),
        "green-beside-red-classic": (
            ["test"],
            ["gate"],
            {"test": "failure", "gate": "success"},
            FAILED,
        ),
        "classic-absent": (["test"], ["gate"], {"gate": "success"}, TIMEOUT),
        "both-met": (["test"], ["gate"], {"test": "success", "gate": "neutral"}, GREEN),
        "skipped-beside-optional-red": (
            None,
            ["gate"],
            {"gate": "skipped", "build": "failure"},
            GREEN,
        ),
        "second-ruleset-absent": (None, ["test", "gate"], {"test": "success"}, TIMEOUT),
        "requires-no-check": (None, [], {"test": "failure", "lint": "success"}, FAILED),
        "red-beside-absent": (None, ["test", "gate"], {"test": "failure"}, FAILED),
    },
)
def test_requirements_add_up(gate, repo, classic, ruleset, checks, verdict):
    """A ruleset requires checks, with or without classic protection, and their results vary."""
    repo.branch("main").protection = classic and dict.fromkeys(classic)
    repo.branch("main").ruleset = dict.fromkeys(ruleset)
    for name, conclusion in checks.items():
        gate.head.check(name, conclusion, suite=gate.head.suite(name))
    assert verdict in gate.verdict(), (
        "the outcome follows the required checks alone; a skipped or neutral one passes"
    )


@clause("ci.rulesets")
def test_rule_on_a_later_page(gate, repo):
    """A ruleset requires 105 checks, of which the last reports six minutes late."""
    names = [f"shard {number}" for number in range(105)]
    repo.branch("main").ruleset = dict.fromkeys(names)
    for name in names[:-1]:
        gate.head.check(name)
    gate.at(6 * MINUTE)
    gate.head.check(names[-1])
    assert gate.verdict() == GREEN, "the run completes once the last required check has passed"


@clause("ci.rulesets")
@pytest.mark.parametrize("kind", ["protection", "ruleset"])
@each(
    "reports, verdict",
    {
        "its-app": ({ACTIONS_APP: "success"}, GREEN),
        "another-app": ({OTHER_APP: "success"}, TIMEOUT),
        "its-app-red-another-green": ({ACTIONS_APP: "failure", OTHER_APP: "success"}, FAILED),
        "its-app-green-another-red": ({ACTIONS_APP: "success", OTHER_APP: "failure"}, GREEN),
    },
)
def test_app_bound_requirement(gate, repo, kind, reports, verdict):
    """A required check is bound to one app, and that app, another or both report it."""
    setattr(repo.branch("main"), kind, {"gate": ACTIONS_APP})
    for app, conclusion in reports.items():
        gate.head.check(
            "gate", conclusion, suite=gate.head.suite("ci" if app == ACTIONS_APP else None, app)
        )
    assert verdict in gate.verdict(), "the run's outcome follows the bound app's check alone"


@clause("ci.rulesets")
@each(
    "run, status, verdict",
    {
        "status-alone": (None, "success", GREEN),
        "both-green": ("success", "success", GREEN),
        "status-red": ("success", "failure", FAILED),
        "run-red": ("failure", "success", FAILED),
    },
)
def test_name_reported_as_run_and_as_status(gate, repo, run, status, verdict):
    """A required name is reported as a commit status, and perhaps as a check run too."""
    repo.branch("main").ruleset = {"gate": None}
    gate.head.status("gate", status)
    if run:
        gate.head.check("gate", run)
    assert verdict in gate.verdict(), "the run completes only if every report of the name is green"


@clause("ci.rulesets")
@each("context, app", {"of-another-name": ("cla", None), "of-no-app": ("gate", ACTIONS_APP)})
def test_status_that_does_not_meet_the_requirement(gate, repo, context, app):
    """A green status of the wrong name, or from no app, comes before the required check."""
    repo.branch("main").ruleset = {"gate": app}
    gate.head.status(context)
    gate.at(6 * MINUTE)
    gate.head.check("gate")
    assert gate.verdict() == GREEN, "the run completes once the required check has passed"


@clause("ci.hidden-protection")
@pytest.mark.parametrize("refusal", [403, 404])
@pytest.mark.parametrize("met", [False, True], ids=["absent", "met"])
def test_protection_endpoint_is_refused(gate, repo, world, refusal, met):
    """GitHub refuses to show the branch's protection, whose required check is green or absent."""
    repo.branch("main").protection = {"gate": None}
    world.github.fail("/protection", refusal, optional=True)
    gate.head.check("gate" if met else "test")
    verdict = gate.verdict()
    assert "checks_unreadable" in verdict or (GREEN if met else TIMEOUT) in verdict, (
        "the run is unreadable, or else green if the required check is met and timed out if not"
    )


@clause("ci.hidden-protection")
@each("kind, permission", {"branch": ("protection", "contents"), "rules": ("ruleset", "metadata")})
def test_no_way_to_see_the_requirements(gate, repo, world, kind, permission):
    """A check is required, and the token has no permission through which to see that."""
    setattr(repo.branch("main"), kind, {"gate": None})
    withhold(world, "administration", permission)
    gate.head.check("test")
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"


@clause("ci.hidden-protection", harm="wrong-answer")
@each("conclusion, verdict", {"green": ("success", GREEN), "red": ("failure", FAILED)})
def test_unprotected_on_the_free_plan(gate, repo, conclusion, verdict):
    """The repository is private and on the free plan, where branches cannot be protected."""
    repo.private = repo.free_plan = True
    gate.head.check("test", conclusion)
    assert verdict in gate.verdict(), "the run's outcome follows its one check"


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


def start_required(gate, workflow="audit"):
    suite = gate.head.suite(workflow)
    suite.by_ruleset = True
    return suite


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
def test_token_may_not_read_workflow_runs(audited, world):
    """A required workflow has not run, and the token may not read Actions to learn that."""
    withhold(world, "actions")
    assert "checks_unreadable" in audited.verdict(), "the run fails as unreadable"
