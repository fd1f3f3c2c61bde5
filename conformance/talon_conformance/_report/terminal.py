"""The compact timeline: the story, its troubles and its violations."""

from rich.console import Console

from talon_conformance._report.text import say
from talon_conformance._timeline.folding import Line, as_text, folded
from talon_conformance._timeline.moments import FEATURE, Moment

_STYLES = {"story": "", "trouble": "yellow", "violation": "bold red"}


def show(console: Console, moments: list[Moment]) -> None:
    lines, last = [], ""
    for moment in moments:
        if moment.kind == "event" or (moment.kind == "trouble" and _adds_nothing(moment, last)):
            continue
        last = moment.label
        lead = {"story": "", "trouble": f"[{moment.lane}] ", "violation": "✗ "}[moment.kind]
        lines.append(Line(moment.at, lead + " ".join(moment.label.split()), _STYLES[moment.kind]))
    for line in as_text(folded(lines)):
        say(console, line.text, line.style)


def _adds_nothing(trouble: Moment, last_label: str) -> bool:
    """The story itself tells of crashes, and quotes what a tool refused."""
    is_refusal = trouble.lane == FEATURE and not trouble.label.startswith(("ERROR", "CRITICAL"))
    return is_refusal or trouble.label.endswith(" dies") or trouble.label == last_label
