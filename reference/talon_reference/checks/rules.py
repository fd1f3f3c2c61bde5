"""What a branch requires of a pull request, and what GitHub may still hold against a green one."""

from dataclasses import dataclass
from urllib.parse import quote

from talon_reference.checks.shapes import (
    Branch,
    Protection,
    Pull,
    RequiredWorkflow,
    Requirement,
    Review,
    Reviewing,
    Rule,
)
from talon_reference.github.client import GitHub, GitHubError

# The rules that are judged from checks or reviews, or that no pull request can break. Any other,
# even one that GitHub adds later, is met only if GitHub says that it would merge.
_JUDGED = ("required_status_checks", "workflows", "pull_request", "required_pull_request_reviews")
_HARMLESS = (
    *("creation", "deletion", "non_fast_forward", "required_linear_history", "tag_name_pattern"),
    *("merge_queue", "copilot_code_review", "enforce_admins", "block_creations"),
    *("allow_force_pushes", "allow_deletions", "allow_fork_syncing"),
)
_CONVERSATIONS = "required_conversation_resolution"


@dataclass(frozen=True)
class Rules:
    checks: list[Requirement]
    workflows: list[RequiredWorkflow]
    of_rulesets: list[Rule]
    has_protection: bool
    """The classic kind, of which only an administrator can read more than the checks."""


async def read_rules(github: GitHub, repo: str, pull: Pull) -> Rules:
    trunk = quote(pull.trunk, safe="")
    try:
        branch = await github.get(f"/repos/{repo}/branches/{trunk}", Branch)
    except GitHubError as error:
        if not (pull.merged and error.says("branch not found")):
            raise
        branch = Branch(protected=False)  # deleted since the merge
    classic, checks = branch.protection.required_status_checks, []
    if classic.enforcement_level != "off":
        checks = classic.checks or [Requirement(context=name) for name in classic.contexts]
    try:
        rules = await github.get_all(f"/repos/{repo}/rules/branches/{trunk}", Rule)
    except GitHubError as error:
        # On the free plan a private repository can have neither rules nor protection.
        if branch.protected or not error.is_refusal:
            raise
        rules = []
    by_rules = [
        Requirement(context=check.context, app_id=check.integration_id)
        for rule in rules
        for check in rule.parameters.required_status_checks
    ]
    workflows = [workflow for rule in rules for workflow in rule.parameters.workflows]
    return Rules(
        list(dict.fromkeys(checks + by_rules)),
        list(dict.fromkeys(workflows)),
        rules,
        branch.protection.enabled or bool(checks),
    )


async def objection(
    github: GitHub, repo: str, pull: Pull, rules: Rules, doubts: list[str]
) -> str | None:
    """Why a pull request whose checks have passed is not green. `doubts` are about the checks."""
    if not pull.is_open or pull.would_merge:
        return None
    kinds = [rule.type for rule in rules.of_rulesets]
    if pull.mergeable_state in ("draft", "unknown"):
        unproven = doubts + _unproven(kinds, pull)
        silent = f"GitHub calls it {pull.mergeable_state}, and so does not say whether it meets"
        return f"{silent}: {', '.join(unproven)}" if unproven else None
    reviewing: list[Reviewing] = [rule.parameters for rule in rules.of_rulesets]
    if rules.has_protection:
        path = f"/repos/{repo}/branches/{quote(pull.trunk, safe='')}/protection"
        try:
            protection = await github.get(path, Protection)
        except GitHubError as error:
            if not error.is_refusal:
                raise
            doubts = [
                *doubts,
                "branch protection, which needs a token that may read Administration",
            ]
        else:
            kinds += protection.settings_in_force
            reviewing.append(protection.required_pull_request_reviews)
    if any(each.required_review_thread_resolution for each in reviewing):
        kinds.append(_CONVERSATIONS)
    if unproven := doubts + _unproven(kinds, pull):
        return f"GitHub calls it {pull.mergeable_state}, and it may not meet: {', '.join(unproven)}"
    if pull.mergeable_state == "blocked" and await _awaits_review(github, repo, pull, reviewing):
        return None
    return f"GitHub calls it {pull.mergeable_state}, for no rule that can be read"


def _unproven(kinds: list[str], pull: Pull) -> list[str]:
    met = (*_JUDGED, *_HARMLESS, *([_CONVERSATIONS] if pull.review_comments == 0 else []))
    return [f"the rule {kind}" for kind in dict.fromkeys(kinds) if kind not in met]


async def _awaits_review(github: GitHub, repo: str, pull: Pull, asked: list[Reviewing]) -> bool:
    needed = max((each.required_approving_review_count for each in asked), default=0)
    # Whose approval counts for these, only GitHub knows.
    if any(each.names_reviewers for each in asked):
        return True
    if not needed:
        return False
    reviews = await github.get_all(f"/repos/{repo}/pulls/{pull.number}/reviews", Review)
    latest = list({it.user: it.state for it in reviews if it.state != "COMMENTED"}.values())
    return "CHANGES_REQUESTED" in latest or latest.count("APPROVED") < needed
