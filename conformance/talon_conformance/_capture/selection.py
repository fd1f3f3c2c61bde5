"""Which of a project's jobs go into the story."""

from datetime import datetime

from talon_conformance._capture.evidence import PastJob
from talon_conformance.errors import BadInput

LATEST, MOST = 20, 200


def select(
    jobs: list[PastJob], ids: list[str], since: datetime | None, until: datetime | None
) -> list[PastJob]:
    """Oldest first, with the earlier jobs that were still running when the first one started."""
    jobs = sorted(jobs, key=lambda job: job.started)
    if ids:
        named = {_named(jobs, name) for name in ids}
        chosen = [job for job in jobs if job in named]
    elif since or until:
        chosen = [
            job for job in jobs if (since or job.started) <= job.started <= (until or job.started)
        ]
    else:
        chosen = jobs[-LATEST:]
    if len(chosen) > MOST:
        raise BadInput(
            f"these options select {len(chosen)} jobs, and the limit is {MOST}; select fewer"
        )
    if not chosen:
        return []
    first = chosen[0]
    earlier = [job for job in jobs[: jobs.index(first)] if _runs_at(job, first.started)]
    return earlier[-LATEST:] + chosen


def _named(jobs: list[PastJob], name: str) -> PastJob:
    start = name.strip().lower().removeprefix("talon:")
    found = [job for job in jobs if job.id.lower() == start]
    found = found or [job for job in jobs if start and job.id.lower().startswith(start)]
    if len(found) != 1:
        raise BadInput(f"{name!r} matches the ids of {len(found)} jobs, and must match exactly one")
    return found[0]


def _runs_at(job: PastJob, time: datetime) -> bool:
    return job.noticed > time if job.noticed else job.seems_live
