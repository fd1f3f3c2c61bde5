"""Options and output that several commands share."""

from typing import Annotated

import typer
from rich.console import Console

from talon_conformance.report.text import say
from talon_conformance.targets.resolve import Target, resolve
from talon_simulator.zygote import HostKind

TargetOption = Annotated[
    str,
    typer.Option(
        help="reference, a requirement, a wheel, a project folder, a git URL or a Python.",
        metavar="T",
    ),
]
HostOption = Annotated[HostKind, typer.Option(help="The simulated Sovereign, or a real one.")]
SeedOption = Annotated[int, typer.Option(help="One seed gives one trace.", metavar="S")]
WatchdogOption = Annotated[
    float,
    typer.Option(min=0.1, metavar="SECONDS", help="Real time without progress that is a hang."),
]


def console(*, stderr: bool = False) -> Console:
    # Bound to the stream now, because pytest's own output is redirected during a run.
    return Console(file=Console(stderr=stderr).file, highlight=False)


def ready(spec: str, host: HostKind) -> Target:
    return resolve(spec, host, lambda note: say(console(stderr=True), note, "dim"))
