"""A job's record in `jobs.json`. Its keys are those of `kestrel-feature-talon`, so either
feature can take over the other's jobs."""

import json
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from talon_reference import files
from talon_reference.engine.summary import WINDOW_BYTES, Summary, read_batch, read_summary
from talon_reference.text import redact

LIVE = ("preparing", "dispatched", "running", "paused", "cancel_unrecorded")
Status = Literal[
    "preparing",
    "dispatched",
    "running",
    "paused",
    "cancel_unrecorded",
    "complete",
    "failed",
    "cancelled",
    "finished_unknown",
    "reject",
]
LOCAL = "cli_background"
_TAIL_BYTES = 64 << 10
_Path = Annotated[str | None, Field(pattern=r"^[^\x00]*$")]


class Rescue(BaseModel):
    """`preserved_work`: how the last try to push a job's commits went."""

    attempts: list[dict[str, Any]] = []
    error: str | None = None


class Job(BaseModel, frozen=True):
    """A typed view of the record. Keys that are not named here are kept as they are."""

    id: str
    record: Any = Field(repr=False)
    status: Status
    started_at: AwareDatetime
    method: str = LOCAL
    label: str = ""
    repo: str | None = None
    issue: int | None = None
    pr: int | None = None
    prd: str | None = None
    command_argv: list[str] = []
    workspace: _Path = None
    pgid: int | None = Field(default=None, lt=1 << 31)
    log_path: _Path = None
    exit_path: _Path = None
    identity_path: _Path = None
    origin_session_id: str | None = None
    workflow_run_id: str | None = None
    returncode: int | None = None
    completed_at: str | None = None
    end_reason: str | None = None
    resumed_at: AwareDatetime | None = None
    engine_summary: Summary | None = None
    rescue_due: bool = False
    """It ended without success, and its commits have yet to be pushed."""
    rescue_tries: int = 0
    rescue_tried_at: AwareDatetime | None = None
    operator_open: bool = False
    """Its operator run has yet to be told of its end."""
    settled_event_armed_at: str | None = None
    """When its pipeline run began to wait for its end."""
    settled_event: Any = None
    """The host's receipt, once that run has been told of the end."""

    @classmethod
    def of(cls, job_id: str, record: object) -> "Job":
        fields = record if isinstance(record, dict) else {}
        return cls.model_validate({**fields, "id": job_id, "record": record})

    @property
    def live(self) -> bool:
        return self.status in LIVE

    @property
    def succeeded(self) -> bool:
        return self.status == "complete" and self.summary.disposition == "completed"

    @property
    def run_is_untold(self) -> bool:
        """A job can end before its run begins to wait for it. That run must still be told."""
        return bool(self.workflow_run_id and not self.settled_event)

    @property
    def rescue(self) -> Rescue:
        try:
            return Rescue.model_validate(self.record.get("preserved_work"))
        except ValidationError:
            return Rescue()

    @property
    def outcome(self) -> str:
        """One word for how a finished job ended."""
        return self.summary.disposition if self.status == "complete" else self.status

    @cached_property
    def summary(self) -> Summary:
        """Of a finished job. The published feature stores none, so its jobs' logs are read."""
        summary = self.engine_summary or self.summary_in_log()
        # A shell gives 128 and more for a death by signal.
        ended_by_itself = self.returncode is not None and self.returncode < 128
        if summary.disposition == "completed" and not ended_by_itself:
            return Summary()  # a job that was killed may only have been quoting a summary
        return summary

    @cached_property
    def encoded(self) -> bytes:
        """`"id": {...}`, as it stands in `jobs.json`."""
        return json.dumps({self.id: self.record})[1:-1].encode()

    @cached_property
    def row(self) -> dict[str, Any]:
        """How `talon_status` lists it."""
        return {**redact(self.record), "id": self.id, "source": "registry"}

    def receipt(self) -> dict[str, Any]:
        """What a launch answers."""
        shown = ("method", "pgid", "log_path", "label", "started_at")
        return {
            "dispatched": True,
            "job_id": self.id,
            **{key: self.record.get(key) for key in shown},
            "wait_ref": f"talon:{self.id}",
            "next_step": "You will be woken when it ends. talon_progress shows how far it is.",
        }

    def summary_in_log(self) -> Summary:
        try:
            end = files.tail(self.log_path or "", WINDOW_BYTES)
        except OSError:
            return Summary()
        return read_batch(end, self.repo) if self.prd else read_summary(end, self.repo, self.issue)

    def log_tail(self, lines: int) -> str:
        """Raises `OSError` if the log is lost."""
        text = files.tail(self.log_path or "", _TAIL_BYTES)
        return str(redact("\n".join(text.removesuffix("\n").split("\n")[-lines:])))
