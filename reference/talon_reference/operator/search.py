"""Finds a run by any of the words that the panel shows in its row."""

import re
from dataclasses import dataclass

from kestrel_sdk.operator import RunState

from talon_reference.operator.rows import Outcome, Row

# Anything shorter would be found in many a run's id by chance.
_SHORTEST_PART_OF_ID = 7
# "Issue 7" is one term, or it would find any run with a 7 in its reason.
_TERM = re.compile(r"(?:issue|request) [0-9]+\b|\S*\w\S*")
_BADGES = {
    "needs_answer": "needs an answer",
    "relaunched": "launched again",
    "unknown": "result unknown",
}
_FACTS = ("preset_name", "initiated_by", "reason", "batch_id", "repository_id", "preset_id")


@dataclass(frozen=True)
class Search:
    words: str = ""
    outcome: Outcome | None = None

    @property
    def states(self) -> frozenset[RunState]:
        """Those in which a run can have the outcome. Empty means any."""
        if self.outcome is None:
            return frozenset()
        if self.outcome in ("queued", "running", "paused"):
            return frozenset({RunState(self.outcome)})
        # A job that is cancelled from the shell fails its run.
        other = RunState.CANCELLED if self.outcome == "cancelled" else RunState.SUCCEEDED
        return frozenset({other, RunState.FAILED})

    def matches(self, row: Row) -> bool:
        if self.outcome not in (None, row["outcome"]):
            return False
        text = _folded(_text_of(row))
        return all(
            _has(text, term) or (len(term) >= _SHORTEST_PART_OF_ID and term in row["run_id"])
            for term in _TERM.findall(_folded(self.words))
        )


def _text_of(row: Row) -> str:
    """As static/words.js and list.js put it, but for the time, whose form is the browser's."""
    task = f"Batch {row['batch_name'] or ''}"
    if row["mode"] != "batch":
        task = f"Pull request {row['pr']}" if row["pr"] else f"Issue {row['issue'] or 'unknown'}"
    place = row["repository_name"] and f"in {row['repository_name']}"
    pull = row["pull_request"] and f"Opened pull request #{row['pull_request']['number']}"
    badge = _BADGES.get(row["outcome"], row["outcome"])
    return " ".join(filter(None, (task, place, badge, *(row[key] for key in _FACTS), pull)))


def _folded(text: str) -> str:
    return " ".join(text.casefold().replace("#", "").split())


def _has(text: str, term: str) -> bool:
    """A number must match whole, so that 7 does not find 17."""
    before, after = "(?<![0-9])" * term[0].isdigit(), "(?![0-9])" * term[-1].isdigit()
    return re.search(before + re.escape(term) + after, text) is not None
