"""`action`: `run` as a step of GitHub Actions."""

import atexit
import os
import secrets
import tempfile
from pathlib import Path

import typer

from talon_conformance import catalogue
from talon_conformance._extending import folder, settings
from talon_conformance._report import pages
from talon_conformance.cli.diff import diff
from talon_conformance.cli.run import run
from talon_conformance.errors import BadInput

_REPORTS = {"json": "report.json", "junit": "junit.xml", "html": "report.html"}


def action() -> None:
    """Run the suite as a step of GitHub Actions.

    It reads the inputs of action.yml, and writes the job summary and the step's outputs.
    """
    directory = Path(tempfile.mkdtemp("", "talon-conformance-", os.environ.get("RUNNER_TEMP")))
    summary, baseline = directory / "summary.md", _input("baseline")
    base, recording = _input("base"), directory / "recording.json"
    _append("GITHUB_OUTPUT", f"reports={directory}\n")
    # The runner obeys `::command::` lines, and what a target says must stay text.
    resume = secrets.token_hex(16)
    print(f"::stop-commands::{resume}", flush=True)
    os.dup2(1, 2)  # the runner reads the two streams in any order
    atexit.register(print, f"\n::{resume}::", flush=True)  # after the message of an error, too
    try:
        given = settings.enforce()
        folder.load(given.folder)
        target = _input("target") or "."
        run(
            target=(given.target or target) if target == "." else target,
            contract=_input("contract") or catalogue.LATEST_CONTRACT,
            baseline=Path(baseline) if baseline else None,
            strict=_switch("strict"),
            profile=_input("profiles").replace(",", " ").split(),
            markdown=summary,
            json=directory / _REPORTS["json"],
            junit=directory / _REPORTS["junit"],
            html=directory / _REPORTS["html"],
            record=recording if base else None,
        )
    except typer.Exit:
        _append("GITHUB_STEP_SUMMARY", summary.read_text(encoding="utf-8"))
        if base:
            _compare(base, recording, directory / "diff.md")
        raise
    except Exception as error:
        _append("GITHUB_STEP_SUMMARY", pages.render("no-verdict.md", cause=error))
        raise


def _compare(base: str, recording: Path, markdown: Path) -> None:
    """It informs the reviewer, so a difference does not fail the step. A bad `base` does."""
    try:
        diff(base, str(recording), markdown=markdown)
    except typer.Exit as ended:
        _append("GITHUB_OUTPUT", f"differs={str(bool(ended.exit_code)).lower()}\n")
        _append("GITHUB_STEP_SUMMARY", "\n" + markdown.read_text(encoding="utf-8"))
    except Exception as error:
        _append("GITHUB_STEP_SUMMARY", "\n" + pages.render("no-verdict.md", cause=error))
        raise


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper()}", "").strip()


def _switch(name: str) -> bool:
    if (value := _input(name).lower()) not in ("", "true", "false"):
        raise BadInput(f"the input {name} is true or false, not {value!r}")
    return value == "true"


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)
