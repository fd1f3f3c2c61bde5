"""A run at a glance: what it is about, how it stands, and why."""

import contextlib
import json
import signal
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from kestrel_sdk.operator import OperatorContext, RunState

from talon_reference.errors import Refusal
from talon_reference.jobs.record import Job
from talon_reference.operator.agents import AgentJob, AgentJobs
from talon_reference.operator.built_in import LOCAL
from talon_reference.operator.evidence import result_of
from talon_reference.operator.merging import Entry
from talon_reference.operator.starts import Start
from talon_reference.operator.subjects import Subject
from talon_reference.operator.worker import Worker

Row = dict[str, Any]
Outcome = Literal[
    "queued",
    "running",
    "paused",
    "cancelled",
    "completed",
    "needs_answer",
    "relaunched",
    "failed",
    "unknown",
]


@dataclass(frozen=True)
class Rows:
    """As one caller sees them. It reads files, so use it in a thread."""

    worker: Worker
    context: OperatorContext
    others: AgentJobs

    def of(self, entry: Entry) -> Row:
        if isinstance(entry, AgentJob):
            mode, subject, sequence = entry.mode, entry.subject, 0
            by, key, target_id, boundary_id = entry.initiated_by, None, LOCAL, LOCAL
        else:
            launch, sequence = entry.launch, entry.sequence
            mode, subject = (
                launch.kind.removeprefix("talon."),
                subject_of(entry.run_id, self.worker),
            )
            by, key = launch.initiated_by, launch.idempotency_key
            target_id, boundary_id = launch.target.target_id, launch.target.boundary_id
        return {
            "run_id": entry.run_id,
            "kind": f"talon.{mode}",
            "mode": mode,
            **subject.model_dump(),
            "state": entry.state.value,
            **self._standing(entry, mode),
            "sequence": sequence,
            "accepted_at": entry.accepted_at.isoformat(),
            "initiated_by": by,
            "idempotency_key": key if by == self.context.principal_id else None,
            "target_id": target_id,
            "boundary_id": boundary_id,
        }

    def job_of(self, entry: Entry) -> Job | None:
        return entry.job if isinstance(entry, AgentJob) else _job(entry.run_id, self.worker)

    def _standing(self, entry: Entry, mode: str) -> Row:
        row: Row = {"outcome": entry.state.value}
        row |= dict.fromkeys(
            ("reason", "pull_request", "disposition", "answer_url", "later_run_id")
        )
        if entry.state is RunState.QUEUED:
            row["reason"] = self.worker.waits.get(entry.run_id, "No worker has taken it up yet.")
        elif entry.state in (RunState.SUCCEEDED, RunState.FAILED):
            stored = (
                None if isinstance(entry, AgentJob) else stored_result(entry.run_id, self.worker)
            )
            result = stored or result_of(mode, entry.state, self.job_of(entry), None)
            row["outcome"], reason = _ending(entry.state, result)
            row["disposition"] = result["disposition"]
            if self.context.allows_action("artifact.read"):
                row |= {"reason": reason, "pull_request": result["pull_request"]}
            if row["outcome"] == "needs_answer":
                row |= self._about_the_question(entry)
        return row

    def _about_the_question(self, entry: Entry) -> Row:
        starts = entry.agent.starts if isinstance(entry, AgentJob) else self.worker.starts
        if not (own := starts.of(entry.run_id)):
            return {}
        row: Row = {}
        repo, issue, pull, _ = own.work
        if self.context.allows_action("artifact.read"):
            page = f"issues/{issue}" if issue else f"pull/{pull}" if pull else "issues"
            row["answer_url"] = f"https://github.com/{repo}/{page}"
        tenant_id = self.context.tenant_id
        places = [(tenant_id, boundary_id) for boundary_id in self.context.permitted_boundary_ids]
        runs = [
            it for it in (*self.worker.starts.on(own.work), *self._queued) if it.place in places
        ]
        runs += [it for agent in self.others.agents for it in agent.starts.on(own.work)]
        runs = [it for it in runs if it.work == own.work and it.run_id != own.run_id]
        # A run that is still queued will start later, whenever it was launched.
        if later := [it for it in runs if it.at > own.at or it in self._queued]:
            row |= {"outcome": "relaunched", "later_run_id": max(later).run_id}
        return row

    @cached_property
    def _queued(self) -> list[Start]:
        return self.worker.queued()


def subject_of(run_id: str, worker: Worker) -> Subject:
    """Of a run that has none stored, only the issue may be known."""
    if stored := worker.subjects.find(run_id):
        return stored
    if job := _job(run_id, worker):
        return Subject(issue=job.issue)
    try:
        return Subject(issue=worker.intents.read(run_id).request.issue)
    except (OSError, Refusal):
        return Subject()


def stored_result(run_id: str, worker: Worker) -> Row | None:
    try:
        return dict(json.loads(worker.evidence.read(run_id, "result")))
    except (OSError, Refusal):  # the artifact's own route says why
        return None


def _job(run_id: str, worker: Worker) -> Job | None:
    with contextlib.suppress(Refusal):
        return worker.jobs.registry.find(run_id)
    return None


def _ending(state: RunState, result: Row) -> tuple[Outcome, str | None]:
    disposition = result["disposition"]
    if disposition in ("blocked", "clarifying"):
        return "needs_answer", result["question"] or "The question is on the issue."
    if disposition == "failed":
        return "failed", result.get("error") or "The engine gave no reason. See the log."
    if (result["failure"] or {}).get("message") == "the job ended cancelled":
        return "cancelled", "Its job was cancelled outside this panel."
    if state is RunState.FAILED and result.get("exit_code") != 0:
        return "failed", _cause_of_failure(result)
    if disposition == "completed":
        return "completed", None
    return "unknown", "The engine left no summary that can be read. See the log."


def _cause_of_failure(result: Row) -> str:
    if code := result.get("exit_code"):
        # A shell gives 128 and the signal's number for a death by signal.
        if code - 128 in signal.valid_signals():
            return f"The engine was killed by signal {code - 128}. See the log."
        return f"The engine exited with code {code}. See the log."
    message = (result["failure"] or {}).get("message", "the run failed")
    if message.endswith("finished_unknown"):
        return "The job left no exit code: it was killed, or its machine restarted."
    return f"{message[0].upper()}{message[1:]}"
