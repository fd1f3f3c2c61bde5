"""The history from which the host decides what to dispatch next. Reading it changes nothing."""

import contextlib
import os
from typing import Any

from talon_reference.jobs.archive import Archive, DamagedArchive
from talon_reference.jobs.ending import with_recorded_end
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import DamagedRegistry, Registry


def finished_runs(registry: Registry[Job], archive: Archive) -> dict[str, Any]:
    try:
        contents = registry.read()
    except DamagedRegistry as damage:
        return _incomplete(str(damage))
    if contents.problems:
        job_id, problem = next(iter(contents.problems.items()))
        return _incomplete(f"the record of job {job_id} in {registry.path} is bad: {problem}")
    runs, unfinished, without_log = {}, [], []
    for job in map(with_recorded_end, contents.jobs.values()):
        if job.live:
            unfinished.append(_row(job, status=job.status, started_at=job.record["started_at"]))
            continue
        runs[job.id] = _run(job)
        # After its row, which may come from the log: then the log was there when it was read.
        if not os.path.isfile(job.log_path or ""):
            without_log.append(job)
    try:
        # Last, so that a job which is being archived at this moment is found in one of the two.
        archived = {job.id: _run(job) for job in archive.jobs()}
    except DamagedArchive as damage:
        return _incomplete(str(damage))
    if lost := [job for job in without_log if job.id not in archived]:
        return _incomplete(_about_lost_logs(lost))
    recent = [run for job_id, run in runs.items() if job_id not in archived]
    return {"complete": True, "runs": [*archived.values(), *recent], "unfinished": unfinished}


def last_dispatch(registry: Registry[Job], archive: Archive) -> dict[str, Any] | None:
    """The latest job that a workflow run started, if one can be read."""
    with contextlib.suppress(DamagedRegistry, DamagedArchive):
        for jobs in (registry.read().jobs.values(), archive.jobs()):
            dispatched = (job for job in jobs if job.workflow_run_id)
            if job := max(dispatched, key=lambda it: it.started_at, default=None):
                return _row(job, started_at=job.record["started_at"])
    return None


def _about_lost_logs(lost: list[Job]) -> str:
    others = f" (and so have {len(lost) - 1} more)" if lost[1:] else ""
    return (
        f"job {lost[0].id} has lost its log, {lost[0].log_path}{others}. Restore the log, or "
        "create an empty file at that path. To free disk space, set archive_after_days under "
        "[talon.policy] instead of deleting files."
    )


def _run(job: Job) -> dict[str, Any]:
    return _row(job, disposition=job.summary.disposition, completed_at=job.completed_at)


def _row(job: Job, **details: Any) -> dict[str, Any]:
    return {"job_id": job.id, "repo": job.repo, "issue": job.issue, **details}


def _incomplete(reason: str) -> dict[str, Any]:
    return {"complete": False, "runs": [], "unfinished": [], "reason": reason}
