"""What a poll answers for a job that has ended."""

import asyncio
import contextlib
from collections.abc import Container
from typing import Any

from kestrel_sdk.tools.waitable import Outcome, WaitStatus

from talon_reference.jobs.advice import claim_label_advice, question_advice
from talon_reference.jobs.record import Job
from talon_reference.jobs.rescue import unpushed_work
from talon_reference.text import redact

# By `Job.outcome`. Any other is FAILED.
_OUTCOMES = {
    "completed": Outcome.DONE,
    "unknown": Outcome.DONE,
    "blocked": Outcome.PARTIAL,
    "clarifying": Outcome.PARTIAL,
}
_TAIL_LINES, _TAIL_CHARACTERS = 20, 4000
_BATCH = 100


class Backlog:
    """The host polls every old job after a boot. A thread each would cost more than the answer."""

    def __init__(self, jobs: dict[str, Job], answered: Container[str]) -> None:
        old = [it for it in jobs.values() if it.id not in answered and _is_settled(it)]
        whole = (old[end - _BATCH : end] for end in range(_BATCH, len(old) + 1, _BATCH))
        self._batches = {job.id: batch for batch in whole for job in batch}
        self._ready: dict[str, WaitStatus] = {}

    async def answer(self, job_id: str) -> WaitStatus | None:
        """None for a job that is not in it, or one of the last few, which get a fresh look."""
        if job_id in self._batches and job_id not in self._ready:
            statuses = await asyncio.to_thread(final_statuses, batch := self._batches[job_id])
            self._ready.update(zip((job.id for job in batch), statuses, strict=True))
        return self._ready.get(job_id)


def _is_settled(job: Job) -> bool:
    is_awaited = job.settled_event_armed_at and not job.settled_event
    return not (job.live or job.rescue_due or job.run_is_untold or is_awaited)


def final_statuses(jobs: list[Job]) -> list[WaitStatus]:
    texts = redact([_summary_and_data(job) for job in jobs])
    outcomes = (_OUTCOMES.get(job.outcome, Outcome.FAILED) for job in jobs)
    return [WaitStatus(outcome, *said) for outcome, said in zip(outcomes, texts, strict=True)]


def _summary_and_data(job: Job) -> tuple[str, dict[str, Any]]:
    tail = ""
    with contextlib.suppress(OSError):
        tail = job.log_tail(_TAIL_LINES)[-_TAIL_CHARACTERS:]
    shown = (
        "status",
        "returncode",
        "log_path",
        "repo",
        "issue",
        "label",
        "started_at",
        "completed_at",
    )
    data = {
        "job_id": job.id,
        **{key: job.record.get(key) for key in shown},
        "disposition": job.summary.disposition,
        "question": job.summary.question,
        "advice": question_advice(job) or claim_label_advice(job),
        "log_tail": tail,
        "unpushed_work": unpushed_work(job),
        "test_evidence": "",
        "ci_status": "",
    }
    facts = (job.outcome, job.end_reason, job.summary.question, job.summary.error)
    detail = ": ".join(fact for fact in facts if fact)
    summary = f"Talon job {job.id} ({job.label}) ended {detail}"
    if data["unpushed_work"]:
        summary += f". {data['unpushed_work']}"
    return summary, data
