"""What a calibration found. It is meant to be sent on, so it never holds a value that was read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from talon_conformance._report.text import counted

Standing = Literal["confirmed", "refuted", "open"]


class Guess(NamedTuple):
    text: str
    clauses: tuple[str, ...]
    settled_by: str
    is_about_some_runs: bool = False
    """One example confirms it. Any other guess falls to one counterexample."""


GUESSES = {
    "question-on-issue": Guess(
        "A clarifying run may put its questions only on the issue",
        ("engine.question-on-issue",),
        "--logs, with the log of a clarifying run",
        is_about_some_runs=True,
    ),
    "batch-line": Guess(
        "A batch may end with `Batch complete: n/m stories succeeded`",
        ("engine.batch-line",),
        "--logs, with the log of a batch",
        is_about_some_runs=True,
    ),
    "batch-bound": Guess("A batch takes --max-iterations", ("engine.batch-bound",), "--engine"),
    "claim-label": Guess(
        "A claim of an issue that has the label `agent-claimed` is turned away",
        ("engine.claim-label",),
        "--logs, with the log of such a claim",
    ),
    "checkout-name": Guess(
        "A checkout's directory need not be named after its issue",
        ("preserved.branch-from-git",),
        "--logs, with the run locator of a claim",
        is_about_some_runs=True,
    ),
    "exit-code": Guess(
        "A run that prints a summary exits with 0 or 1, whatever the summary says",
        (),
        "--logs, with NAME.exit beside NAME.log",
    ),
    "context-case": Guess(
        "A required context ignores letter case, as a commit status's does",
        ("checks.required",),
        "--answers, where a status and its requirement differ in letter case",
    ),
    "unmet-rule": Guess(
        "An unmet rule makes a pull request `blocked`",
        ("ci.objections",),
        "--answers, where only a ruleset's approvals are missing",
    ),
    "unmet-layer": Guess(
        "An unmet layer below it in a stack makes a pull request `blocked`",
        ("ci.stack",),
        "nothing that this command reads",
    ),
    "catalog-refusal": Guess(
        "Which exception `claws.catalog` raises for an id that it refuses",
        ("operator.opaque-launch",),
        "nothing that this command reads",
    ),
}
_TYPES = {
    "str": "text",
    "int": "a number",
    "float": "a number",
    "bool": "true or false",
    "list": "a list",
    "dict": "an object",
    "NoneType": "null",
}


def type_of(value: object) -> str:
    return _TYPES[type(value).__name__]


def key_name(key: str) -> str:
    """A key that is no plain name may be data."""
    return key if re.fullmatch(r"[a-z][a-z_]{0,39}", key) else "(not shown)"


def files_in(directory: Path) -> list[Path]:
    """Without hidden files, such as those that a file manager leaves."""
    return sorted(
        path
        for path in directory.rglob("*")
        if path.is_file() and not any(it[0] == "." for it in path.relative_to(directory).parts)
    )


class Findings:
    def __init__(self) -> None:
        self.notes: list[str] = []
        """What was compared, and what could not be."""
        self._files: dict[str, list[str]] = defaultdict(list)
        self._evidence: dict[str, list[bool]] = defaultdict(list)

    def differs(self, how: str, file: str = "") -> None:
        self._files[how] += [file] if file and file not in self._files[how] else []

    def weigh(self, guess: str, *, holds: bool) -> None:
        self._evidence[guess].append(holds)

    @property
    def differences(self) -> list[str]:
        return [how + _where(files) for how, files in self._files.items()]

    def standing_of(self, guess: str) -> Standing:
        if not (evidence := self._evidence[guess]):
            return "open"
        holds = any(evidence) if GUESSES[guess].is_about_some_runs else all(evidence)
        return "confirmed" if holds else "refuted"

    def lines(self) -> Iterator[str]:
        yield from self.notes
        yield "\nGuesses"
        for name, guess in GUESSES.items():
            standing, seen = self.standing_of(name), len(self._evidence[name])
            why = f"from {counted(seen, 'example')}" if seen else f"settled by {guess.settled_by}"
            yield f"  {standing:11}{guess.text} ({why})"
        if self.differences:
            yield "\nDisagreements"
            yield from (f"  {it}" for it in self.differences)


def _where(files: list[str]) -> str:
    more = f" and {len(files) - 1} more" if files[1:] else ""
    return f" (in {files[0]}{more})" if files else ""
