"""The compact timeline: the story, its troubles and warnings, and its violations."""

from rich.console import Console

from talon_conformance._report.text import say
from talon_conformance._timeline.folding import Line, as_text, folded
from talon_conformance._timeline.labels import DAMAGED, FEATURE, HANGS
from talon_conformance._timeline.moments import Moment

_STYLES = {"story": "", "trouble": "yellow", "violation": "bold red"}


def show(console: Console, moments: list[Moment]) -> None:
    lines, last = [], ""
    for moment in moments:
        kind = "trouble" if moment.is_warning else moment.kind
        if kind == "event" or (kind == "trouble" and _adds_nothing(moment, last)):
            continue
        last = moment.label
        lead = {"story": "", "trouble": f"[{moment.place}] ", "violation": "✗ "}[kind]
        said = lead + " ".join(moment.label.split())
        lines.append(Line(moment.at, said, _STYLES[kind], moment.agent))
    for line in as_text(folded(lines)):
        say(console, line.text, line.style)


def _adds_nothing(trouble: Moment, last_label: str) -> bool:
    """The story itself tells of crashes, hangs and damage, and quotes what a tool refused."""
    is_refusal = trouble.lane == FEATURE and not (trouble.is_logged_error or trouble.is_warning)
    is_narrated = trouble.label.endswith(" dies") or trouble.label in (HANGS, DAMAGED)
    return is_refusal or is_narrated or trouble.label == last_label
