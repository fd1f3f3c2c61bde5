"""Empties the reports that a command line names, before anything can refuse that line.

Otherwise a mistyped flag would leave an earlier run's report for CI to publish.
"""

import contextlib
import itertools
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from talon_conformance._report import stored
from talon_conformance._report.outputs import empty, is_same_file
from talon_conformance.cli.common import REPORT_FILE
from talon_conformance.errors import BadInput


class EmptiesEarlierReports(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # The parser gives up at the first mistake, so it cannot say which files a bad line names.
        flags = {flag for it in self.params if it.metavar == REPORT_FILE for flag in it.opts}
        reports, inputs = _files_named(args, flags)
        for path in [] if "--help" in args else reports:
            # What cannot be written is reported when the command claims its outputs.
            with contextlib.suppress(OSError):
                is_input = any(is_same_file(path, other) for other in inputs)
                # `merge --json *.json` names a shard as the output, and no merge wrote that.
                if not is_input and not (self.name == "merge" and _is_shard(path)):
                    empty(path)
        self.before_parsing(ctx, args)
        return super().parse_args(ctx, args)

    def before_parsing(self, ctx: Any, args: list[str]) -> None:
        """For a subclass: what may refuse the command once its reports are empty."""


def _files_named(args: list[str], flags: set[str]) -> tuple[list[Path], list[Path]]:
    """The last value of each of these flags, and every other word, which may name an input."""
    words = [word for it in args for word in (it.split("=", 1) if it[:2] == "--" else [it])]
    reports, others = {}, []
    for before, word in itertools.pairwise(["", *words]):
        if before in flags and Path("--") not in others:
            reports[before] = Path(word)
        else:
            others.append(Path(word))
    return list(reports.values()), others


def _is_shard(path: Path) -> bool:
    try:
        return path.is_file() and stored.read(path).shard != (1, 1)
    except BadInput:
        return False
