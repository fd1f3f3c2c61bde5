"""Each type of rule in GitHub's schema, and what "Available rules for rulesets" says it asks."""

from typing import Any, Literal, NamedTuple

Parameters = dict[str, Any]


class RuleType(NamedTuple):
    blocks: Literal["never", "if broken", "until met"]
    parameters: Parameters = {}  # noqa: RUF012
    """Those that the schema requires."""


_PATTERN = {"operator": "starts_with", "pattern": "x"}
_QUEUE = {
    "grouping_strategy": "ALLGREEN",
    "merge_method": "MERGE",
    "check_response_timeout_minutes": 60,
    **dict.fromkeys(("max_entries_to_build", "max_entries_to_merge"), 5),
    **dict.fromkeys(("min_entries_to_merge", "min_entries_to_merge_wait_minutes"), 1),
}
_REVIEWS = {
    "required_approving_review_count": 1,
    **dict.fromkeys(("dismiss_stale_reviews_on_push", "require_code_owner_review"), False),
    **dict.fromkeys(("require_last_push_approval", "required_review_thread_resolution"), False),
}
_CODEQL = {"tool": "CodeQL", "alerts_threshold": "errors", "security_alerts_threshold": "all"}

# `required_status_checks` and `workflows` are fields of a branch. Reviews decide `pull_request`.
RULE_TYPES = {
    **dict.fromkeys(("creation", "deletion", "non_fast_forward"), RuleType("never")),
    **dict.fromkeys(("required_linear_history", "copilot_code_review"), RuleType("never")),
    "tag_name_pattern": RuleType("never", _PATTERN),
    "merge_queue": RuleType("never", _QUEUE),
    "pull_request": RuleType("never", _REVIEWS),
    "commit_message_pattern": RuleType("if broken", _PATTERN),
    "commit_author_email_pattern": RuleType("if broken", _PATTERN),
    "committer_email_pattern": RuleType("if broken", _PATTERN),
    "branch_name_pattern": RuleType("if broken", _PATTERN),
    "file_path_restriction": RuleType("if broken", {"restricted_file_paths": ["secrets/*"]}),
    "file_extension_restriction": RuleType("if broken", {"restricted_file_extensions": ["*.exe"]}),
    "max_file_path_length": RuleType("if broken", {"max_file_path_length": 255}),
    "max_file_size": RuleType("if broken", {"max_file_size": 10}),
    "update": RuleType("until met", {"update_allows_fetch_and_merge": False}),
    "required_signatures": RuleType("until met"),
    "required_deployments": RuleType("until met", {"required_deployment_environments": ["stage"]}),
    "code_scanning": RuleType("until met", {"code_scanning_tools": [_CODEQL]}),
    "code_quality": RuleType("until met", {"severity": "errors"}),
    "code_coverage": RuleType("until met"),
    "license_compliance_scanning": RuleType("until met"),
}


def type_of(name: str) -> RuleType:
    """One that GitHub may add later is taken to ask for something."""
    return RULE_TYPES.get(name, RuleType("until met"))
