"""Works out how a job ended, once all its processes are gone.

The evidence, strongest first:

1. The exit file, which the job's shell wrapper writes when the engine exits.
2. A stop reason, which an agent leaves before it signals the job. The signal kills the wrapper
   too, so a stopped job has no exit file unless its engine exited first.

With neither, the status is `finished_unknown`.
"""

import contextlib
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from talon_reference import files
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.locator import checkout_of
from talon_reference.jobs.record import Job
from talon_reference.text import timestamp

StopReason = Literal["cancelled", "evicted"]
_ENDING_AFTER_STOP: dict[StopReason, dict[str, str]] = {
    "cancelled": {"status": "cancelled"},
    "evicted": {
        "status": "failed",
        "end_reason": "evicted: it printed its final summary and never exited",
    },
}


class RecordedExit(BaseModel, strict=True):
    outcome: Literal["exited", "cancelled"]
    """Only `kestrel-feature-talon` writes `cancelled`, in jobs that this feature may take over."""
    code: int | None = None

    @property
    def status(self) -> str | None:
        """None if the file does not say how the job ended."""
        if self.code == 0:
            return "complete"
        if self.code is not None:
            return "failed"
        if self.outcome == "cancelled":
            return "cancelled"
        return None


def recorded_exit(job: Job) -> RecordedExit | None:
    try:
        return RecordedExit.model_validate_json(files.head(job.exit_path or "", 128))
    except (OSError, ValueError, ValidationError) as error:
        files.raise_shortage(error)
        return None


def mark_stop_reason(job: Job, reason: StopReason) -> None:
    """Leave a marker file, so that another agent, or this one after a restart, knows why."""
    # A full disk must not prevent the stop.
    with contextlib.suppress(OSError):
        _marker(job, reason).touch(files.PRIVATE)


def _marked_stop_reason(job: Job) -> StopReason | None:
    for reason in _ENDING_AFTER_STOP:
        if _marker(job, reason).exists():
            return reason
    return None


def _marker(job: Job, reason: StopReason) -> Path:
    return Path(f"{job.identity_path}.{reason}")


def with_recorded_end(job: Job) -> Job:
    """The job as it will be once a poll has stored the exit that it recorded. Writes nothing."""
    if job.live and recorded_exit(job) and liveness(job) == "ended":
        return Job.of(job.id, job.record | ending_of(job, None))
    return job


def as_it_stands(job: Job) -> Job:
    """The same for any end, recorded or not. For those who look on while no agent polls."""
    if job.live and liveness(job) == "ended":
        return Job.of(job.id, job.record | ending_of(job, None))
    return job


def ending_of(job: Job, stopped_for: StopReason | None) -> dict[str, Any]:
    """The keys that make the record final. `stopped_for` is why this process stopped the job."""
    ending: dict[str, Any] = {"status": "finished_unknown", "returncode": None}
    ended_at = None  # stands for now
    exit_record = recorded_exit(job)
    if exit_record and exit_record.status:
        ending = {"status": exit_record.status, "returncode": exit_record.code}
        # The agent may have been down for hours, so the end is dated by the file.
        ended_at = os.stat(str(job.exit_path)).st_mtime
    else:
        reason = stopped_for or _marked_stop_reason(job)
        if reason:
            ending |= _ENDING_AFTER_STOP[reason]
    if checkout := checkout_of(job):
        ending["checkout"] = checkout.model_dump()
    return ending | {
        "completed_at": timestamp(ended_at),
        # Stored now, so that later writes to the log cannot change the disposition.
        "engine_summary": asdict(job.summary_in_log()),
        "rescue_due": job.site is not None,
    }
