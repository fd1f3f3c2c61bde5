"""A run at a glance: what it is about, how it stands, and why."""

import contextlib
import json
import signal
from typing import Any, Literal

from kestrel_sdk.operator import OperatorContext, RunRecord, RunState

from talon_reference.errors import Refusal
from talon_reference.jobs.record import Job
from talon_reference.operator.evidence import result_of
from talon_reference.operator.subjects import Subject
from talon_reference.operator.worker import Worker

Row = dict[str, Any]
Outcome = Literal[
    "queued", "running", "paused", "cancelled", "completed", "needs_answer", "failed", "unknown"
]


def row_of(record: RunRecord, worker: Worker, context: OperatorContext) -> Row:
    """Reads files, so call it in a thread."""
    launch, mode = record.launch, record.launch.kind.removeprefix("talon.")
    outcome, reason, pull = record.state.value, None, None
    if record.state is RunState.QUEUED:
        reason = worker.waits.get(record.run_id, "No worker has taken it up yet.")
    elif record.state in (RunState.SUCCEEDED, RunState.FAILED):
        result = stored_result(record.run_id, worker)
        result = result or result_of(mode, record.state, _job(record.run_id, worker), None)
        outcome, words = _ending(record.state, result)
        if context.allows_action("artifact.read"):
            reason, pull = words, result["pull_request"]
    is_callers = launch.initiated_by == context.principal_id
    return {
        "run_id": launch.run_id,
        "kind": launch.kind,
        "mode": mode,
        **subject_of(record.run_id, worker).model_dump(),
        "state": record.state.value,
        "outcome": outcome,
        "reason": reason,
        "pull_request": pull,
        "sequence": record.sequence,
        "accepted_at": record.accepted_at.isoformat(),
        "initiated_by": launch.initiated_by,
        "idempotency_key": launch.idempotency_key if is_callers else None,
        "target_id": launch.target.target_id,
        "boundary_id": launch.target.boundary_id,
    }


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
