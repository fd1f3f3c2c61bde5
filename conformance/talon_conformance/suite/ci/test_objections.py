"""Why GitHub would not merge a pull request whose required checks are green."""

import pytest

from talon_conformance.suite._shared.ci import FAILED, GREEN, TIMEOUT, withhold
from talon_conformance.suite.gate import WINDOW
from talon_conformance.suite.staging import clause, each
from talon_simulator.clock import MINUTE

RULES = ["code_scanning", "required_deployments", "max_file_size", "a_rule_of_next_year"]


@pytest.fixture
def main(gate, repo):
    """The base branch, whose one required check has passed."""
    repo.branch("main").ruleset = {"test": None}
    gate.head.check("test")
    return repo.branch("main")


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
    withhold(gate.world, "administration")
    assert verdict in gate.verdict(), "the run completes, or names the protection if GitHub objects"


@clause("ci.objections")
def test_conflict_after_green_ci(gate, main):
    """The required check is green, and the pull request then conflicts with its base."""
    gate.pull.mergeable = False
    assert "conflict" in gate.verdict(), "the run fails, and says that there is a conflict"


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


@clause("ci.manual-runs")
@pytest.mark.parametrize("review", [False, True], ids=["alone", "beside-a-review"])
def test_run_by_hand_that_the_token_cannot_tell(gate, main, review):
    """The required job passed only in a run started by hand, and the token may not read Actions."""
    gate.head.suites[0].event = "workflow_dispatch"
    withhold(gate.world, "actions")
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


@clause("ci.up-to-date")
@pytest.mark.parametrize("kind", ["protection", "ruleset"])
@each("strict, verdict", {"strict": (True, "checks_"), "loose": (False, GREEN)})
def test_head_is_behind_its_base(gate, repo, kind, strict, verdict):
    """The head has passed its required check but is behind the base, which may forbid that."""
    setattr(repo.branch("main"), kind, {"test": None})
    repo.branch("main").strict, gate.pull.is_behind = strict, True
    gate.head.check("test")
    assert verdict in gate.verdict(), "the run completes only if the base allows a head that lags"


@clause("ci.up-to-date")
def test_head_is_brought_up_to_date(gate, repo):
    """A head that is behind its strict base is updated late in the wait, and passes again."""
    repo.branch("main").protection = {"test": None}
    repo.branch("main").strict = gate.pull.is_behind = True
    gate.head.check("test")
    gate.at(WINDOW - 5 * MINUTE)
    gate.pull.is_behind = False
    gate.pull.push().check("test")
    assert gate.verdict() == GREEN, "the run completes"
