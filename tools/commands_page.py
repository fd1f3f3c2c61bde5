"""docs/generated/commands.md: what each command's `--help` prints."""

import typer
from typer.testing import CliRunner

from talon_conformance.cli.app import build_app

_WIDTH = 100
_INTRODUCTION = """# Commands

This page shows what `talon-conformance COMMAND --help` prints.
[Running the suite](../using/run.md#exit-codes) lists the exit codes that all commands share.
"""


def page():
    app = build_app()
    names = typer.main.get_command(app).commands
    return _INTRODUCTION + "".join(f"\n## {it}\n\n```text\n{_help(app, it)}```\n" for it in names)


def _help(app, name):
    settings = {"prog_name": "talon-conformance", "terminal_width": _WIDTH}
    done = CliRunner().invoke(app, [name, "--help"], catch_exceptions=False, **settings)
    return done.output
