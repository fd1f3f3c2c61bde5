"""Options and output that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from talon_conformance._report.text import say
from talon_conformance.targets.resolve import Target, resolve
from talon_simulator.installation import HostKind

REPORT_FILE = "OUT"
"""The metavar of each option that names a report. Such a file is emptied first of all."""
_MAX_DEFAULT_WORKERS = 8

TargetOption = Annotated[
    str,
    typer.Option(
        help="reference, a requirement, a wheel, a project folder, a git URL or a Python.",
        metavar="T",
    ),
]
ProjectArgument = Annotated[
    Path, typer.Argument(metavar="DIR", help="A Sovereign project, or a copy of one.")
]
AgentOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent.")]
HostOption = Annotated[HostKind, typer.Option(help="The simulated Sovereign, or a real one.")]
SovereignOption = Annotated[
    str | None, typer.Option(metavar="V", help="The real host's version, or newest.")
]
SeedOption = Annotated[int, typer.Option(help="One seed gives one trace.", metavar="S")]
BaselineOption = Annotated[Path | None, typer.Option(metavar="F", help="Known failures.")]
ProfileOption = Annotated[list[str] | None, typer.Option(metavar="P", help="Add a profile.")]
ClauseOption = Annotated[list[str] | None, typer.Option(metavar="ID", help="Add a clause.")]
CaseOption = Annotated[list[str] | None, typer.Option(metavar="ID", help="Add one case.")]
WorkersOption = Annotated[
    int | None, typer.Option("-n", min=1, metavar="N", help="Workers; by default up to one a core.")
]
AllOption = Annotated[
    bool, typer.Option("--all", help="Show every bug with its details, not only the worst.")
]
JsonOption = Annotated[Path | None, typer.Option(metavar=REPORT_FILE, help="Write JSON.")]
JunitOption = Annotated[Path | None, typer.Option(metavar=REPORT_FILE, help="Write JUnit XML.")]
MarkdownOption = Annotated[Path | None, typer.Option(metavar=REPORT_FILE, help="Write Markdown.")]
HtmlOption = Annotated[
    Path | None, typer.Option(metavar=REPORT_FILE, help="Write a self-contained page.")
]
WatchdogOption = Annotated[
    float,
    typer.Option(min=0.1, metavar="SECONDS", help="Real time without progress that is a hang."),
]


def console(*, stderr: bool = False) -> Console:
    # Bound to the stream now, because pytest's own output is redirected during a run.
    return Console(file=Console(stderr=stderr).file, highlight=False)


def default_workers(cases: int, host: HostKind) -> int:
    """One a core, as long as each has enough cases to repay its start."""
    worth_a_worker = 30 if host == "simulated" else 4
    return max(1, min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS, cases // worth_a_worker))


def ready(spec: str, host: HostKind, sovereign: str | None = None) -> Target:
    def notify(note: str) -> None:
        say(console(stderr=True), note, "dim")

    return resolve(spec, host, notify, sovereign=sovereign)
