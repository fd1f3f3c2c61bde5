"""`merge`: join the reports of a run's shards."""

from pathlib import Path
from typing import Annotated

import typer

from talon_conformance._report import stored
from talon_conformance._report.merge import check_selection
from talon_conformance._report.merge import merge as join
from talon_conformance._report.outputs import Outputs
from talon_conformance.cli import common, reporting


def merge(
    reports: Annotated[list[Path], typer.Argument(metavar="REPORT...")],
    json: common.JsonOption = None,
    junit: common.JunitOption = None,
    markdown: common.MarkdownOption = None,
    html: common.HtmlOption = None,
    everything: common.AllOption = False,
) -> None:
    """Join the JSON reports of shards, or convert one report.

    It exits as the full run would have. It refuses reports that miss or repeat a selected case,
    that tested different code, or that differ in the kit's version, host, seed, contract, --strict,
    selection or baseline. It also refuses the report of a --changed run in which no case ran.
    """
    outputs = Outputs({"json": json, "junit": junit, "markdown": markdown, "html": html}, reports)
    whole = join([(path, stored.read(path)) for path in reports])
    check_selection(reports[0], whole)
    with outputs.pending():
        outputs.write_report(whole)
    reporting.show(whole, outputs, everything=everything)
    raise typer.Exit(whole.exit_code())
