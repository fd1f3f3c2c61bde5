"""The wait provider, which the host polls to learn that a job has ended."""

import asyncio
import logging
from collections import defaultdict
from pathlib import Path
from typing import Any, ClassVar

from kestrel_sdk.tools.waitable import Outcome, WaitStatus

from . import credentials, files, history, preserved, settled, workspaces
from .errors import Refusal
from .jobs import Jobs, outcome
from .registry import ENDED, Record
from .settings import SettingsFile

log = logging.getLogger(__name__)

OUTCOMES = {"completed": Outcome.DONE, "blocked": Outcome.PARTIAL, "clarifying": Outcome.PARTIAL}
FACTS = ("status", "disposition", "question", "repo", "issue", "started_at", "completed_at")


class WaitProvider:
    kind: ClassVar[str] = "talon"
    signal: ClassVar[str | None] = "talon.job_complete"

    def __init__(self, jobs: Jobs, settings: SettingsFile) -> None:
        self.jobs = jobs
        self.settings = settings
        self.turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def active_handles(self) -> list[str]:
        try:
            return [record["id"] for record in self.jobs.registry.records()]
        except Refusal as error:
            log.error("no job can be watched: %s", error)
            return []

    async def origin_session_id(self, handle: str) -> str | None:
        return (self.jobs.registry.find(handle) or {}).get("origin_session_id")

    async def finished_runs(self) -> dict[str, Any]:
        return history.finished_runs(self.jobs)

    async def workspace_readiness(self, repo: str) -> dict[str, Any]:
        return workspaces.readiness(self.settings, repo)

    async def poll(self, handle: str) -> WaitStatus:
        async with self.turns[handle]:  # two polls at once push once
            try:
                job = self.jobs.get(handle)
            except Refusal as error:
                return WaitStatus(Outcome.FAILED, str(error), {"job_id": handle})
            if job["status"] not in ENDED:
                data = {"job_id": handle, "status": job["status"]}
                return WaitStatus(Outcome.PENDING, f"Talon job {handle} is {job['status']}", data)
            await self._push_work(job)
            await settled.publish(self.jobs, handle)
            return self._report(job)

    async def _push_work(self, job: Record) -> None:
        failed = job["status"] != "complete" or job["disposition"] == "failed"
        if not failed or job["mode"] != "claim" or "preserved_work" in job:
            return
        subject = (job["repo"], job["issue"])
        if any((other["repo"], other["issue"]) == subject for other in self.jobs.live()):
            work = {"attempts": [], "skipped": "another job works on the issue"}
        else:
            work = await preserved.push_all(Path(job["workspace"]), job["issue"])
        self.jobs.remember(job["id"], {"preserved_work": work})

    def _report(self, job: Record) -> WaitStatus:
        try:
            tail = files.last_bytes(self.jobs.registry.file(job["id"], "log"), 2000)
        except OSError:
            tail = ""
        data = {key: job.get(key) for key in (*FACTS, "returncode")}
        data |= {"job_id": job["id"], "log_tail": credentials.masked(tail)}
        text = f"Talon job {job['id']} ended {job['disposition']} (status {job['status']})"
        if job["question"]:
            text += f": {job['question']}"
        return WaitStatus(OUTCOMES.get(outcome(job), Outcome.FAILED), text, data)
