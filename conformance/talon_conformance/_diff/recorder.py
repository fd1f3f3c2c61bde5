"""Runs cases for the sake of their recordings."""

from collections.abc import Mapping
from typing import Any

from talon_conformance._diff.recording import CaseRecording, Recording, suite_digest
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance.errors import ProjectFault
from talon_simulator.errors import SimulatorError


def recording_of(options: RunOptions, recorded: Mapping[str, Any]) -> Recording:
    """`recorded` is what `runner.run` filled."""
    return Recording(
        suite=suite_digest(),
        target=options.target.identity,
        host=options.host,
        seed=options.seed,
        contract=options.contract,
        selection=options.selection,
        recorded={it: CaseRecording.model_validate_json(recorded[it]) for it in sorted(recorded)},
    )


def record(
    options: RunOptions,
    cases: list[str],
    workers: int = 1,
    on_result: runner.OnResult = lambda result: None,
) -> Recording:
    recorded: dict[str, str] = {}
    report = runner.run(options, cases, workers=workers, on_result=on_result, recorded=recorded)
    for case in report.cases():
        if case.project_broke:
            raise ProjectFault(f"{case.id}: {case.message}")
        if case.status == "error":
            raise SimulatorError(f"{case.id} hit an error in the kit itself: {case.message}")
    return recording_of(options, recorded)
