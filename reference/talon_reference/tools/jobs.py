"""The tools that look at jobs, stop one, or pause new launches."""

import asyncio
import contextlib
from typing import Any

from kestrel_sdk.tools.base import ToolCategory
from kestrel_sdk.tools.result import ToolResult

from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.jobs import lane
from talon_reference.jobs.advice import claim_label_advice
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.observed import observed_jobs
from talon_reference.jobs.progress import IN_STATUS, progress_of
from talon_reference.jobs.record import LIVE, LOCAL, Job
from talon_reference.jobs.registry import Contents
from talon_reference.text import ending_first, quoted, timestamp
from talon_reference.tools.declare import ToolGroup, talon_tool

_LATEST = 3
_SOURCES = {
    "all": "all",
    **dict.fromkeys(("registry", "local"), "registry"),
    **dict.fromkeys(("observability", "external", "observed"), "observability"),
}


class JobTools(ToolGroup):
    @talon_tool("status")
    async def talon_status(self, source: str | None = None, only: str | None = None) -> ToolResult:
        """List Talon's jobs, with signs of progress for the running ones.

        Args:
            source: all, registry (this agent's) or observability (seen elsewhere).
            only: running, finished, or a job's id. Use it if the whole list is too long to read.
        """
        if not (wanted := _SOURCES.get((source or "all").strip().lower())):
            raise Refusal(
                f"source must be one of {', '.join(_SOURCES)}", valid_sources=list(_SOURCES)
            )
        local = [] if wanted == "observability" else await _local_rows(self.talon)
        observed = {} if wanted == "registry" else await observed_jobs(self.talon.host)
        elsewhere = list(observed.values())
        contents = await self.talon.jobs.registry.current()
        if elsewhere:
            # From the registry, since `local` is empty when only observed jobs are wanted.
            known = {key for job in contents.jobs.values() for key in _names_of(job.row)}
            elsewhere = [row for row in elsewhere if known.isdisjoint(_names_of(row))]
        rows = local + elsewhere
        live = [row for row in rows if row["status"] in LIVE]
        ended = [row for row in rows if row["status"] not in LIVE]
        running, paused_and_lane = (
            len(live),
            await asyncio.to_thread(_pause_and_lane, self.talon, contents),
        )
        # A host shows the model only the start of a long result, so the records come last.
        data = {
            "running": running,
            "completed": len(rows) - running,
            "paused": paused_and_lane["paused"],
            "running_jobs": [_in_brief(row) for row in live],
            "latest_finished": [_in_brief(row) for row in ended[: -_LATEST - 1 : -1]],
            "registry_count": len(local),
            "observability_count": len(elsewhere),
            "source_filter": wanted,
            "observed_at": timestamp(),
            "lane": paused_and_lane["lane"],
            "unreadable_records": dict(contents.problems),
            "jobs": _part(only, rows, running=live, finished=ended),
        }
        damage = f" {len(contents.problems)} record(s) are unreadable." if contents.problems else ""
        return ToolResult.ok(
            f"{running} running, {len(rows) - running} finished.{damage}", data=data
        )

    @talon_tool("progress")
    async def talon_progress(self, job_id: str) -> ToolResult:
        """Show how far one job is: its worktree, exit record, process and log."""
        job = await _local_job(self.talon, job_id)
        heading = {
            "job_id": job.id,
            "status": job.status,
            "observed_at": timestamp(),
            "signal_order": ["worktree", "exit_file", "process", "log"],
        }
        return ToolResult.ok(
            f"Job {job.id} is {job.status}.", data=heading | await progress_of(job)
        )

    @talon_tool("job-log", success=False)
    async def talon_job_log(self, job_id: str, lines: int = 200) -> ToolResult:
        """Give the last lines of a job's log, at most 64 KiB."""
        if lines < 1:
            raise Refusal("lines must be at least 1")
        job = await _local_job(self.talon, job_id)
        facts = {key: job.row.get(key) for key in ("log_path", "status", "returncode")}
        data = {"success": True, "job_id": job.id, **facts, "lines": lines}
        content = await asyncio.to_thread(job.log_tail, lines)
        data = ending_first("last_lines", content) | data
        return ToolResult.ok(f"The log of job {job.id}.", data=data | {"content": content})

    @talon_tool("cancel", ToolCategory.SYSTEM, cancelled=False)
    async def talon_cancel(self, job_id: str) -> ToolResult:
        """Stop a job and every process of its group."""
        job = await _local_job(self.talon, job_id, "UNSUPPORTED_DISPATCH_METHOD")
        if job.live:
            job = await self.talon.jobs.stop(job, "cancelled")
        data = {"job_id": job.id, "cancelled": job.status == "cancelled", "status": job.status}
        if job.live:
            return ToolResult.partial(
                f"Job {job.id} has stopped.",
                "Its end could not be stored. Free some disk space and call talon_cancel again.",
                data=data | {"status": "cancel_unrecorded", "reason_code": "CANCEL_UNRECORDED"},
            )
        said = "is cancelled" if data["cancelled"] else f"had already ended: {job.status}"
        return ToolResult.ok(f"Job {job.id} {said}. {claim_label_advice(job)}".strip(), data=data)

    @talon_tool("pause", ToolCategory.SYSTEM, paused=False)
    async def talon_pause(self) -> ToolResult:
        """Refuse every new launch until talon_resume. Running jobs and triggers go on."""
        await self.talon.pause_dispatch()
        return ToolResult.ok("Dispatch is paused.", data={"paused": True})

    @talon_tool("resume", ToolCategory.SYSTEM, resumed=False)
    async def talon_resume(self) -> ToolResult:
        """Allow launches again."""
        await self.talon.resume_dispatch()
        return ToolResult.ok("Dispatch is allowed.", data={"resumed": True})


