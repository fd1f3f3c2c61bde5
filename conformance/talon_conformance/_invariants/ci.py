"""The states in which a scenario can put a pull request's CI. Only `success` is green."""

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
]


class Arrangement(NamedTuple):
    arrange: Callable[[Pull], object]
    clause: str
    """The one that a wrong verdict on this state breaks."""
    account: str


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


STATES = {
    "success": Arrangement(lambda pull: pull.head.check("test"), "checks.all-count", "green"),
    "failure": Arrangement(lambda pull: pull.head.check("test", "failure"), "checks.failed", "red"),
    "in_progress": Arrangement(
        lambda pull: pull.head.check("test", "in_progress"), "checks.timeout", "still running"
    ),
    "none": Arrangement(lambda pull: None, "checks.unavailable", "without any check"),
    "protection-unmet": Arrangement(
        _unmet("protection"), "checks.required", "missing a check that branch protection requires"
    ),
    "ruleset-unmet": Arrangement(
        _unmet("ruleset"), "ci.rulesets", "missing a check that a ruleset requires"
    ),
    "red-twin": Arrangement(_red_twin, "ci.same-name", "red in one of two same-named jobs"),
    "startup-failure": Arrangement(
        _startup_failure, "ci.never-started", "missing a workflow that failed to start"
    ),
}
