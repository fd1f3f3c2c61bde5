from datetime import datetime
from typing import Any

from talon_conformance.vocabulary import Job, need


def signal_of(job: Job, name: str) -> Any:
    return need(job.row, name, "a running job of talon_status")


def last_activity(job: Job) -> object:
    value = signal_of(job, "last_activity_at")
    return value if value == "unknown" else datetime.fromisoformat(value).replace(microsecond=0)
