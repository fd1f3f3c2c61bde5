"""Tells the host what has been tried, and whether that is the whole story."""

from typing import Any

from .errors import Refusal
from .jobs import Jobs
from .registry import ENDED, makes_sense

FINISHED_KEYS = ("repo", "issue", "status", "disposition", "completed_at")
UNFINISHED_KEYS = ("repo", "issue", "status", "started_at")


def finished_runs(jobs: Jobs) -> dict[str, Any]:
    runs, unfinished, problems = [], [], []
    try:
        entries = jobs.registry.entries()
    except Refusal as error:
        entries = {}
        problems.append(str(error))
    for job_id, record in entries.items():
        if not makes_sense(job_id, record):
            problems.append(f"the record of job {job_id} makes no sense")
            continue
        job = jobs.peek(record | {"id": job_id})
        if job["status"] not in ENDED:
            unfinished.append({"job_id": job_id} | {key: job[key] for key in UNFINISHED_KEYS})
            continue
        runs.append({"job_id": job_id} | {key: job[key] for key in FINISHED_KEYS})
        if not jobs.registry.file(job_id, "log").is_file():
            problems.append(f"the log of job {job_id} is gone")
    report = {"complete": not problems, "runs": runs, "unfinished": unfinished}
    return {**report, "reason": "; ".join(problems[:5])} if problems else report
