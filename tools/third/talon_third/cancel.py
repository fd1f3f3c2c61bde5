"""Stops a job's process group, and records that."""

import asyncio
import contextlib
import os
import signal
import time
from collections import defaultdict

from kestrel_sdk.tools.result import ToolResult

from . import files
from .errors import Refusal
from .identity import Identity
from .jobs import Jobs
from .registry import ENDED, Record

GRACE_SECONDS = 5


class Canceller:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self.turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def cancel(self, job_id: str) -> ToolResult:
        async with self.turns[job_id]:  # two cancels at once send one set of signals
            job = self.jobs.get(job_id)
            if job["status"] in ENDED:
                return answer(job_id, job["status"])
            if job_id not in self.jobs.unrecorded:
                self.jobs.cancelling.add(job_id)
                try:
                    await self._stop(job_id)
                finally:
                    self.jobs.cancelling.discard(job_id)
            return self._record(job)

    async def _stop(self, job_id: str) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            # Only a held identity shows that the group's number is still this job's.
            if not self._held(job_id):
                return
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._group(job_id), number)
            deadline = time.monotonic() + GRACE_SECONDS
            while self.jobs.identity(job_id) is not Identity.FREE and time.monotonic() < deadline:
                await asyncio.sleep(0.25)
        if self._held(job_id):
            raise Refusal(f"a process of job {job_id} still lives after SIGKILL")

    def _held(self, job_id: str) -> bool:
        identity = self.jobs.identity(job_id)
        if identity is Identity.INDETERMINATE:
            raise Refusal(f"the liveness of job {job_id} is indeterminate, so it gets no signal")
        return identity is Identity.HELD

    def _group(self, job_id: str) -> int:
        digits = self.jobs.registry.file(job_id, "pgid").read_bytes().strip()
        # 0 would mean the agent's own group, and 1 every process.
        if not digits.isdigit() or int(digits) < 2:
            raise Refusal(f"the process group of job {job_id} is not known")
        return int(digits)

    def _record(self, job: Record) -> ToolResult:
        job_id, registry = job["id"], self.jobs.registry
        try:
            # A small file may still fit where the registry does not.
            files.replace(registry.file(job_id, "cancelled"), b"cancelled\n")
            registry.update(job_id, self.jobs.ending(job))
        except (OSError, Refusal) as error:
            self.jobs.unrecorded.add(job_id)
            return ToolResult.partial(
                f"The processes of job {job_id} are gone.",
                f"That could not be stored ({error}); call talon_cancel again.",
                data={"job_id": job_id, "status": "cancel_unrecorded", "cancelled": False},
            )
        self.jobs.unrecorded.discard(job_id)
        return answer(job_id, "cancelled")


def answer(job_id: str, status: str) -> ToolResult:
    data = {"job_id": job_id, "status": status, "cancelled": status == "cancelled"}
    return ToolResult.ok(f"Job {job_id} has ended: {status}.", data=data)
