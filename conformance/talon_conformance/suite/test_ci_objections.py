"""What GitHub itself holds against a pull request whose required checks look green."""

import pytest

from talon_conformance.suite.staging import clause, each
from talon_simulator.clock import MINUTE
from talon_simulator.github.model import ALL_PERMISSIONS

GREEN, FAILED = "completed", "checks_failed"
required_or_not = each("required", {"unprotected": None, "required": {"test": None}})
RULES = ["code_scanning", "required_deployments", "max_file_size", "a_rule_of_next_year"]


@pytest.fixture
def main(gate, repo):
    """The base branch, whose one required check has passed."""
    repo.branch("main").ruleset = {"test": None}
    gate.head.check("test")
    return repo.branch("main")


def withhold(gate, permission):
    gate.pull.repository.private = True
    github = gate.world.github
    github.tokens[github.token].permissions = ALL_PERMISSIONS - {permission}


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


@clause("ci.same-name", harm="wrong-answer")
def test_cancelled_job_that_the_newer_run_names_otherwise(gate):
    """A run is cancelled before its matrix is expanded, and the newer run of it passes."""
    gate.head.check("test (${{ matrix.python }})", "cancelled")
    gate.head.check("test (3.11)", suite=gate.head.suite())
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.objections")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("review", [False, True], ids=["alone", "beside-a-review"])
def test_unmet_rule(gate, main, rule, review):
    """The required check is green, and GitHub blocks the pull request for another rule."""
    main.add_rule(rule)
    gate.pull.rule_results[rule] = False
    if review:
        main.add_rule("pull_request")
    verdict = gate.verdict()
    assert "checks_" in verdict, "the run fails with one of the codes for CI"
    assert rule in verdict, "the run's reason names the rule"


@clause("ci.objections")
@pytest.mark.parametrize("rule", RULES)
def test_rule_that_is_met_late(gate, main, rule):
    """A rule is met five minutes after the required check has passed."""
    main.add_rule(rule)
    gate.pull.rule_results[rule] = False
    gate.at(5 * MINUTE)
    gate.pull.rule_results[rule] = True
    assert gate.verdict() == GREEN, "the run completes once GitHub would merge"


@clause("ci.objections")
@each("hide", {"draft": {"draft": True}, "not-worked-out": {"mergeable": None}})
def test_unmet_rule_about_which_github_is_silent(gate, main, hide):
    """Code scanning is unmet, and GitHub's state for the pull request does not show that."""
    main.add_rule("code_scanning")
    vars(gate.pull).update(hide)
    assert "checks_" in gate.verdict(), "the run fails with one of the codes for CI"


def with_harmless_rules(branch):
    for rule in ("pull_request", "deletion", "non_fast_forward", "required_linear_history"):
        branch.add_rule(rule)


@clause("ci.objections")
@each(
    "require",
    {
        "ruleset": with_harmless_rules,
        "protection": lambda branch: setattr(branch, "required_reviews", 1),
        "code-owner": lambda branch: branch.add_rule(
            "pull_request", required_approving_review_count=0, require_code_owner_review=True
        ),
        "no-thread-to-resolve": lambda branch: branch.add_rule(
            "pull_request", required_review_thread_resolution=True
        ),
    },
)
def test_only_a_review_is_missing(gate, main, require):
    """The required check is green, and GitHub blocks the pull request until someone approves."""
    require(main)
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.objections")
def test_approved_and_still_blocked(gate, main):
    """The one required review is there, and GitHub blocks for an open conversation."""
    main.add_rule("pull_request", required_review_thread_resolution=True)
    gate.pull.reviews["octocat"], gate.pull.threads = "APPROVED", [False]
    assert "checks_" in gate.verdict(), "the run fails with one of the codes for CI"


@clause("ci.objections")
@each("reviews, verdict", {"blocked": (1, "protection"), "clean": (0, GREEN)})
def test_protection_that_the_token_may_not_read(gate, main, reviews, verdict):
    """The branch has classic protection, of which the token sees only the required checks."""
    main.protection, main.required_reviews = {"test": None}, reviews
    withhold(gate, "administration")
    assert verdict in gate.verdict(), "the run completes, or names the protection if GitHub objects"


@clause("ci.objections")
def test_conflict_after_green_ci(gate, main):
    """The required check is green, and the pull request then conflicts with its base."""
    gate.pull.mergeable = False
    assert "conflict" in gate.verdict(), "the run fails, and says that there is a conflict"


@clause("ci.manual-runs")
@pytest.mark.parametrize("review", [False, True], ids=["alone", "beside-a-review"])
def test_run_by_hand_that_the_token_cannot_tell(gate, main, review):
    """The required job passed only in a run started by hand, and the token may not read Actions."""
    gate.head.suites[0].event = "workflow_dispatch"
    withhold(gate, "actions")
    if review:
        main.add_rule("pull_request")
    assert "checks_" in gate.verdict(), "the run fails with one of the codes for CI"


@clause("ci.stack")
@each(
    "state, verdict",
    {"absent": (None, "checks_timeout"), "red": ("failure", FAILED), "green": ("success", GREEN)},
)
def test_layer_of_a_stack(gate, repo, state, verdict):
    """The pull request's base is an unprotected layer of a stack whose base requires a check."""
    repo.branch("main").protection = {"security": None}
    below = repo.open_pull("groundwork")
    below.head.check("security")
    gate.pull.stack_on(below)
    gate.head.check("lint")
    if state:
        gate.head.check("security", state)
    assert verdict in gate.verdict(), "the run's outcome follows the check that main requires"


@clause("ci.stack")
def test_draft_layer_of_a_stack(gate, repo):
    """A layer lacks the check that its stack's base requires. GitHub only calls it a draft."""
    repo.branch("main").protection = {"security": None}
    gate.pull.stack_on(repo.open_pull("groundwork"))
    gate.pull.draft = True
    gate.head.check("lint")
    assert "security" in gate.verdict(), "the run fails, and names the check that main requires"
