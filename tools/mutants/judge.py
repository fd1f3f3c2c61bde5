"""Runs cases on an edited copy of the reference, up to the first failure."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import pytest

from talon_conformance import _files
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection
from talon_conformance.targets.identity import TargetIdentity
from talon_conformance.targets.resolve import Target, in_place

PACKAGE = _files.REFERENCE / "talon_reference"
_AT_BOOT = ("boot to be answered", "the kit to work")


class Stillborn(Exception):
    """The copy does not even start, which says nothing about the suite."""


@contextlib.contextmanager
def edited_copy(sources):
    """`sources` holds the new text of files, by their path below the package."""
    with tempfile.TemporaryDirectory(prefix="talon-mutant-") as directory:
        project = Path(shutil.copytree(_files.REFERENCE, Path(directory, "reference")))
        for name, text in sources.items():
            path = project / "talon_reference" / name
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        identity = TargetIdentity(name="mutant", version="0", digest="")
        yield Target(
            spec=str(project),
            identity=identity,
            installation=in_place(project),
            code=project / "talon_reference",
        )


def first_failure(sources, cases, watchdog_s=30):
    """The first of the cases that fails; None if all pass."""
    found = []

    def stop_at_failure(result):
        if result.status in ("failed", "error"):
            found.append(result)
            pytest.exit("caught", returncode=pytest.ExitCode.TESTS_FAILED)

    with edited_copy(sources) as target:
        options = RunOptions(target=target, selection=Selection(cases=cases), watchdog_s=watchdog_s)
        try:
            runner.run(options, cases, on_result=stop_at_failure)
        except runner.TargetUnusable as error:
            raise Stillborn(str(error)) from None
    if found and found[0].failure.expected in _AT_BOOT:
        raise Stillborn(f"{found[0].id}: {found[0].message}")
    return found[0] if found else None
