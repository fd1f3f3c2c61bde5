"""Jobs that ran elsewhere, and that this agent knows only from its observability store."""

import logging
from datetime import UTC, datetime, timedelta
from typing import Any

from talon_reference.host import Host
from talon_reference.text import redact

_STATUSES = {"completed": "complete", "failed": "failed", "rejected": "reject"}
_KEYS = ("repo", "issue", "pr", "orchestrator", "stage", "workflow_run_id")
logger = logging.getLogger(__name__)


async def observed_jobs(host: Host) -> dict[str, dict[str, Any]]:
    if (store := host.get("observability_store")) is None:
        return {}
    since = datetime.now(UTC) - timedelta(hours=24)
    try:
        events = await store.query_events(
            agent_name=host.name, event_type="talon_job", since=since, limit=1000
        )
    except Exception as error:  # the local jobs are still worth listing
        logger.warning("the observability store cannot be read: %s", error)
        return {}
    rows: dict[str, dict[str, Any]] = {}
    for event in reversed(events):
        facts = event.metadata if isinstance(event.metadata, dict) else {}
        if job_id := str(facts.get("talon_job_id") or ""):
            first = {"id": job_id, "source": "observability", "method": "observability"}
            row = rows.setdefault(job_id, first)
            row |= redact({key: facts[key] for key in _KEYS if facts.get(key) is not None})
            row["status"] = _STATUSES.get(str(facts.get("talon_event")), "running")
    return rows
