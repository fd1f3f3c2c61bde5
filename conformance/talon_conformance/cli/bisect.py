"""`bisect`: find the release or commit at which a scenario or a case changes its outcome."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from talon_conformance._bisect import revisions
from talon_conformance._bisect.search import first_change
from talon_conformance._report import pages
from talon_conformance._report.model import ExitCode
from talon_conformance._report.outputs import Outputs
from talon_conformance._report.text import say
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection, clause_of
from talon_conformance.catalogue import CLAUSES
from talon_conformance.cli import common, stories
from talon_conformance.errors import NotStaged
from talon_conformance.targets.resolve import Target
from talon_simulator.errors import SimulatorError, TargetUnusable
from talon_simulator.installation import HostKind

Judge = Callable[[Target], str]
"""Gives the outcome, or raises `NotStaged`."""
_BAD = ("fails", "is reproduced")


def bisect(
    what: Annotated[str, typer.Argument(help="An incident, a scenario file or a case id.")],
    old: Annotated[str, typer.Argument(help="NAME==VERSION, or FOLDER@COMMIT, or URL@COMMIT.")],
    new: Annotated[
        str,
        typer.Argument(
            help="A later release of that package, or a later commit of that repository."
        ),
    ],
    host: common.HostOption = "simulated",
    seed: common.SeedOption = 0,
    html: common.HtmlOption = None,
) -> None:
    """Find the release or commit that fixed or broke something.

    A case id with * fails if any of its cases fails. Commits are followed along first parents. A
    revision that cannot be installed, booted or staged is skipped. If the outcome changes several
    times, the search finds one of the changes.

    Exits 0 if it finds a change, 1 if OLD and NEW agree, and 125 if fewer than two revisions can be
    judged.
    """
    console, is_case = common.console(), "/" in what and clause_of(what) in CLAUSES
    judge = (_case_judge if is_case else _scenario_judge)(what, host, seed)
    outputs = Outputs({"html": html}, [Path(what)])
    outcomes: dict[int, str] = {}
    skipped: dict[int, str] = {}

    def outcome_at(position: int) -> str | None:
        try:
            outcomes[position] = judge(common.ready(line[position].target, host))
        except (NotStaged, TargetUnusable) as why:
            skipped[position] = " ".join(str(why).split())[:300]
        said = outcomes.get(position) or f"skipped: {skipped[position]}"
        say(console, f"{line[position].name}: {said}")
        return outcomes.get(position)

    with outputs.pending():
        line = revisions.between(old, new)
        change = first_change(len(line), outcome_at)
        if len(outcomes) < 2:
            raise NotStaged(f"{what} can run on fewer than two of these {len(line)} revisions")
        subject = f"the {'case' if is_case else 'incident'} {what}"
        conclusion = f"No change: {subject} {outcomes[min(outcomes)]} at both ends."
        if change:
            conclusion = _conclusion(subject, line[change.first], outcomes[change.first])
        ends = (change.before, change.first) if change else (max(outcomes),)
        words = ["run", "--strict", "--case", what] if is_case else ["replay", what]
        options = ["--host", host] * (host != "simulated") + ["--seed", str(seed)] * bool(seed)
        failing = [line[it].target for it in ends if outcomes[it] in _BAD]
        command = shlex.join(["talon-conformance", *words, *options, "--target", *failing])
        command = command if failing else ""
        if html:
            found = {"outcomes": outcomes, "skipped": skipped, "change": change, "line": line}
            about = {"what": subject, "conclusion": conclusion, "command": command}
            outputs.write("html", pages.render("bisect.html", **about, **found))
    if command:
        say(console, f"To see the failure: {command}")
    if change and (unsure := [it.name for it in line[change.before + 1 : change.first]]):
        say(console, f"The change may instead be in a skipped revision: {', '.join(unsure)}")
    say(console, conclusion, "bold")
    raise typer.Exit(ExitCode.CONFORMS if change else ExitCode.DOES_NOT_CONFORM)


def _conclusion(subject: str, first: revisions.Revision, outcome: str) -> str:
    is_commit = first.target.startswith("git+")
    place = f"commit {first.name}" if is_commit else first.target.replace("==", " ")
    if outcome in _BAD:
        return f"Broken in {place}: {subject} {outcome} there, but not before it."
    before = "fails" if outcome == "passes" else "is reproduced"
    return f"Fixed in {place}: {subject} {before} before it, but not there."


def _scenario_judge(name: str, host: HostKind, seed: int) -> Judge:
    scenario = stories.ready(name, host)

    def judge(target: Target) -> str:
        (outcome,) = stories.outcomes([scenario], target, host, seed)
        if outcome.not_staged:
            raise NotStaged(outcome.not_staged)
        return "is reproduced" if outcome.violations else "is not reproduced"

    return judge


def _case_judge(pattern: str, host: HostKind, seed: int) -> Judge:
    selection = Selection.of(cases=[pattern]).resolved(runner.all_cases())
    workers = common.default_workers(len(selection.cases), host)

    def judge(target: Target) -> str:
        options = RunOptions(target=target, host=host, seed=seed, selection=selection)
        cases = list(runner.run(options, selection.cases, workers=workers, strict=True).cases())
        for case in cases:
            if case.status == "error":
                raise SimulatorError(f"{case.id} could not be judged: {case.message}")
            if (
                case.failure
                and case.failure.signature
                and case.failure.signature.fails.startswith("raised boot")
            ):
                raise NotStaged(f"the feature does not boot: {case.failure.observed}")
        if all(case.status == "not-applicable" for case in cases):
            raise NotStaged(str(cases[0].message))
        return "fails" if any(case.status == "failed" for case in cases) else "passes"

    return judge
