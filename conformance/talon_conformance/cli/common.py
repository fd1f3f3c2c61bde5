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
        help="The feature to test: `reference`, a project folder, a wheel, a requirement, "
        "a git URL or a Python interpreter.",
        metavar="T",
    ),
]
ProjectArgument = Annotated[
    Path, typer.Argument(metavar="DIR", help="A Sovereign project, or a copy of one.")
]
AgentOption = Annotated[str | None, typer.Option(metavar="NAME", help="Use only this agent.")]
HostOption = Annotated[
    HostKind, typer.Option(help="Load the target in the simulated host, or in a real Sovereign.")
]
SovereignOption = Annotated[
    str | None,
    typer.Option(metavar="V", help="With --host sovereign, the version of Sovereign, or `newest`."),
]
SeedOption = Annotated[
    int,
    typer.Option(
        help="The random seed. The same seed gives the same ids, events and order of cases.",
        metavar="S",
    ),
]
BaselineOption = Annotated[
    Path | None, typer.Option(metavar="F", help="Read the known failures from this baseline file.")
]
ProfileOption = Annotated[
    list[str] | None,
    typer.Option(metavar="P", help="Select the cases of this profile. Repeatable."),
]
ClauseOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ID", help="Select the cases of this clause; * is a wildcard. Repeatable."
    ),
]
CaseOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ID",
        help="Select this case; * is a wildcard, and an id without its [parameter] selects"
        " all of them. Repeatable.",
    ),
]
WorkersOption = Annotated[
    int | None,
    typer.Option(
        "-n",
        min=1,
        metavar="N",
        help="The number of worker processes. By default, up to one for each core, and "
        "for the suite at most 8.",
    ),
]
AllOption = Annotated[
    bool, typer.Option("--all", help="Show every bug with its details, not only the worst.")
]
JsonOption = Annotated[Path | None, typer.Option(metavar=REPORT_FILE, help="Write a JSON report.")]
JunitOption = Annotated[
    Path | None, typer.Option(metavar=REPORT_FILE, help="Write a JUnit XML report.")
]
MarkdownOption = Annotated[
    Path | None, typer.Option(metavar=REPORT_FILE, help="Write a Markdown report.")
]
HtmlOption = Annotated[
    Path | None, typer.Option(metavar=REPORT_FILE, help="Write a self-contained HTML report.")
]
WatchdogOption = Annotated[
    float,
    typer.Option(
        min=0.1,
        metavar="SECONDS",
        help="Report a hang after this many real seconds without progress.",
    ),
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
