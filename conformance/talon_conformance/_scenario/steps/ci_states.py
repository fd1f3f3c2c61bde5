"""Puts a pull request's CI into each state that a scenario can name."""

from typing import Literal, assert_never, get_args

from talon_simulator import events
from talon_simulator.github.model import Pull

_OtherGreen = Literal[
    "app-success", "draft-success", "test-merge-success", "workflow-success", "review-awaited"
]
CiState = Literal[events.CiState, _OtherGreen]
GREEN = ("success", *get_args(_OtherGreen))
RED = ("failure", "red-twin", "startup-failure", "app-failure", "test-merge-failure", "matrix-twin")
"""In a state that is neither green nor red, a run waits until its time for CI is up."""
_DEPLOYER, _OTHER_APP = 8080, 4242


def push(pull: Pull, state: CiState) -> None:
    """Leave nothing of the last state. An open pull request gets a new head."""
    pull.base, pull.draft, pull.is_behind = "main", False, False
    pull.below, pull.mergeable = None, True
    if pull.state == "open":
        pull.push()
    else:
        pull.head.suites, pull.head.runs, pull.head.statuses = [], [], []
    arrange(pull, state)


def arrange(pull: Pull, state: CiState) -> None:
    """For a head that has no checks yet. Each kind of rule is on a base branch of its own."""
    head, branch = pull.head, pull.repository.branch
    match state:
        case "none":
            pass
        case "success" | "failure" | "in_progress":
            head.check("test", state)
        case "protection-unmet" | "ruleset-unmet":
            rule = state.removesuffix("-unmet")
            pull.base = f"with-{rule}"
            setattr(branch(pull.base), rule, {"security": None})
            head.check("test")
        case "stack-unmet":
            arrange(pull, "protection-unmet")
            pull.stack_on(pull.repository.open_pull(f"below-{pull.number}", base=pull.base))
        case "red-twin":
            head.check("test", "failure", suite=head.suite("backend"))
            head.check("test", suite=head.suite("frontend"))
        case "matrix-twin":
            head.check("test", "failure", job="first")
            head.check("test", job="second")
        case "startup-failure":
            head.check("lint")
            head.suite("build").conclusion = "startup_failure"
        case "app-success" | "app-failure" | "other-app":
            pull.base = "with-app"
            branch(pull.base).protection = {"deploy": _DEPLOYER}
            app_id = _OTHER_APP if state == "other-app" else _DEPLOYER
            head.status("deploy", "failure" if state == "app-failure" else "success", app_id=app_id)
        case "draft-skipped" | "draft-success":
            pull.draft = True
            head.check("test", state.removeprefix("draft-"))
        case "test-merge-failure" | "test-merge-success":
            # Or another pull request's merge would give it a new test merge.
            pull.base = f"base-of-{pull.number}"
            head.check("test")
            if test_merge := pull.test_merge:
                test_merge.status("integration", state.removeprefix("test-merge-"))
        case "workflow-unmet" | "workflow-success":
            pull.base = "with-workflow"
            branch(pull.base).workflows = ["audit"]
            head.check("test")
            if state == "workflow-success":
                head.check("scan", suite=head.suite("audit")).suite.by_ruleset = True
        case "manual-run" | "behind":
            pull.base, pull.is_behind = "strict", state == "behind"
            branch(pull.base).protection, branch(pull.base).strict = {"test": None}, True
            suite = head.check("test").suite
            if state == "manual-run":
                suite.event = "workflow_dispatch"
        case "rule-unmet" | "review-awaited":
            rule = "code_scanning" if state == "rule-unmet" else "pull_request"
            pull.base = f"with-{rule}"
            branch(pull.base).add_rule(rule)
            head.check("test")
        case "conflict":
            pull.mergeable = False
            head.check("test")
        case _:
            assert_never(state)
