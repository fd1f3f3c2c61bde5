"""Rebuilds a real pull request in the model, and compares the `mergeable_state` of the two."""

import itertools
from typing import Any

from talon_conformance._calibrate.findings import Findings
from talon_conformance._calibrate.github_model import Model
from talon_conformance._project.reading import table
from talon_conformance.errors import BadInput
from talon_simulator.github.model import ACTIONS_APP, Branch, Commit, Suite

STATES = ("clean", "has_hooks", "unstable", "blocked", "behind", "dirty", "draft", "unknown")
_NEEDED = ("check-runs", "status", "branch", "rules")
_PAGED = {"check-runs": "check_runs", "status": "statuses"}
_DECIDING_REVIEWS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")

Saved = dict[str, list[Any]]
"""The bodies in one folder, by their kind."""


def compare(saved: Saved, folder: str, findings: Findings) -> None:
    for pull in saved["pull"]:
        if (real := pull.get("mergeable_state")) not in STATES or pull.get("state") != "open":
            continue
        try:
            if lack := _lack_of(saved, pull):
                findings.notes.append(f"To compare mergeable_state, {folder} needs {lack}.")
                continue
            # No answer says whether it is behind, or meets each rule, so try every way.
            ways = itertools.product((False, True), repeat=2)
            models = [_rebuilt(saved, pull, is_behind=a, is_met=b) for a, b in ways]
            possible = {it.answer("pull")["mergeable_state"] for it in models}
        except (KeyError, TypeError, AttributeError, ValueError):
            if not findings.differences:
                raise BadInput(f"{folder}: an answer's JSON is not as GitHub sends it") from None
            findings.notes.append(f"In {folder}, the answers differ too much to rebuild them.")
            continue
        real = "clean" if real == "has_hooks" else real
        if real not in possible:
            ours = " or ".join(sorted(possible))
            findings.differs(f"mergeable_state is {real}, and the model says {ours}", folder)
        _weigh_guesses(saved, pull, real, possible, findings)


def _lack_of(saved: Saved, pull: Any) -> str:
    if pull["draft"] or not pull["mergeable"]:  # then nothing else counts
        return ""
    if len(saved["pull"]) > 1:
        return "a folder for each pull request"
    if "stack" in pull:
        return "a pull request that is in no stack"
    if missing := [it for it in _NEEDED if not saved[it]]:
        return f"the answers for {', '.join(missing)}"
    for kind, key in _PAGED.items():
        if len(_rows(saved, kind, key)) < saved[kind][0].get("total_count", 0):
            return f"every page of {kind}; save it with --paginate"
    commits = [it["head_sha"] for it in _rows(saved, "check-runs", "check_runs")]
    if {*commits, *(it["sha"] for it in saved["status"])} != {pull["head"]["sha"]}:
        return "the check runs and status of the pull request's head, and of no other commit"
    if saved["branch"][0]["name"] != pull["base"]["ref"]:
        return "the answer for the pull request's base branch"
    return ""


def _rows(saved: Saved, kind: str, key: str | None = None) -> list[Any]:
    return [row for page in saved[kind] for row in (page[key] if key else page)]


def _rebuilt(saved: Saved, real: Any, *, is_behind: bool, is_met: bool) -> Model:
    """`is_met` stands for every requirement whose state the answers do not show."""
    model = Model()
    pull, branch = model.pull, model.branch
    pull.draft, pull.mergeable, pull.is_behind = real["draft"], real["mergeable"], is_behind
    _add_checks(saved, pull.head)
    _add_protection(saved, branch, is_met=is_met)
    for rule in _rows(saved, "rules"):
        kind, parameters = rule["type"], table(rule, "parameters")
        if kind == "required_status_checks":
            required = {it["context"]: it.get("integration_id") for it in parameters[kind]}
            branch.ruleset = (branch.ruleset or {}) | required
            branch.strict |= bool(parameters.get("strict_required_status_checks_policy"))
        else:
            branch.rules[kind] = parameters
    pull.rule_results, pull.threads = dict.fromkeys(branch.rules, is_met), [is_met]
    if not saved["reviews"] and is_met:
        pull.reviews = dict.fromkeys(map(str, range(10)), "APPROVED")  # GitHub demands 10 at most
    for review in _rows(saved, "reviews"):
        if review["state"] in _DECIDING_REVIEWS:
            pull.reviews[table(review, "user").get("login", "")] = review["state"]
    return model


def _add_checks(saved: Saved, head: Commit) -> None:
    started = {it["check_suite_id"]: it for it in _rows(saved, "workflow-runs", "workflow_runs")}
    suites: dict[object, Suite] = {}
    for run in sorted(_rows(saved, "check-runs", "check_runs"), key=lambda it: it["id"]):
        if (key := table(run, "check_suite").get("id")) not in suites:
            workflow = started.get(key, {})
            app_id = table(run, "app").get("id", ACTIONS_APP)
            suites[key] = head.suite(workflow.get("path"), app_id)
            suites[key].event = workflow.get("event", "pull_request")
        head.check(run["name"], run["conclusion"] or "in_progress", suite=suites[key])
    for status in _rows(saved, "status", "statuses"):
        # An app shows only in the address of its logo.
        logo = (status.get("avatar_url") or "").partition("/in/")[2].partition("?")[0]
        head.status(status["context"], status["state"], app_id=int(logo) if logo else None)


def _add_protection(saved: Saved, branch: Branch, *, is_met: bool) -> None:
    summary = table(next(iter(saved["branch"]), {}), "protection")
    whole = next(iter(saved["protection"]), None)
    policy = table(whole or summary, "required_status_checks")
    required = dict.fromkeys(policy.get("contexts", []))
    required |= {it["context"]: it["app_id"] for it in policy.get("checks", [])}
    branch.protection = {name: None if app == -1 else app for name, app in required.items()} or None
    if whole:
        reviews = table(whole, "required_pull_request_reviews")
        branch.required_reviews = reviews.get("required_approving_review_count", 0)
        branch.strict = bool(policy.get("strict"))
    elif summary.get("enabled"):  # only an administrator can read the rest of it
        branch.strict, branch.required_reviews = True, 0 if is_met else 1


def _weigh_guesses(
    saved: Saved, pull: Any, real: str, possible: set[str], findings: Findings
) -> None:
    """Only where nothing but the guessed point can explain the state."""
    if real not in ("clean", "unstable", "blocked"):
        return
    model = _rebuilt(saved, pull, is_behind=False, is_met=True)
    branch, head = model.branch, model.pull.head
    exact = {it.context for it in head.statuses} | {it.name for it in head.runs}
    required = {*(branch.protection or {}), *(branch.ruleset or {})}
    folded = {it.context.lower() for it in head.statuses}
    if "blocked" not in possible and any(it.lower() in folded for it in required - exact):
        findings.weigh("context-case", holds=real != "blocked")
    if model.answer("pull")["mergeable_state"] == "blocked":
        branch.rules.clear()
        if model.answer("pull")["mergeable_state"] != "blocked":
            findings.weigh("unmet-rule", holds=real == "blocked")
