"""The handlers of the pipeline's stages. What one raises becomes its run's reason for failing."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field, PositiveFloat, field_validator

from talon_reference.alerts import OpenStage
from talon_reference.checks.gate import await_green
from talon_reference.config.source import validated
from talon_reference.coordinator import Coordinator
from talon_reference.engine.command import Request
from talon_reference.errors import Refusal
from talon_reference.jobs.record import Job
from talon_reference.pipeline import spec
from talon_reference.pipeline.own_pull import OwnPull
from talon_reference.text import one_line, timestamp

Payload = dict[str, Any]
Handler = Callable[[Payload], Awaitable[Payload]]
_POLL_S = 5
# The job's own wake tells of the first, and the agent chose the second.
_NEEDS_NO_ALERT = ("job_not_complete", "TALON_PAUSED")


class _Dispatch(BaseModel):
    repo: str
    issue: int | None = None
    pr: int | None = None
    mode: Literal["claim", "iterate"] | None = None
    self_review: bool | None = None
    skip_clarification: bool | None = None
    demo_check: bool | None = None
    eye_check: bool | None = None
    wait: bool = True
    wait_timeout: PositiveFloat = Field(
        default=3600, validation_alias=AliasChoices("wait_timeout_seconds", "wait_timeout")
    )

    @field_validator("issue", "pr", mode="before")
    @classmethod
    def _is_no_switch(cls, value: object) -> object:
        if isinstance(value, bool):  # or true would be taken for number 1
            raise ValueError("must be a number")
        return value

    def request(self) -> Request:
        if self.issue and self.pr and not self.mode:
            raise Refusal("the stage's params name both an issue and a pr, so they need a mode")
        command = self.mode or ("iterate" if self.pr and not self.issue else "claim")
        left_out = {"mode", "wait", "wait_timeout", "pr" if command == "claim" else "issue"}
        return Request(command, **self.model_dump(exclude=left_out))


class Stages:
    def __init__(self, coordinator: Coordinator) -> None:
        self._talon = coordinator

    async def watched(self, handler: Handler, payload: Payload) -> Payload:
        """Run a handler so that the agent hears if it fails or never returns. The host is mute."""
        if (current := self._talon.host.workflow_stage()) is None:
            return await handler(payload)
        # That refusal is the operator's wish, and must leave no trace.
        if handler == self.dispatch and await asyncio.to_thread(
            self._talon.leaves_dispatch_to_another
        ):
            return await handler(payload)
        number = payload.get("issue") or payload.get("pr")
        stage = OpenStage(
            run_id=current.run_id,
            name=current.name,
            subject=one_line(f"{payload.get('repo')}#{number}", 200),
            awaits_ci=handler in (self.verify_ci, self.timeout),
        )
        async with self._talon.alerts.during(stage):
            try:
                return await handler(payload)
            except Exception as error:
                if not str(error).startswith(_NEEDS_NO_ALERT):
                    self._talon.alerts.add(f"{stage.title} failed in {stage.name}: {error}")
                raise

    async def approval(self, payload: Payload) -> Payload:
        # Only the host's gate may grant consent, so nothing of the run's params is passed on.
        return {"scope": spec.CONSENT_SCOPE}

    async def dispatch(self, payload: Payload) -> Payload:
        params = validated(_Dispatch, payload, "the stage's params")
        request = params.request()
        job = await self._talon.dispatch(request)
        if params.wait:
            job = await self._wait_for(job, params.wait_timeout)
            await _require_success(job)
        subject = {"repo": job.repo, "mode": request.command, "issue": job.issue, "pr": job.pr}
        state = "complete" if params.wait else "dispatched"
        output = job.receipt() | subject | {"source": "talon_pipeline_dispatch", "state": state}
        if params.wait:
            output["disposition"] = job.summary.disposition
        return output

    async def watch(self, payload: Payload) -> Payload:
        """From here on, the job's end is published to its run."""
        job, stage = await self._job_of(payload), self._talon.host.workflow_stage()
        if stage is None or job.workflow_run_id != stage.run_id:
            raise Refusal(f"job {job.id} was not started by this run")
        if not job.settled_event_armed_at:
            await self._talon.jobs.registry.update(job.id, settled_event_armed_at=timestamp())
        return {"job_id": job.id, "armed": True}

    async def verify_ci(self, payload: Payload) -> Payload:
        job = await self._job_of(payload)
        if job.live:
            version = 2 if "job_id" in payload else 1
            raise Refusal(
                f"superseded_definition:v{version} (job not terminal): job {job.id} goes on, "
                "and its end will wake the agent"
            )
        await _require_success(job)
        pull = OwnPull(job, await asyncio.to_thread(self._talon.jobs.rescues.passed_variables))
        evidence = await await_green(pull)
        return {"job_id": job.id, "repo": job.repo, "pr": pull.number, "evidence": evidence}

    async def timeout(self, payload: Payload) -> Payload:
        job = await self._job_of(payload)
        if not job.live:  # it ended after the host's last poll
            await _require_success(job)
            if _ended_in_time(job):
                # A suspend or a long downtime passed the deadline. No edge leads from here to
                # verify_ci, and stored definitions cannot change, so this stage does its work.
                return await self.verify_ci(payload)
        raise Refusal(
            f"job {job.id} is {job.status} after {spec.DEADLINE_S // 3600} h; see talon_progress",
            reason_code="talon_job_timeout",
        )

    async def job_of_run(self, run_id: str) -> Job | None:
        known = reversed((await self._talon.jobs.registry.current()).jobs.values())
        return next((job for job in known if job.workflow_run_id == run_id), None)

    async def _job_of(self, payload: Payload) -> Job:
        jobs, stage = self._talon.jobs, self._talon.host.workflow_stage()
        job = await jobs.find(str(payload.get("job_id")))
        if job is None and stage:  # version 1 projects no job id
            job = await self.job_of_run(stage.run_id)
        if job is None:
            raise Refusal(f"this run's job, {payload.get('job_id')}, is not in the registry")
        job = await jobs.refresh(job)
        if not (job.live or job.engine_summary):
            await asyncio.to_thread(lambda: job.summary)  # from the log, and then remembered
        return job

    async def _wait_for(self, job: Job, timeout_s: float) -> Job:
        clock = asyncio.get_running_loop().time
        deadline = clock() + timeout_s
        while (job := await self._talon.jobs.refresh(job)).live:
            if clock() >= deadline:
                message = f"job {job.id} is still {job.status} after {timeout_s:g} s"
                raise Refusal(message, reason_code="talon_job_timeout")
            await asyncio.sleep(_POLL_S)
        return job


def _ended_in_time(job: Job) -> bool:
    try:
        ended_at = datetime.fromisoformat(job.completed_at or "")
        armed_at = job.settled_event_armed_at
        began_at = datetime.fromisoformat(armed_at) if armed_at else job.started_at
        return (ended_at - began_at).total_seconds() <= spec.DEADLINE_S
    except (ValueError, TypeError):  # no date, or one without a time zone
        return False


async def _require_success(job: Job) -> None:
    if not job.succeeded:
        facts = [f"job {job.id} is {job.status}, with disposition {job.summary.disposition}"]
        facts += filter(None, (job.end_reason, job.summary.question, job.summary.error))
        if len(facts) == 1 and job.status == "failed":
            with contextlib.suppress(OSError):
                end = await asyncio.to_thread(job.log_tail, 3)
                facts.append(f"its output ends with {one_line(end[-500:], 500)!r}")
        raise Refusal(": ".join(facts), reason_code=f"job_not_complete:{job.outcome}")
