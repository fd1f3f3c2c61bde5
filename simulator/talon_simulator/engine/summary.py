"""Writes the processing summary with which an engine run ends."""

from collections import Counter
from dataclasses import dataclass

__all__ = ["HEADER", "Outcome", "summary"]

HEADER = f"{'=' * 50}\nPROCESSING SUMMARY\n{'=' * 50}\n"
"""The lines with which a summary begins."""
# The engine's public ancestor prints no question for a clarifying run. Today's engine may.
_DETAIL_LABELS = {"blocked": "Blocked", "clarifying": "Blocked", "failed": "Error"}


@dataclass(frozen=True)
class Outcome:
    """How the engine's work on one issue ended."""

    issue: int
    """The issue's number."""
    status: str = "completed"
    """`completed`, `blocked`, `clarifying` or `failed`."""
    detail: str = ""
    """The question or the error."""
    pr_url: str = ""
    """The pull request that it opened, if any."""


def summary(*outcomes: Outcome) -> str:
    """The text that the engine prints last. Give it to `EngineRun.print` for a batch."""
    counts = Counter(outcome.status for outcome in outcomes)
    text = (
        f"{HEADER}Total: {len(outcomes)} | Completed: {counts['completed']} | "
        f"Blocked: {counts['blocked']} | Failed: {counts['failed']}\n"
    )
    for outcome in outcomes:
        pushed = int(outcome.status == "completed")
        text += f"\n  #{outcome.issue}: {outcome.status}\n"
        text += f"    Pushed: {pushed} commit(s), {pushed} file(s) changed\n"
        if outcome.detail:
            text += f"    {_DETAIL_LABELS[outcome.status]}: {outcome.detail}\n"
        if outcome.pr_url:
            text += f"    PR: {outcome.pr_url}\n"
    return text
