"""Puts the commands together, and turns each kind of error into one message and an exit code."""

import io
import signal
import sys

_WINDOWS = "talon-conformance needs POSIX process groups and flock. On Windows, run it under WSL."


def main() -> None:
    if sys.platform == "win32":
        print(_WINDOWS, file=sys.stderr)
        sys.exit(3)
    # Only now: on Windows these imports would fail with a traceback before the refusal.
    import typer

    from talon_conformance._report.model import ExitCode
    from talon_conformance._report.text import say
    from talon_conformance.cli import (
        action,
        clauses,
        common,
        doctor,
        explore,
        matrix,
        merge,
        replay,
        run,
    )
    from talon_conformance.errors import BadInput
    from talon_simulator.errors import NotApplicable, SimulatorError

    app = typer.Typer(
        help="Does this Talon feature keep its contract?",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    judging = (run.run, doctor.doctor, clauses.clauses, replay.replay, explore.explore)
    for command in (*judging, matrix.matrix, merge.merge, action.action):
        app.command()(command)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A CI runner's SIGTERM, or a closed terminal, gets the same clean-up as Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="talon-conformance")
    except (BadInput, NotApplicable, SimulatorError, OSError) as error:
        say(common.console(stderr=True), f"error: {error}", "red")
        sys.exit(ExitCode.BAD_INPUT if isinstance(error, BadInput) else ExitCode.BROKEN)
