"""The handlers of the pipeline's stages. Each returns to pass, and raises to fail."""

import asyncio
import time
from typing import Any

from . import arguments, verdict
from .engine import Request
from .errors import Refusal
from .jobs import Jobs, outcome
from .launcher import Launcher
from .registry import ENDED, Record

Params = dict[str, Any]
FLAGS = ("self_review", "skip_clarification", "demo_check", "eye_check")
LOOK_SECONDS = 5


class Stages:
    def __init__(self, launcher: Launcher, jobs: Jobs) -> None:
        self.launcher = launcher
        self.jobs = jobs

    async def approve(self, params: Params) -> Params:
        # Nothing of the params: a key `approved` would answer in the operator's place.
        return {"scope": "fleet_coding_pipeline_dispatch"}

    async def dispatch(self, params: Params) -> Params:
        wait = arguments.flag("wait", params.get("wait", True))
        seconds = params.get("wait_timeout_seconds", 3600)
        if type(seconds) not in (int, float) or not seconds >= 0:
            raise Refusal(f"wait_timeout_seconds must be a number from 0, not {seconds!r}")
        job_id = await self.launcher.launch(request(params))
        log_path = str(self.jobs.registry.file(job_id, "log"))
        output = {"job_id": job_id, "log_path": log_path, "wait_ref": f"talon:{job_id}"}
        if not wait:
            return {**output, "state": "dispatched"}
        deadline = time.monotonic() + seconds
        while (job := self.jobs.get(job_id))["status"] not in ENDED:
            if time.monotonic() >= deadline:
                raise Refusal(f"job {job_id} is still {job['status']} after {seconds} seconds")
            await asyncio.sleep(min(LOOK_SECONDS, deadline - time.monotonic()))
        if outcome(job) != "completed":
            ending = f"{job['disposition']} (status {job['status']})"
            raise Refusal(f"job {job_id} ended {ending} {job['question']}".strip())
        return {**output, "state": "complete", "disposition": "completed"}

    async def arm(self, params: Params) -> Params:
        job = self._job(params)
        run_id = self.launcher.host.run_and_stage()[0] or job.get("run_id")
        self.jobs.registry.update(job["id"], {"waiting_run": run_id})
        return {"job_id": job["id"]}

    async def verify_ci(self, params: Params) -> Params:
        job = self._job(params)
        if job["status"] not in ENDED:
            raise Refusal("superseded_definition:v2 (job not terminal)")
        if outcome(job) != "completed":
            raise Refusal(f"job_not_complete:{outcome(job)} {job['question']}".strip())
        if job["pr"] is None:
            raise Refusal(f"job {job['id']} has no pull request")
        return {"evidence": await verdict.await_green(job["repo"], job["pr"])}

    async def time_out(self, params: Params) -> Params:
        job = self._job(params)
        raise Refusal(f"talon_job_timeout: job {job['id']} is {job['status']}")

    def _job(self, params: Params) -> Record:
        return self.jobs.get(arguments.text("job_id", params.get("job_id")))


def request(params: Params) -> Request:
    issue, pr = number("issue", params.get("issue")), number("pr", params.get("pr"))
    mode = params.get("mode")
    if mode is None:
        if (issue is None) == (pr is None):
            raise Refusal("without a mode, give exactly one of issue and pr")
        mode = "claim" if issue else "iterate"
    if mode not in ("claim", "iterate"):
        raise Refusal(f"mode must be claim or iterate, not {mode!r}")
    stated: Params = {key: params.get(key) for key in FLAGS}
    stated |= {"issue": issue} if mode == "claim" else {"pr": pr}
    return Request(mode, arguments.repository(params.get("repo")), **stated)


def number(key: str, value: Any) -> int | None:
    if isinstance(value, str) and value.isascii() and value.isdigit():
        value = int(value)
    return None if value is None else arguments.positive(key, value)
