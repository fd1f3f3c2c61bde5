"""Empties the reports that a command line names, before anything can refuse that line.

Otherwise a mistyped flag would leave an earlier run's report for CI to publish.
"""

import argparse
import contextlib
from pathlib import Path

from talon_conformance._report import stored
from talon_conformance._report.outputs import empty, is_same_file
from talon_conformance.errors import BadInput

_FLAGS = {
    "run": ("--json", "--junit", "--markdown", "--html", "--record"),
    "diff": ("--markdown", "--html"),
    "merge": ("--json", "--junit", "--markdown", "--html"),
    "matrix": ("--json", "--markdown", "--html"),
    "replay": ("--html",),
    "bisect": ("--html",),
    "rehearse": ("--html",),
}


def empty_earlier_reports(words: list[str]) -> None:
    if not words or words[0] not in _FLAGS or "--help" in words:
        return
    command, *arguments = words
    # Typer gives up at the first mistake. This parser knows only the reports, and skips the rest.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in _FLAGS[command]:
        parser.add_argument(flag, nargs="?", type=Path)
    reports, others = parser.parse_known_args(arguments)
    inputs = [Path(word.partition("=")[2] if word.startswith("--") else word) for word in others]
    for path in filter(None, vars(reports).values()):
        # What cannot be written is reported when the command claims its outputs.
        with contextlib.suppress(OSError):
            is_input = any(is_same_file(path, other) for other in inputs)
            # `merge --json *.json` names a shard as the output, and no merge wrote that.
            if not is_input and not (command == "merge" and _is_shard(path)):
                empty(path)


def _is_shard(path: Path) -> bool:
    try:
        return path.is_file() and stored.read(path).shard != (1, 1)
    except BadInput:
        return False
