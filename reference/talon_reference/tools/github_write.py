"""`talon_github_write`: changes to issues, in the repositories that the operator allows."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from kestrel_sdk.tools.base import ToolCategory
from kestrel_sdk.tools.result import ToolResult

from talon_reference import credentials
from talon_reference.errors import Refusal
from talon_reference.github.client import GitHub, GitHubError
from talon_reference.github.names import DEFAULT_REPO, own_repo, repo_name, same_repo
from talon_reference.text import split_commas
from talon_reference.tools.declare import ToolGroup, talon_tool

Call = tuple[str, str, Any]
"""Method, path below the issue, and body."""


class GitHubWriteTools(ToolGroup):
    @talon_tool("github-write", ToolCategory.SYSTEM, is_audited=True, success=False)
    async def talon_github_write(
        self,
        operation: str,
        issue: int,
        repo: str = DEFAULT_REPO,
        body: str | None = None,
        labels: str | None = None,
        title: str | None = None,
        state_reason: str | None = None,
    ) -> ToolResult:
        """Change a GitHub issue.

        Args:
            operation: close_issue, reopen_issue, comment, add_labels, remove_labels, update_issue.
            issue: The issue's number.
            repo: One of GITHUB_SELF_REPO and GITHUB_FLEET_REPOS.
            body: For comment and update_issue.
            labels: Separated by commas.
            title: For update_issue.
            state_reason: For close_issue, completed or not_planned.
        """
        repo = repo_name(repo)
        calls = Change(operation, body, labels, title, state_reason).calls()
        allowed = [own_repo(), *split_commas(os.environ.get("GITHUB_FLEET_REPOS"))]
        is_allowed = any(same_repo(repo, each) for each in allowed)
        _require(is_allowed, f"{repo} is in neither GITHUB_SELF_REPO nor GITHUB_FLEET_REPOS")
        _require(issue >= 1, "issue must be a number from 1")
        if not credentials.github_token():
            raise Refusal(credentials.NO_TOKEN, reason_code="NO_TOKEN")
        async with GitHub() as github:
            results = [await _send(github, f"/repos/{repo}/issues/{issue}", call) for call in calls]
        errors = [result["error"] for result in results if not result["ok"]]
        data = {"operation": operation, "repo": repo, "issue": issue, "results": results}
        if errors:
            raise Refusal("; ".join(errors), reason_code="GITHUB_API_ERROR", success=False, **data)
        return ToolResult.ok(f"{operation} done on {repo}#{issue}.", data=data | {"success": True})


@dataclass(frozen=True)
class Change:
    operation: str
    body: str | None
    labels: str | None
    title: str | None
    state_reason: str | None

    def calls(self) -> list[Call]:
        labels, reason = split_commas(self.labels), self.state_reason or "completed"
        match self.operation.strip().lower():
            case "close_issue":
                _require(
                    reason in ("completed", "not_planned"),
                    "state_reason is completed or not_planned",
                )
                return [("PATCH", "", {"state": "closed", "state_reason": reason})]
            case "reopen_issue":
                return [("PATCH", "", {"state": "open"})]
            case "comment":
                _require((self.body or "").strip(), "a comment needs a body")
                return [("POST", "/comments", {"body": self.body})]
            case "add_labels":
                _require(labels, "add_labels needs labels")
                return [("POST", "/labels", {"labels": labels})]
            case "remove_labels":
                _require(labels, "remove_labels needs labels")
                # Dots too: a label called ".." must not become a step up the path.
                escaped = (quote(label, safe="").replace(".", "%2E") for label in labels)
                return [("DELETE", f"/labels/{label}", None) for label in escaped]
            case "update_issue":
                given = {"title": self.title or None, "body": self.body}
                fields = {key: value for key, value in given.items() if value is not None}
                _require(fields, "update_issue needs a title or a body")
                return [("PATCH", "", fields)]
        known = "close_issue, reopen_issue, comment, add_labels, remove_labels or update_issue"
        raise Refusal(f"operation must be {known}", reason_code="INVALID_REQUEST")


def _require(condition: object, message: str) -> None:
    if not condition:
        raise Refusal(message, reason_code="INVALID_REQUEST")


async def _send(github: GitHub, issue_path: str, call: Call) -> dict[str, Any]:
    method, below, body = call
    result = {"summary": f"{method} {issue_path}{below}", "method": method}
    try:
        try:
            response = await github.request(method, issue_path + below, body)
        except GitHubError as error:
            if (method, error.status) != ("DELETE", 404):
                raise
            # An absent label is no failure, but an invisible issue gets the same answer.
            response = await github.request("GET", issue_path)
    except GitHubError as error:
        return result | {"status": error.status, "ok": False, "error": str(error)}
    return result | {"status": response.status_code, "ok": True, "error": None}
