"""Why a queued run has not started. A refusal's own words may name another tenant's runs."""

from talon_reference.errors import Refusal
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Contents


def reason_to_wait(error: Exception, contents: Contents[Job]) -> str | None:
    """None unless it will pass. A pause does not pass by itself, so it comes with its remedy."""
    data = error.data if isinstance(error, Refusal) else {}
    paused = {job.id for job in contents.live.values() if job.status == "paused"}
    match data.get("state"):
        case "operator_not_seen":
            return "It starts when the person who launched it next opens this panel."
        case "job_already_running" if data.get("running_job_id") in paused:
            return "A paused run has the same issue or batch. Resume or cancel that one."
        case "job_already_running":
            return "Another run is working on the same issue or batch."
        case "talon_lane_full" if not paused:
            return "Every worker is busy."
        case "talon_lane_full" if len(paused) == len(contents.live):
            return "Every worker is held by a paused run. Resume or cancel one."
        case "talon_lane_full":
            return f"Every worker is taken, {len(paused)} by a paused run. Resume or cancel one."
    return None
