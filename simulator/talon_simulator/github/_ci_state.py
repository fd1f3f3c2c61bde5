"""The true state of a pull request's CI, which a target has to work out from the API.

Where GitHub's rules leave room for two readings, the state is `success`: it is used to accuse a
target of a false green.
"""

import copy
from typing import Literal

from talon_simulator.events import CiState
from talon_simulator.github import _merging
from talon_simulator.github._merging import Report
from talon_simulator.github.model import Branch, Pull, Suite


def ci_state(pull: Pull) -> CiState | Literal["closed"]:
    if pull.state != "open" and not pull.merge_commit:
        return "closed"
    trunk = pull.repository.branches.get(pull.trunk) or Branch(pull.head)
    head, test_merge = list(_merging.reports_on(pull.head)), _on_test_merge(pull)
    if trunk.protection or trunk.ruleset or trunk.workflows:
        obstacle = _unmet_requirement(pull, trunk, head, test_merge)
    else:
        obstacle = _bad_check(pull, head, test_merge)
    return obstacle or (_objection(pull, trunk) if pull.state == "open" else None) or "success"


def _on_test_merge(pull: Pull) -> list[Report]:
    # On a copy, since asking for the test merge makes one, and the pull request keeps that.
    commit = copy.copy(pull).test_merge if pull.has_test_merge else None
    # GitHub may no longer show that of a merged or conflicting one, so it can only count in favour.
    is_shown = pull.state == "open" and pull.mergeable
    return [it for it in _merging.reports_on(commit) if is_shown or it.is_good] if commit else []


def _unmet_requirement(
    pull: Pull, trunk: Branch, head: list[Report], test_merge: list[Report]
) -> CiState | None:
    for context, app_id in [*(trunk.protection or {}).items(), *(trunk.ruleset or {}).items()]:
        on_merge, on_head = (
            [it for it in reports if it.meets(context, app_id)] for reports in (test_merge, head)
        )
        if met_by := on_merge or on_head:
            if not all(it.is_good for it in met_by):
                return "app-failure" if app_id else _kind_of_red(met_by)
        elif pull.below:
            return "stack-unmet"
        elif app_id:
            return "other-app"
        elif any(run.name == context for run in pull.head.runs):
            return "manual-run"
        else:
            return "protection-unmet" if context in (trunk.protection or {}) else "ruleset-unmet"
    return None if _merging.meets_workflows(pull, trunk) else "workflow-unmet"


def _bad_check(pull: Pull, head: list[Report], test_merge: list[Report]) -> CiState | None:
    current = [it for it in head if not (it.suite and _is_superseded(it.suite, pull))]
    if not all(it.is_good for it in current):
        return _kind_of_red(current)
    if not all(it.is_good for it in test_merge):
        return "test-merge-failure" if any(it.is_final for it in test_merge) else "in_progress"
    latest = {suite.workflow or suite.id: suite for suite in pull.head.suites}
    if any(suite.conclusion == "startup_failure" for suite in latest.values()):
        return "startup-failure"
    return None if pull.head.runs or head or test_merge or pull.merge_commit else "none"


def _is_superseded(suite: Suite, pull: Pull) -> bool:
    """A workflow's newer run replaces the whole of its older one, whatever it names its jobs."""
    kind = suite.workflow, suite.by_ruleset, suite.event
    newer = (it for it in pull.head.suites if it.workflow and it.id > suite.id)
    return any((it.workflow, it.by_ruleset, it.event) == kind for it in newer)


def _kind_of_red(reports: list[Report]) -> CiState:
    red = next((it for it in reports if it.is_final and not it.is_good), None)
    if red is None:
        return "in_progress"
    twin = next((it for it in reports if it.is_good and it.name == red.name), None)
    if twin is None:
        return "failure"
    return "matrix-twin" if twin.suite is red.suite else "red-twin"


def _objection(pull: Pull, trunk: Branch) -> CiState | None:
    latest = {run.name: run.conclusion for run in pull.head.runs}
    if pull.draft and "skipped" in latest.values():
        return "draft-skipped"
    if pull.mergeable is False:
        return "conflict"
    if _merging.is_behind(pull, trunk):
        return "behind"
    return None if _merging.meets_rules(pull, trunk) else "rule-unmet"
