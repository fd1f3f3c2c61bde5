"""A comparison as a person reads it: in a terminal, on a page, or in a pull request."""

import json
import shlex
from collections.abc import Sized
from dataclasses import dataclass

from rich.console import Console

from talon_conformance._diff.causes import Cause
from talon_conformance._diff.comparison import Comparison
from talon_conformance._report import pages
from talon_conformance._report.text import counted, say

_MOST_CAUSES, _MOST_WORDINGS, _MOST_CLAUSES = 40, 5, 6


@dataclass(frozen=True)
class ComparisonView:
    comparison: Comparison
    heading: str
    notes: list[str]
    command: list[str]
    """The words that make this comparison again, less its selection."""

    @property
    def verdict(self) -> str:
        found = self.comparison
        if found.differs:
            count = len(found.behaviour)
            return (
                f"Behaviour differs in {count} way{'s' * (count != 1)}."
                if count
                else "Verdicts differ."
            )
        return "Only wording differs." if found.wording else "No difference."

    @property
    def verdict_lines(self) -> list[str]:
        lines = []
        for change, cases in self.comparison.verdicts.items():
            clauses = self.comparison.clauses_of(change)
            more = f" and {len(clauses) - _MOST_CLAUSES} more" * (len(clauses) > _MOST_CLAUSES)
            lines.append(f"{change}: {_cases(cases)} of {', '.join(clauses[:_MOST_CLAUSES])}{more}")
        return lines

    @property
    def sections(self) -> list[tuple[str, list[Cause]]]:
        return [
            ("Behaviour", self.comparison.behaviour),
            ("Wording", self.comparison.wording),
            (
                "Not compared, because it also varies between runs of one target",
                self.comparison.unsteady,
            ),
        ]

    def extent(self, cause: Cause) -> str:
        more = counted(len(cause.consequences), "more difference")
        return f"in {_cases(cause.found)}" + f", where it leads to {more}" * bool(
            cause.consequences
        )

    def facts(self, cause: Cause) -> list[tuple[str, str]]:
        """What its line abridges, in full, as the case that `rerun` names has it."""
        first = cause.first
        values = {"before": first.old, "after": first.new}
        return [
            ("where", " ".join([first.kind, first.subject, ".".join(first.path)]).strip()),
            *(
                (name, "nothing" if it is None and first.how != "changed" else _whole(it))
                for name, it in values.items()
            ),
            ("error", first.reason),
        ]

    def rerun(self, cause: Cause) -> str:
        return shlex.join([*self.command, "--all", "--case", cause.example])

    def markdown(self) -> str:
        return pages.render("diff.md", showing=self, found=self.comparison)

    def html(self) -> str:
        return pages.render("diff.html", showing=self, found=self.comparison)

    def show(self, console: Console, *, everything: bool) -> None:
        found = self.comparison
        for title, causes in self.sections:
            most = _MOST_CAUSES if causes is found.behaviour else _MOST_WORDINGS
            if causes:
                say(console, f"{title} ({len(causes)})", "bold")
                for cause in causes if everything else causes[:most]:
                    self._show_cause(
                        console, cause, everything, is_brief=causes is not found.behaviour
                    )
                if len(causes) > most and not everything:
                    say(console, f"- and {len(causes) - most} more, which --all lists")
                say(console, "")
        if found.verdicts:
            say(console, "Verdicts", "bold")
            say(console, "".join(f"- {line}\n" for line in self.verdict_lines))
        for note in self.notes:
            say(console, note, "yellow")
        say(console, self.heading)
        say(console, self.verdict, "red" if found.differs else "green")

    def _show_cause(self, console: Console, cause: Cause, everything: bool, is_brief: bool) -> None:
        say(console, f"- {' '.join(cause.line.split())} ({self.extent(cause)})")
        for consequence in cause.consequences if everything else ():
            say(console, f"  - {' '.join(consequence.line.split())}")
        if everything or not is_brief:
            say(console, f"  {self.rerun(cause)}", "dim")


def _whole(value: object) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False)


def _cases(cases: Sized) -> str:
    return counted(len(cases), "case")
