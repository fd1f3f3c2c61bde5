"""How a project changes a case's result: by a waiver, or by a fault in its own code."""

import argparse
import traceback
from pathlib import Path

import pytest

from talon_conformance._extending import code, folder
from talon_conformance._report.model import CaseResult, Waiver
from talon_conformance._run.blame import is_the_machines
from talon_conformance._selection import is_projects
from talon_conformance.catalogue import UNSAFE
from talon_conformance.errors import ProjectFault
from talon_simulator.errors import MachineUnfit, NotApplicable, TargetUnusable
from talon_simulator.events import HostBroke
from talon_simulator.trace import Trace

_VERDICTS = (AssertionError, NotApplicable, pytest.fail.Exception, MachineUnfit, TargetUnusable)


def waive(result: CaseResult, waivers: list[Waiver]) -> None:
    """A waived case still runs, so that its waiver cannot outlive its failure."""
    covering = [it for it in waivers if it.covers(result.id)]
    # A waiver for a new reason code must not hide a false green that comes later.
    is_unsafe = result.status == "failed" and result.harm in UNSAFE
    waiver = next((it for it in covering if it.harm == result.harm or not is_unsafe), None)
    if covering and not waiver and result.failure:
        hint = f'The waiver of this case covers this failure only if it has harm = "{result.harm}".'
        result.failure.hints.append(hint)
    if waiver and (result.status == "failed" or result.target_lacks):
        result.status, result.waived = "not-applicable", True
        result.message = f"waived by the project: {' '.join(waiver.reason.split())}"
        result.failure, result.harm, result.target_lacks = None, None, False


def fault_behind(error: BaseException | None, case_id: str, trace: Trace | None) -> str | None:
    """What went wrong in the project's code, if that is why the case ended as it did."""
    if (own := folder.loaded_path()) is None:
        return None
    if broke := trace.of(HostBroke) if trace else []:
        # The function behind a route raised, and the target saw only a dropped connection.
        place = broke[0].traceback.rpartition(f'File "{own}/')
        return (
            f"{code.shown(own)}/{' '.join(place[2].split())}".replace('",', ",", 1)
            if place[1]
            else None
        )
    if isinstance(error, ProjectFault):
        return str(error)
    if (
        not (error and is_projects(case_id))
        or isinstance(error, _VERDICTS)
        or is_the_machines(error)
    ):
        return None
    if isinstance(error, pytest.FixtureLookupError):
        return f"there is no fixture {error.argname!r}"
    frames = [
        it for it in traceback.extract_tb(error.__traceback__) if folder.holds(Path(it.filename))
    ]
    line = f"{code.shown(Path(frames[-1].filename))}:{frames[-1].lineno}: " if frames else ""
    is_option = isinstance(error, AttributeError) and isinstance(error.obj, argparse.Namespace)
    return (
        f"{line}{type(error).__name__}: {error}" + "; declare its flag in engine.toml" * is_option
    )


def blame_the_project(result: CaseResult, fault: str) -> None:
    result.status, result.project_broke, result.target_lacks = "error", True, False
    result.message = f"the project's own code raised: {fault}"
    if result.failure:
        result.failure.expected, result.failure.observed = "the project's own code to work", fault
        result.failure.checking = ""
