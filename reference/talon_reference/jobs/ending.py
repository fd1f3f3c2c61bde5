"""What the files of a job whose identity is free say about its end."""

import contextlib
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from talon_reference import files
from talon_reference.jobs.record import Job
from talon_reference.text import timestamp

StopReason = Literal["cancelled", "evicted"]
_STOPPED: dict[StopReason, dict[str, str]] = {
    "cancelled": {"status": "cancelled"},
    "evicted": {
        "status": "failed",
        "end_reason": "evicted: it printed its final summary and never exited",
    },
}


class RecordedExit(BaseModel, strict=True):
    outcome: Literal["exited", "cancelled"]
    code: int | None = None


def recorded_exit(job: Job) -> RecordedExit | None:
    try:
        return RecordedExit.model_validate_json(files.head(job.exit_path or "", 128))
    except (OSError, ValueError, ValidationError):
        return None


def announce_stop(job: Job, reason: StopReason) -> None:
    """So that whoever sees the job end, another agent or the next one, knows why it did."""
    with contextlib.suppress(OSError):
        _marker(job, reason).touch(files.PRIVATE)


def _marker(job: Job, reason: StopReason) -> Path:
    return Path(f"{job.identity_path}.{reason}")


def ending_of(job: Job, stopped_for: StopReason | None) -> dict[str, Any]:
    """The keys that make the record final. An exit that came first wins over a stop."""
    ending: dict[str, Any] = {"status": "finished_unknown", "returncode": None}
    ended_at = None
    if (found := recorded_exit(job)) and (found.code is not None or found.outcome == "cancelled"):
        status = {None: "cancelled", 0: "complete"}.get(found.code, "failed")
        ending = {"status": status, "returncode": found.code}
        ended_at = os.stat(str(job.exit_path)).st_mtime
    elif reason := stopped_for or next((r for r in _STOPPED if _marker(job, r).exists()), None):
        ending |= _STOPPED[reason]
    summary = job.summary_in_log()
    succeeded = (ending["status"], summary.disposition) == ("complete", "completed")
    return ending | {
        "completed_at": timestamp(ended_at),
        "engine_summary": asdict(summary),
        "rescue_due": job.issue is not None and not succeeded,
    }
