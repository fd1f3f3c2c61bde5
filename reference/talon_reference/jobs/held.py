"""Jobs whose engine is gone, and which some process that it left behind keeps running."""

from talon_reference.jobs.ending import recorded_exit
from talon_reference.jobs.identity import has_its_group, holders, liveness
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import DamagedRegistry, Registry


def held_jobs(registry: Registry[Job]) -> dict[str, str]:
    """By job id, the cause and the remedy."""
    try:
        live = registry.read().live.values()
    except DamagedRegistry:  # the history reports that
        return {}
    return {job.id: _about(job) for job in live if _is_held(job)}


def _is_held(job: Job) -> bool:
    is_engine_gone = recorded_exit(job) or not has_its_group(job)
    return bool(is_engine_gone) and liveness(job) == "alive"


def _about(job: Job) -> str:
    named = ", ".join(holders(job)) or f"a process that has {job.identity_path} open"
    remedy = (
        "Call talon_cancel to end it"
        if has_its_group(job)
        else "It has left the job's process group, so talon_cancel cannot end it. Stop it yourself"
    )
    return (
        f"The engine of job {job.id} ({job.label}) has ended, but the job is kept running by "
        f"{named}. {remedy}; until then the job holds its issue and its place in the lane."
    )
