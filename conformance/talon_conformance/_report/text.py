"""Results as a person reads them. A target's words are only ever plain text here."""

import re
import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from talon_conformance import catalogue
from talon_conformance._report.model import CaseResult
from talon_conformance._selection import clause_of

STYLES = {"passed": "green", "failed": "red", "error": "bold red", "known-failure": "yellow"}
_LAST_LINES = 6
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spells out what a terminal would obey, or XML cannot hold."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return re.sub(r"(?<=r)y$", "ie", noun) + "s"


def deciding_text(count: int) -> str:
    return f"{count or 'none'} make{'s' * (count <= 1)} the run fail"


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style), soft_wrap=True)


def explain(case: CaseResult, alike: Sequence[str] = (), *, lists_them: bool = False) -> str:
    """`alike` are the other cases of its bug."""
    clause, failure = catalogue.find(clause_of(case.id)), case.failure
    promise = catalogue.PROMISES.get(case.promise or "")
    owner = ", the project's" * (clause.profile == catalogue.PROJECT)
    beyond = {"guess": case.guess, "opinion": case.opinion}
    rows = {
        "clause": f"{clause.id} ({clause.level}{owner}): {clause.requirement}",
        "harm": case.harm and f"{case.harm}. {catalogue.HARMS[case.harm]}",
        "promise": promise and promise.text,
        **{k: v and f"{v} (so this failure is not a broken promise)" for k, v in beyond.items()},
        "case": case.stages,
    }
    # What the target raised in case after case has nothing to do with this one's subject.
    is_bare = bool(alike and failure and failure.raised_at)
    rows = ({} if is_bare else rows) | {
        "known": case.known_because,
        "worse": case.regression,
        "changed": case.fails_otherwise,
    }
    if failure:
        rows |= {
            "with": None if is_bare else "\n".join(failure.given),
            "checking": None if failure.checking == failure.expected else failure.checking,
            "expected": failure.expected,
            "observed": failure.observed,
            "hint": "\n".join(failure.hints),
            "at": None if is_bare else failure.where,
            "traceback": failure.traceback,
            "stacks": failure.stacks,
            "last events": None if is_bare else "\n".join(failure.events),
            "log": "\n".join(failure.log[-_LAST_LINES:]),
            "output": "\n".join(failure.output[-_LAST_LINES:]),
            "kept in": case.kept_world,
            "rerun": failure.rerun,
        }
    else:
        rows["message"] = case.message
    if alike:
        rows["also in"] = "\n".join(alike) if lists_them else counted(len(alike), "more case")
    return "\n".join(
        f"  {name + ':':13}{textwrap.indent(printable(text), ' ' * 15).lstrip()}"
        for name, text in rows.items()
        if text
    )