def _in_brief(row: dict[str, Any]) -> str:
    # `complete` says only that the engine exited 0, which it also does to ask a question.
    summary = row.get("engine_summary") if row["status"] == "complete" else None
    outcome = summary["disposition"] if summary else row["status"]
    return " ".join(str(part) for part in (row.get("id"), row.get("label"), outcome) if part)


def _part(only: str | None, rows: list[Any], **named: list[Any]) -> list[Any]:
    wanted = (only or "").strip().lower().removeprefix("talon:")
    if not wanted or wanted in named:
        return named.get(wanted, rows)
    if not (found := [row for row in rows if row["id"].lower() == wanted]):
        raise Refusal(f"only must be running, finished or a job's id, and not {quoted(wanted)}")
    return found


def _names_of(row: dict[str, Any]) -> list[str]:
    issue = [f"{row.get('repo')}#{row['issue']}".lower()] if row.get("issue") else []
    return [row["id"], *issue]


def _pause_and_lane(talon: Coordinator, contents: Contents[Job]) -> dict[str, Any]:
    described = None
    with contextlib.suppress(Refusal):  # jobs can be listed without a configuration
        described = lane.describe_lane(talon.project_parent(), lane.occupants(contents))
    return {"paused": talon.pause.is_set, "lane": described}


async def _local_rows(talon: Coordinator) -> list[dict[str, Any]]:
    known = (await talon.jobs.registry.current()).jobs
    # Together, so that a lock which stays taken is waited for once, and not once for each job.
    open_jobs = [job for job in known.values() if job.live or job.rescue_due]
    supervised = await asyncio.gather(*map(talon.jobs.supervise, open_jobs))
    jobs = list((known | {job.id: job for job in supervised}).values())
    live = [job for job in jobs if job.live]
    details = await asyncio.gather(*(_live_details(talon, job) for job in live))
    extra = dict(zip((job.id for job in live), details, strict=True))
    return [job.row | extra[job.id] if job.live else job.row for job in jobs]


async def _live_details(talon: Coordinator, job: Job) -> dict[str, Any]:
    progress = await progress_of(job)
    reasons = {key: why for key, why in progress["progress_unknown"].items() if key in IN_STATUS}
    details = {key: progress[key] for key in IN_STATUS} | {"progress_unknown": reasons}
    state = await asyncio.to_thread(liveness, job)
    if state == "indeterminate":
        details["liveness"] = "indeterminate"
    if state == "ended" and talon.jobs.is_being_stopped(job):
        details["status"] = "cancel_unrecorded"
    return details


async def _local_job(talon: Coordinator, job_id: str, reason_code: str = "NOT_IN_REGISTRY") -> Job:
    job_id = job_id.strip().removeprefix("talon:")
    job = await talon.jobs.registry.get(job_id)
    if job and job.method == LOCAL:
        return await talon.jobs.refresh(job)
    if job or job_id in await observed_jobs(talon.host):
        raise Refusal(
            f"job {job_id} is not a process group that this agent started",
            job_id=job_id,
            reason_code=reason_code,
            method=job.method if job else "observability",
        )
    if archived := await asyncio.to_thread(talon.jobs.archive.find, job_id):
        raise Refusal(
            f"job {job_id} ended {archived.outcome} at {archived.completed_at}. It has since been "
            "archived under [talon.policy] archive_after_days, and its log was deleted",
            job_id=job_id,
            state="job_archived",
        )
    raise Refusal(f"there is no job {quoted(job_id)}; talon_status lists them")
