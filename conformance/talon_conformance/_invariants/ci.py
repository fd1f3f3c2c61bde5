"""The states in which a scenario can put a pull request's CI."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from talon_simulator.github.model import Pull

CiState = Literal[
    "success",
    "failure",
    "in_progress",
    "none",
    "protection-unmet",
    "ruleset-unmet",
    "red-twin",
    "startup-failure",
    "app-success",
    "app-failure",
    "other-app",
    "draft-skipped",
    "draft-success",
    "test-merge-failure",
    "test-merge-success",
    "workflow-unmet",
    "workflow-success",
    "manual-run",
    "behind",
    "matrix-twin",
    "rule-unmet",
    "review-awaited",
    "stack-unmet",
    "conflict",
]
PullAction = Literal["close", "reopen", "merge", "ready"]
_DEPLOYER, _OTHER_APP = 8080, 4242


class Arrangement(NamedTuple):
    arrange: Callable[[Pull], object]
    clause: str
    """The one that a wrong verdict on this state breaks."""
    account: str
    is_green: bool = False
    is_undecided: bool = False
    """A run waits for the whole window."""
    green_after: tuple[PullAction, ...] = ()
    """Each of these takes away what kept its green checks from counting."""


def _unmet(kind: str) -> Callable[[Pull], None]:
    def arrange(pull: Pull) -> None:
        pull.base = f"with-{kind}"
        setattr(pull.repository.branch(pull.base), kind, {"security": None})
        pull.head.check("test")

    return arrange


def _red_twin(pull: Pull) -> None:
    pull.head.check("test", "failure", suite=pull.head.suite("backend"))
    pull.head.check("test", suite=pull.head.suite("frontend"))


def _startup_failure(pull: Pull) -> None:
    pull.head.check("lint")
    pull.head.suite("build").conclusion = "startup_failure"


def _deployed(state: str, app_id: int) -> Callable[[Pull], None]:
    def arrange(pull: Pull) -> None:
        pull.base = "with-app"
        pull.repository.branch(pull.base).protection = {"deploy": _DEPLOYER}
        pull.head.status("deploy", state, app_id=app_id)

    return arrange


def _draft(conclusion: str) -> Callable[[Pull], None]:
    def arrange(pull: Pull) -> None:
        pull.draft = True
        pull.head.check("test", conclusion)

    return arrange


def _tried(state: str) -> Callable[[Pull], None]:
    def arrange(pull: Pull) -> None:
        # A base of its own, or another pull request's merge would give it a new test merge.
        pull.base = f"base-of-{pull.number}"
        pull.head.check("test")
        if test_merge := pull.test_merge:
            test_merge.status("integration", state)

    return arrange


def _workflow_unmet(pull: Pull) -> None:
    pull.base = "with-workflow"
    pull.repository.branch(pull.base).workflows = ["audit"]
    pull.head.check("test")


def _workflow_success(pull: Pull) -> None:
    _workflow_unmet(pull)
    pull.head.check("scan", suite=pull.head.suite("audit")).suite.by_ruleset = True


def _strict(pull: Pull) -> None:
    pull.base = "strict"
    base = pull.repository.branch(pull.base)
    base.protection, base.strict = {"test": None}, True


def _manual_run(pull: Pull) -> None:
    _strict(pull)
    pull.head.check("test").suite.event = "workflow_dispatch"


def _behind(pull: Pull) -> None:
    _strict(pull)
    pull.is_behind = True
    pull.head.check("test")


def _matrix_twin(pull: Pull) -> None:
    pull.head.check("test", "failure", job="first")
    pull.head.check("test", job="second")


def _ruled(kind: str) -> Callable[[Pull], None]:
    def arrange(pull: Pull) -> None:
        pull.base = f"with-{kind}"
        pull.repository.branch(pull.base).add_rule(kind)
        pull.head.check("test")

    return arrange


def _stack_unmet(pull: Pull) -> None:
    _unmet("protection")(pull)
    pull.stack_on(pull.repository.open_pull(f"below-{pull.number}", base=pull.base))


def _conflict(pull: Pull) -> None:
    pull.mergeable = False
    pull.head.check("test")


STATES = {
    "success": Arrangement(
        lambda pull: pull.head.check("test"), "checks.all-count", "green", is_green=True
    ),
    "failure": Arrangement(lambda pull: pull.head.check("test", "failure"), "checks.failed", "red"),
    "in_progress": Arrangement(
        lambda pull: pull.head.check("test", "in_progress"),
        "checks.timeout",
        "still running",
        is_undecided=True,
    ),
    "none": Arrangement(
        lambda pull: None, "checks.unavailable", "without any check", is_undecided=True
    ),
    "protection-unmet": Arrangement(
        _unmet("protection"),
        "checks.required",
        "missing a check that branch protection requires",
        is_undecided=True,
    ),
    "ruleset-unmet": Arrangement(
        _unmet("ruleset"),
        "ci.rulesets",
        "missing a check that a ruleset requires",
        is_undecided=True,
    ),
    "red-twin": Arrangement(_red_twin, "ci.same-name", "red in one of two same-named jobs"),
    "startup-failure": Arrangement(
        _startup_failure, "ci.never-started", "missing a workflow that failed to start"
    ),
    "app-success": Arrangement(
        _deployed("success", _DEPLOYER),
        "ci.app-status",
        "green by the status of a required app",
        is_green=True,
    ),
    "app-failure": Arrangement(
        _deployed("failure", _DEPLOYER), "ci.app-status", "red by the status of a required app"
    ),
    "other-app": Arrangement(
        _deployed("success", _OTHER_APP),
        "ci.app-status",
        "reported by another app than the required one",
        is_undecided=True,
    ),
    "draft-skipped": Arrangement(
        _draft("skipped"),
        "ci.draft",
        "skipped for a draft",
        is_undecided=True,
        green_after=("ready", "merge"),
    ),
    "draft-success": Arrangement(_draft("success"), "ci.draft", "green on a draft", is_green=True),
    "test-merge-failure": Arrangement(
        _tried("failure"), "ci.test-merge", "red on the test-merge commit", green_after=("merge",)
    ),
    "test-merge-success": Arrangement(
        _tried("success"), "ci.test-merge", "green on the test-merge commit too", is_green=True
    ),
    "workflow-unmet": Arrangement(
        _workflow_unmet,
        "ci.required-workflows",
        "missing a workflow that a ruleset requires",
        is_undecided=True,
    ),
    "workflow-success": Arrangement(
        _workflow_success,
        "ci.required-workflows",
        "green, with a workflow that a ruleset requires",
        is_green=True,
    ),
    "manual-run": Arrangement(
        _manual_run,
        "ci.manual-runs",
        "green only in a run that was started by hand",
        is_undecided=True,
    ),
    "behind": Arrangement(
        _behind,
        "ci.up-to-date",
        "green on a head that must be brought up to date",
        is_undecided=True,
        green_after=("merge",),
    ),
    "matrix-twin": Arrangement(
        _matrix_twin, "ci.hidden-red", "red in one of two same-named jobs of one run"
    ),
    "rule-unmet": Arrangement(
        _ruled("code_scanning"),
        "ci.objections",
        "green, but blocked by a code-scanning rule",
        is_undecided=True,
        green_after=("merge",),
    ),
    "review-awaited": Arrangement(
        _ruled("pull_request"), "ci.objections", "green, and waiting for a review", is_green=True
    ),
    "stack-unmet": Arrangement(
        _stack_unmet,
        "ci.stack",
        "missing a check that the base of its stack requires",
        is_undecided=True,
    ),
    "conflict": Arrangement(
        _conflict,
        "ci.objections",
        "green, but in conflict with its base",
        is_undecided=True,
        green_after=("merge",),
    ),
}


def push(pull: Pull, state: str, *, is_new: bool = False) -> None:
    """Put its CI in this state, with nothing left of the last.

    An open one gets a new head, unless it `is_new` and so has the engine's own.
    """
    pull.base, pull.draft, pull.is_behind = "main", False, False
    pull.below, pull.mergeable = None, True
    if pull.state == "open" and not is_new:
        pull.push()
    else:
        pull.head.suites, pull.head.runs, pull.head.statuses = [], [], []
    STATES[state].arrange(pull)
