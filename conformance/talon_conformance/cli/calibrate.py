"""`calibrate`: compare the simulator with the real engine and the real GitHub."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from talon_conformance import _files
from talon_conformance._calibrate import answers as saved_answers
from talon_conformance._calibrate import engine as real_engine
from talon_conformance._calibrate import logs as job_logs
from talon_conformance._calibrate.findings import Findings
from talon_conformance._extending import engine_file, settings
from talon_conformance._report.model import ExitCode
from talon_conformance._report.text import counted, say
from talon_conformance.cli import common
from talon_conformance.errors import BadInput
from talon_simulator.engine.interface import Additions


def calibrate(
    engine: Annotated[
        str | None, typer.Option(metavar="PATH", help="An engine, of which only --help is run.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="F", help="Add what it lacks to this engine.toml."),
    ] = None,
    logs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Real job logs and run locators.")
    ] = None,
    answers: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Answers saved by `gh api -i`.")
    ] = None,
) -> None:
    """Compare the simulator with your engine and GitHub; exit 1 if they disagree."""
    if not (engine or logs or answers):
        raise BadInput("give at least one of --engine, --logs and --answers")
    if output and not engine:
        raise BadInput("-o needs --engine")
    for directory in filter(None, (logs, answers)):
        if not directory.is_dir():
            raise BadInput(f"{directory} is not a directory")
    if output:
        _files.check_writable(output)
    findings, console = Findings(), common.console()
    if logs:
        job_logs.compare(logs, findings)
    if answers:
        saved_answers.compare(answers, findings)
    if engine:
        real = real_engine.interface_of(Path(shutil.which(engine) or engine))
        folder = settings.in_force().folder
        real_engine.compare(real, _declared_in(folder and folder / engine_file.NAME), findings)
        if output:
            engine_file.add(output, added := real_engine.lacking(real, _declared_in(output)))
            flags, commands = len(added.flags), len(added.commands)
            counts = f"{counted(flags, 'flag')} and {counted(commands, 'subcommand')}"
            findings.notes.append(f"Added {counts} to {output}.")
    for line in findings.lines():
        say(console, line)
    if count := len(findings.differences):
        say(console, f"\n{counted(count, 'disagreement')} with the simulator.", "red")
        raise typer.Exit(ExitCode.DOES_NOT_CONFORM)
    say(console, "\nThe simulator agrees with all that was compared.", "green")


def _declared_in(path: Path | None) -> Additions:
    return engine_file.read(path) if path and path.exists() else Additions()
