"""Files an issue through the host's audited shell, and claims it."""

import re
import shlex
from typing import Any

from kestrel_sdk.tools.result import ToolResult

from .engine import Request
from .errors import Refusal
from .launcher import Launcher

ENGINE_LABELS = {
    f"agent-{state}"
    for state in ("analyzing", "clarifying", "claimed", "blocked", "failed", "complete")
}
UNKNOWN_LABEL = re.compile(r"could not add label: '(.+)' not found")


async def file_and_claim(
    launcher: Launcher,
    repo: str,
    title: str,
    body: str,
    labels: list[str],
    self_review: bool | None,
) -> ToolResult:
    launcher.pause.check()
    computer = launcher.host.agent.get_feature("ComputerUseFeature")
    if computer is None:
        raise Refusal("filing an issue needs ComputerUseFeature, which this agent lacks")
    wanted = [label for label in labels if label.lower() not in ENGINE_LABELS]
    url, number, used = await file_issue(computer, repo, title, body, wanted)
    data = {"issue_url": url, "dropped_labels": [it for it in labels if it not in used]}
    try:
        job_id = await launcher.launch(Request("claim", repo, number, self_review=self_review))
    except (Refusal, OSError) as error:
        return ToolResult.partial(f"Filed {url}.", f"It was not claimed: {error}", data=data)
    return ToolResult.ok(f"Filed {url}, and started job {job_id}.", data={**data, "job_id": job_id})


async def file_issue(
    computer: Any, repo: str, title: str, body: str, labels: list[str]
) -> tuple[str, int, list[str]]:
    """The issue's URL and number, and the labels that it got."""
    words = ["gh", "issue", "create", "-R", repo, "--title", title, "--body", body]
    for label in labels:
        words += ["--label", label]
    answer = await computer.shell(shlex.join(words), timeout=120)
    data = answer.data or {}
    output, errors = data.get("stdout") or "", data.get("stderr") or ""
    if url := re.search(rf"https://github\.com/{re.escape(repo)}/issues/(\d+)", output, re.I):
        return url[0], int(url[1]), labels
    # Only this failure proves that nothing was filed, so only it is tried again.
    if (unknown := UNKNOWN_LABEL.search(errors)) and unknown[1] in labels:
        rest = [label for label in labels if label != unknown[1]]
        return await file_issue(computer, repo, title, body, rest)
    raise Refusal(f"gh reported no new issue: {errors or answer.error or output}")
