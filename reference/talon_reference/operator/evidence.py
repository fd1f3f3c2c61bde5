"""What a finished run leaves: its result and the end of its log. None of it is ever evicted."""

import json
import os
from pathlib import Path
from typing import Any

from kestrel_sdk.operator import ArtifactRecord, RunState

from talon_reference import files
from talon_reference.errors import Refusal
from talon_reference.jobs.record import Job
from talon_reference.operator.sealed import Seal
from talon_reference.operator.shown import masked

MAX_RUNS, MAX_BYTES = 10_000, 128 << 20
FILES = {
    "result": ("talon-result.json", "application/json"),
    "log": ("talon-log.txt", "text/plain"),
}


def result_of(mode: str, state: RunState, job: Job | None, problem: str | None) -> dict[str, Any]:
    failure = None
    if state is not RunState.SUCCEEDED:
        category = "cancelled" if state is RunState.CANCELLED else "engine_failed"
        said = problem or f"the job ended {job and (job.end_reason or job.outcome)}"
        failure = {"category": category, "message": masked(said)}
    pull = None
    if job and job.succeeded and (number := job.summary.pull):
        url = f"https://github.com/{job.repo}/pull/{number}"
        pull = {"url": url, "number": number, "state": "unknown"}
    return {
        "schema": "talon.operator.v1",
        "mode": mode,
        "state": state.value,
        "disposition": job.summary.disposition if job else "unknown",
        "question": masked(job.summary.question) if job else "",
        "error": masked(job.summary.error) if job else "",
        "exit_code": job.returncode if job else None,
        "pull_request": pull,
        **{part: {"status": "unknown"} for part in ("tests", "quality_gates")},
        "claude_review": {"verdict": "not_reported"},
        **{
            f"{gate}_evidence": {"status": "not_reported", "produced": None}
            for gate in ("demo", "eye")
        },
        "failure": failure,
    }


def artifact_id(run_id: str, kind: str) -> str:
    return f"{run_id}-{kind}"


class Evidence:
    def __init__(self, root: Path, seal: Seal) -> None:
        self._directory = root / "evidence"
        self._seal = seal

    def finalise(self, run_id: str, result: dict[str, Any], log: str) -> list[ArtifactRecord]:
        """What was stored first stands, so that a second try attaches the same."""
        files.make_private_directory(self._directory)
        if not (self._directory / run_id).exists():
            self._refuse_at_ceiling()
        records = []
        for kind, text in (("result", json.dumps(result)), ("log", log)):
            (name, media_type), own_id = FILES[kind], artifact_id(run_id, kind)
            if not (path := self._directory / run_id / name).exists():
                self._seal.write(path, text.encode())
            href, label = f"/authorized/artifacts/{own_id}", f"Talon {kind}"
            records.append(
                ArtifactRecord(
                    own_id, run_id, f"talon.{kind}", label, media_type, href, {"filename": name}
                )
            )
        return records

    def read(self, run_id: str, kind: str) -> bytes:
        return self._seal.read(self._directory / run_id / FILES[kind][0])

    def _refuse_at_ceiling(self) -> None:
        runs = [entry.path for entry in os.scandir(self._directory) if entry.is_dir()]
        sizes = (entry.stat().st_size for run in runs for entry in list(os.scandir(run)))
        if len(runs) >= MAX_RUNS or sum(sizes) >= MAX_BYTES:
            raise Refusal(
                f"{self._directory} is at its limit of {MAX_RUNS:,} runs or {MAX_BYTES >> 20} MiB; "
                "archive it to keep the evidence of new runs"
            )
