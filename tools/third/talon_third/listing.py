"""The list of jobs: the agent's own, and those that only report to the observability store."""

import logging
from datetime import UTC, datetime, timedelta

from kestrel_sdk.tools.result import ToolResult

from .errors import Refusal
from .host import Host, member
from .jobs import Jobs
from .registry import ENDED, Record

log = logging.getLogger(__name__)

EVERY, OWN, OBSERVED = (None, "all"), ("registry", "local"), ("observability", "external")
STATUS_OF_EVENT = {"completed": "complete", "failed": "failed", "rejected": "reject"}


async def status(host: Host, jobs: Jobs, source: str | None) -> ToolResult:
    if source not in (*EVERY, *OWN, *OBSERVED):
        raise Refusal(f"source must be all, registry or observability, not {source!r}")
    others = {} if source in OWN else await observed(host)
    own = {it["id"]: jobs.observe(it) | {"source": "registry"} for it in jobs.registry.records()}
    rows = [] if source in OBSERVED else list(own.values())
    rows += [row for job_id, row in others.items() if job_id not in own]
    ended = sum(row["status"] in (*ENDED, "reject") for row in rows)
    data = {"jobs": rows, "running": len(rows) - ended, "completed": ended}
    return ToolResult.ok(f"{len(rows) - ended} job(s) running, {ended} ended.", data=data)


async def observed(host: Host) -> dict[str, Record]:
    if (store := host.get("observability_store")) is None:
        return {}
    try:
        events = await store.query_events(
            agent_name=host.get("agent_name"),
            event_type="talon_job",
            since=datetime.now(UTC) - timedelta(days=1),
            limit=1000,
        )
    except Exception:  # whatever is wrong with the store, it must hide no local job
        log.warning("could not read the observability store", exc_info=True)
        return {}
    rows: dict[str, Record] = {}
    for event in reversed(events):  # oldest first, so that the latest status stays
        facts = member(event, "metadata") or {}
        if job_id := facts.get("talon_job_id"):
            row = rows.setdefault(job_id, {"id": job_id, "source": "observability"})
            row |= {key: facts[key] for key in ("repo", "issue") if key in facts}
            row["status"] = STATUS_OF_EVENT.get(facts.get("talon_event", ""), "running")
    return rows
