"""The history from which the host decides what to dispatch next. Reading it changes nothing."""

import os
from typing import Any

from talon_reference.jobs.ending import ending_of, recorded_exit
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import DamagedRegistry, Registry


def finished_runs(registry: Registry) -> dict[str, Any]:
    try:
        contents = registry.read()
    except DamagedRegistry as damage:
        return _incomplete(str(damage))
    if contents.problems:
        job_id, problem = next(iter(contents.problems.items()))
        return _incomplete(f"the record of job {job_id} in {registry.path} is bad: {problem}")
    runs, unfinished = [], []
    for job in contents.jobs.values():
        if job.live and recorded_exit(job) and liveness(job) == "ended":
            # No poll has stored this end yet. It is worked out here, in memory only.
            job = Job.of(job.id, job.record | ending_of(job, None))
        if job.live:
            unfinished.append(_row(job, status=job.status, started_at=job.record["started_at"]))
        elif not os.path.isfile(job.log_path or ""):
            return _incomplete(f"job {job.id} has lost its log, {job.log_path}")
        else:
            runs.append(
                _row(job, disposition=job.summary.disposition, completed_at=job.completed_at)
            )
    return {"complete": True, "runs": runs, "unfinished": unfinished}


def _row(job: Job, **details: Any) -> dict[str, Any]:
    return {"job_id": job.id, "repo": job.repo, "issue": job.issue, **details}


def _incomplete(reason: str) -> dict[str, Any]:
    return {"complete": False, "runs": [], "unfinished": [], "reason": reason}
