"""How `run` and `merge` end: with the report in the terminal."""

import shlex

from talon_conformance._report import listing
from talon_conformance._report.model import Report
from talon_conformance._report.outputs import Outputs
from talon_conformance._run import bug_index
from talon_conformance.cli import common
from talon_conformance.targets._cache import cache_entry


def show(report: Report, outputs: Outputs, *, everything: bool) -> None:
    def saved() -> str:
        """So that seeing the rest of a long report does not take another run."""
        path = outputs.paths.get("json")
        if path is None or not path.is_file():
            with cache_entry("reports", report.target.name, report.target.version) as path:
                path.write_text(report.model_dump_json(), encoding="utf-8")
        return shlex.quote(str(path))

    bug_index.remember(report)
    listing.show(common.console(), report, everything=everything, saved=saved)
