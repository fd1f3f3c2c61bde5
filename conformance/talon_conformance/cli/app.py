"""Puts the commands together, and turns each kind of error into one message and an exit code."""

import gc
import importlib
import signal
import sys
import traceback
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import typer

_WINDOWS = "talon-conformance needs POSIX process groups and flock. On Windows, run it under WSL."
_COMMANDS = (
    *("run", "diff", "doctor", "clauses", "replay", "explore"),
    *("bisect", "capture", "rehearse", "matrix", "merge", "action"),
    *("init", "calibrate"),
)


def main() -> None:
    if sys.platform == "win32":
        print(_WINDOWS, file=sys.stderr)
        sys.exit(3)
    gc.disable()  # imports make much that lasts, and little garbage
    # Only now: on Windows these imports would fail with a traceback before the refusal.
    from talon_conformance._report.model import ExitCode
    from talon_conformance._report.text import say
    from talon_conformance.cli import common
    from talon_conformance.cli.streams import ignore_closed_pipes
    from talon_conformance.errors import BadInput, NotStaged
    from talon_simulator.errors import NotApplicable, SimulatorError

    ignore_closed_pipes()
    # A CI runner's SIGTERM, or a closed terminal, gets the same clean-up as Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        app = build_app(*sys.argv[1:2])
        gc.freeze()
        gc.enable()
        app(prog_name="talon-conformance")
    except NotStaged as why:
        say(common.console(stderr=True), f"The scenario cannot be staged: {why}", "yellow")
        sys.exit(ExitCode.NOT_STAGED)
    except (BadInput, NotApplicable, SimulatorError, OSError) as error:
        say(common.console(stderr=True), f"error: {error}", "red")
        sys.exit(ExitCode.BAD_INPUT if isinstance(error, BadInput) else ExitCode.BROKEN)
    except Exception as error:
        # Python would exit 1, which says that the target does not conform.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        said = f"{type(error).__name__}: {error} ({frame.filename}:{frame.lineno})"
        say(common.console(stderr=True), f"error in the kit itself: {said}", "red")
        sys.exit(ExitCode.BROKEN)


def build_app(named: str = "") -> "typer.Typer":
    """With only the command that is `named`, if it is one: the others take long to import."""
    import typer

    from talon_conformance import __version__
    from talon_conformance.cli.project import ProjectCommand

    app = typer.Typer(
        help="Test whether a Talon feature keeps its contract.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    def show_version(is_asked: bool) -> None:
        if is_asked:
            print(f"talon-conformance {__version__}")
            raise typer.Exit

    @app.callback()
    def options(
        context: typer.Context,
        version: bool = typer.Option(
            False, "--version", callback=show_version, is_eager=True, help="Show the version."
        ),
        no_project: bool = typer.Option(
            False, "--no-project", help="Ignore [tool.talon-conformance] in pyproject.toml."
        ),
    ) -> None:
        context.obj = not no_project

    for name in [named] if named in _COMMANDS else _COMMANDS:
        command = getattr(importlib.import_module(f"talon_conformance.cli.{name}"), name)
        app.command(cls=ProjectCommand)(command)
    return app
