"""The bound on how many jobs one registry may run at once. The host feature publishes it."""

import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from talon_reference import files
from talon_reference.errors import Refusal, first_problem
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Contents

FILE_NAME = ".talon-lane.json"


class _LaneFile(BaseModel, strict=True):
    size: int = Field(ge=1, le=8)


def occupants(contents: Contents[Job]) -> list[Job]:
    # Another agent's launch that failed has removed its identity since it was seen.
    unlisted = [job for job in contents.unlisted if os.path.lexists(str(job.identity_path))]
    return [job for job in (*contents.live.values(), *unlisted) if liveness(job) != "ended"]


def lane_size(project_parent: Path) -> int | None:
    path = project_parent / FILE_NAME
    try:
        return _LaneFile.model_validate_json(files.head_text(path, 4096)).size
    except FileNotFoundError:
        return None
    except (OSError, ValidationError) as error:
        problem = first_problem(error) if isinstance(error, ValidationError) else error
        raise Refusal(
            f"the lane file {path} is unreadable: {problem}",
            state="talon_lane_unavailable",
            reason_code="TALON_LANE_UNAVAILABLE",
        ) from None


def publish_lane(project_parent: Path, size: int) -> None:
    project_parent.mkdir(parents=True, exist_ok=True)
    content = _LaneFile(size=size).model_dump_json().encode()
    files.write_atomically(project_parent / FILE_NAME, content, 0o644)


def describe_lane(project_parent: Path, running: list[Job]) -> dict[str, Any] | None:
    try:
        if (size := lane_size(project_parent)) is None:
            return None
    except Refusal:
        size = None
    jobs = [{"job_id": job.id, "label": job.label} for job in running]
    return {"readable": size is not None, "size": size, "in_use": len(jobs), "jobs": jobs}


def refuse_if_full(project_parent: Path, contents: Contents[Job]) -> None:
    if (size := lane_size(project_parent)) is None:
        return
    running = occupants(contents)
    if len(running) >= size:
        names = ", ".join(f"{job.id} ({job.label})" for job in running)
        raise Refusal(
            f"the lane holds {size} job(s) and is taken by {names}. Its size is the host's "
            f"worker_concurrency; if the host no longer runs Talon's operator API, delete "
            f"{project_parent / FILE_NAME}",
            state="talon_lane_full",
            reason_code="TALON_LANE_FULL",
            lane=describe_lane(project_parent, running),
        )
