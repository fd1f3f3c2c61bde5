"""`talon_file_and_claim`. The issue is filed through the host's shell, so its gates apply."""

import asyncio
import re
import shlex
from typing import Any

from kestrel_sdk.tools.result import ToolResult

from talon_reference.coordinator import Coordinator
from talon_reference.engine.command import Request
from talon_reference.errors import Refusal
from talon_reference.github.names import DEFAULT_REPO, repo_name
from talon_reference.text import one_line, redact, split_commas
from talon_reference.tools.declare import ToolGroup, talon_tool

# The engine sets these itself, and refuses an issue that already has `agent-claimed`.
_LIFECYCLE_LABELS = {
    f"agent-{word}"
    for word in ("analyzing", "clarifying", "claimed", "blocked", "failed", "complete")
}
_URL = re.compile(r"https://github\.com/[^/\s]+/[^/\s]+/issues/(\d+)")
_REASONS = {
    "SHELL_TIMEOUT": r"timed out",
    "GH_NOT_INSTALLED": r"no such file|command not found",
    "MISSING_GH_AUTH": r"gh auth login|bad credentials|http 401",
    "LABEL_REJECTED": r"could not add label",
    "REPO_NOT_FOUND": r"could not resolve to a repository|http 404",
    "GATE_DENIED": r"denied",
}


class FilingTools(ToolGroup):
    @talon_tool("file-and-claim", is_audited=True, filed=False, dispatched=False)
    async def talon_file_and_claim(
        self,
        title: str,
        body: str,
        labels: str | None = None,
        repo: str = DEFAULT_REPO,
        self_review: bool | None = None,
    ) -> ToolResult:
        """File a GitHub issue and start Talon on it.

        Args:
            title: The issue's title.
            body: What is to be done.
            labels: Separated by commas.
            repo: owner/name, or self.
            self_review: Review the change before opening the pull request.
        """
        repo = repo_name(repo)
        if not title.strip():
            raise Refusal("title is blank")
        await asyncio.to_thread(self.talon.settings_for_dispatch)
        await asyncio.to_thread(self.talon.pause.refuse_if_set)
        given = split_commas(labels)
        applied = [label for label in given if label.lower() not in _LIFECYCLE_LABELS]
        stripped = [label for label in given if label not in applied]
        dropped: list[str] = []
        try:
            url = await _file(self.talon, repo, title, body, applied)
        except Refusal as refusal:
            if refusal.data["reason_code"] != "LABEL_REJECTED":
                raise
            await asyncio.to_thread(self.talon.pause.refuse_if_set)
            applied, dropped = [], applied  # try once more, without labels
            url = await _file(self.talon, repo, title, body, applied)
        data: dict[str, Any] = {
            "filed": True,
            "repo": repo,
            "issue_url": url[0],
            "issue_number": int(url[1]),
        }
        data |= {"applied_labels": applied, "stripped_labels": stripped}
        data |= {"dropped_unknown_labels": dropped, "label_retry": bool(dropped)}
        try:
            job = await self.talon.dispatch(
                Request("claim", repo, int(url[1]), self_review=self_review)
            )
        except (Refusal, OSError) as error:
            data |= {"dispatched": False, "reason_code": "DISPATCH_FAILED"}
            return ToolResult.partial(f"Filed {url[0]}.", f"It was not claimed: {error}", data=data)
        data |= {"dispatched": True, "job_id": job.id, "claim": job.receipt()}
        return ToolResult.ok(f"Filed {url[0]} and started job {job.id}.", data=data)


async def _file(
    talon: Coordinator, repo: str, title: str, body: str, labels: list[str]
) -> re.Match[str]:
    if (computer := talon.host.feature("ComputerUseFeature")) is None:
        raise Refusal("filing needs ComputerUseFeature", reason_code="MISSING_COMPUTER_USE")
    argv = ["gh", "issue", "create", "-R", repo, "--title", title, "--body", body]
    argv += [word for label in labels for word in ("--label", label)]
    result = await computer.shell(shlex.join(redact(argv)), timeout=120)
    output = result.data or {}
    if url := _URL.search(output.get("stdout") or ""):
        return url
    said = one_line(f"{result.error or ''} {output.get('stderr') or ''}", 1000)
    otherwise = "UNKNOWN_FAILURE" if result.error else "URL_PARSE_FAILED"
    code = next((code for code, sign in _REASONS.items() if re.search(sign, said, re.I)), otherwise)
    raise Refusal(f"gh gave no issue's URL: {said}", reason_code=code)
