"""Which of the target's lines and branches the cases ran, in coverage.py's own formats."""

import json
import os
import shutil
from pathlib import Path

import coverage
from rich.console import Console
from rich.table import Table
from rich.text import Text

from talon_conformance import _files
from talon_conformance._report.text import printable, say

DEFAULT_DIRECTORY = Path("talon-coverage")
_DATA, _JSON, _XML, _HTML, _TEXT = (
    ".coverage",
    "coverage.json",
    "coverage.xml",
    "html",
    "missed.txt",
)


def clear(directory: Path) -> None:
    """No earlier result may pass for that of the next run."""
    _files.make_writable_directory(directory)
    for name in (_DATA, _JSON, _XML, _TEXT):
        (directory / name).unlink(missing_ok=True)
    if (directory / _HTML / "status.json").exists():  # coverage.py wrote that folder
        shutil.rmtree(directory / _HTML)


def write(measured: Path, code: Path, directory: Path) -> None:
    """Join what each process saved in `measured` about the files in `code`."""
    joined = coverage.Coverage(str(measured / _DATA), branch=True, config_file=False)
    joined.combine([str(measured)])
    data = joined.get_data()
    data.add_arcs({})
    # A module that nothing imported is in no process's data.
    data.touch_files(
        [str(it.resolve()) for it in (code.rglob("*.py") if code.is_dir() else [code])]
    )
    joined.save()
    shutil.copyfile(measured / _DATA, directory / _DATA)
    joined.set_option("report:precision", 1)
    joined.set_option("report:ignore_errors", True)
    joined.json_report(outfile=str(directory / _JSON))
    joined.xml_report(outfile=str(directory / _XML))
    joined.html_report(directory=str(directory / _HTML), show_contexts=True)
    with (directory / _TEXT).open("w", encoding="utf-8") as missed:
        joined.report(file=missed, show_missing=True)


def show(console: Console, code: Path, directory: Path) -> None:
    """`directory` holds what `write` wrote."""
    found = json.loads((directory / _JSON).read_bytes())
    rows = {
        printable(os.path.relpath(os.path.realpath(name), code.resolve().parent)): file["summary"]
        for name, file in found["files"].items()
    }
    table = Table("file", "lines not run", "branches not run", "covered", box=None, pad_edge=False)
    for name, counts in (rows | {"all": found["totals"]}).items():
        if counts["num_statements"]:
            table.add_row(
                Text(name),
                f"{counts['missing_lines']} of {counts['num_statements']}",
                f"{counts['missing_branches']} of {counts['num_branches']}",
                f"{counts['percent_covered_display']}%",
            )
    console.print(table)
    say(console, f"\nThe code that no case ran: {directory / _TEXT}")
    say(console, f"The cases that reach each line: {directory / _HTML / 'index.html'}\n")
