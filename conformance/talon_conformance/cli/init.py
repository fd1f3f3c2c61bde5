"""`init`: set a project up with settings, a folder, a baseline and a workflow."""

import os
from pathlib import Path
from typing import Annotated

import tomli_w
import typer

from talon_conformance import _files
from talon_conformance._extending import clauses_file, folder, settings
from talon_conformance._extending.settings import Settings
from talon_conformance._report.text import say
from talon_conformance._selection import Selection
from talon_conformance.cli import common
from talon_conformance.cli.run import run
from talon_conformance.errors import BadInput

_TEMPLATES = Path(folder.__file__).with_name("templates")
_WORKFLOW = Path(".github/workflows/conformance.yml")
_FOLDER = "conformance"


def init(
    target: Annotated[
        str | None, typer.Option(metavar="T", help="The feature; by default this folder.")
    ] = None,
    profile: common.ProfileOption = None,
    clause: common.ClauseOption = None,
    workers: common.WorkersOption = None,
) -> None:
    """Set up the gate in this directory, without overwriting anything.

    It adds [tool.talon-conformance] to pyproject.toml, creates the folder for your own clauses and
    a GitHub workflow, and runs the suite to write a first baseline.
    """
    given = settings.read()
    chosen = given or Settings(
        target=target or ".", baseline=f"{_FOLDER}/baseline.toml", extend=_FOLDER
    )
    target = target or chosen.target or "."
    # All that can be refused comes before the first change.
    table = "" if given else _table_for(chosen)
    if chosen.folder and chosen.folder.exists():
        folder.load(chosen.folder)
    Selection.of(profile, clause)
    common.ready(target, "simulated")

    if chosen.folder:
        _create(chosen.folder / clauses_file.NAME, _template(clauses_file.NAME))
        _create(chosen.folder / folder.SCENARIOS / ".gitkeep", "")
    _create(_WORKFLOW, _template(_WORKFLOW.name), "replace OWNER in it")
    if table:
        with settings.FILE.open("ab") as file:
            file.write(table.encode())
    _tell(f"{'Added' if table else 'Kept'} [tool.{settings.TABLE}] in {settings.FILE}")
    if not chosen.baseline:
        return
    if os.path.lexists(baseline := Path(chosen.baseline)):
        _tell(f"Kept {baseline}")
        return
    _tell(f"Running the suite to write {baseline}")
    _files.make_writable_directory(baseline.parent)
    folder.load(chosen.folder)
    run(target, profile=profile, clause=clause, write_baseline=baseline, workers=workers)


def _table_for(chosen: Settings) -> str:
    """To append, with the line endings that the file has."""
    before = _files.read_text(settings.FILE) if settings.FILE.exists() else ""
    table = f"[tool.{settings.TABLE}]\n{tomli_w.dumps(chosen.model_dump())}"
    if before:
        table = ("\n" if before.endswith("\n") else "\n\n") + table
    _files.parse_toml(before, settings.FILE)
    try:
        _files.parse_toml(before + table)
    except BadInput:
        raise BadInput(f"{settings.FILE}: cannot append to it; add this yourself:{table}") from None
    return (
        table.replace("\n", "\r\n") if before and b"\r\n" in settings.FILE.read_bytes() else table
    )


def _template(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


def _create(path: Path, text: str, next_step: str = "") -> None:
    if os.path.lexists(path):
        _tell(f"Kept {path}")
        return
    _files.make_writable_directory(path.parent)
    path.write_text(text, encoding="utf-8")
    _tell(f"Wrote {path}{f'; {next_step}' if next_step else ''}")


def _tell(line: str) -> None:
    say(common.console(), line)
