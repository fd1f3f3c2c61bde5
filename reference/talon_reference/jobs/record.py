"""A job's record in `jobs.json`. Its keys are those of `kestrel-feature-talon`, so either
feature can take over the other's jobs."""

import contextlib
import time
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from talon_reference import files
from talon_reference.engine.summary import (
    WINDOW_BYTES,
    Summary,
    has_noise_after_it,
    read_batch,
    read_summary,
)
from talon_reference.git.preserved import Attempt
from talon_reference.jobs.site import Site
from talon_reference.jobs.supervised import StoredPath, Supervised
from talon_reference.text import Redacted, redact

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


class Rescue(BaseModel):
    """`preserved_work`: how the last try to push a job's commits went."""

    attempts: list[Attempt] = []
    error: str | None = None


class Checkout(BaseModel, frozen=True):
    """What a job's run locator said."""

    path: str = Field(pattern=r"^/[^\x00]*$")
    branch: str | None = None


class Job(Supervised, frozen=True):
    noun: ClassVar[str] = "job"

    status: Status
    started_at: AwareDatetime
    method: str = LOCAL
    label: str = ""
    repo: str | None = None
    issue: int | None = None
    pr: int | None = None
    prd: str | None = None
    command_argv: list[str] = Field(default_factory=list)
    workspace: StoredPath = None
    origin_session_id: str | None = None
    workflow_run_id: str | None = None
    workflow_stage: str | None = None
    returncode: int | None = None
    completed_at: str | None = None
    end_reason: str | None = None
    resumed_at: AwareDatetime | None = None
    engine_summary: Summary | None = None
    rescue_due: bool = False
    """It has ended, and what it left has yet to be looked at, or pushed if it did not succeed."""
    checkout: Checkout | None = None
    """Stored at its end, since the next run in that worktree rewrites the locator."""
    tips_at_launch: list[str] = Field(default_factory=list)
    """The commits at which earlier work stood, and which are therefore not its own."""
    hooks_at_launch: str = ""
    """The digest of the operator's git hooks."""
    rescue_tries: int = 0
    rescue_tried_at: AwareDatetime | None = None
    operator_open: bool = False
    """Its operator run has yet to be told of its end."""
    settled_event_armed_at: str | None = None
    """When its pipeline run began to wait for its end."""
    settled_event: Any = None
    """The host's receipt, once that run has been told of the end."""

    @property
    def live(self) -> bool:
        return self.status in LIVE

    @property
    def succeeded(self) -> bool:
        return self.status == "complete" and self.summary.disposition == "completed"

    @property
    def run_is_untold(self) -> bool:
        """A job can end before its run begins to wait for it. That run must still be told."""
        # Only the feature's own pipeline is sure to wait. Older records name no stage.
        will_wait = self.settled_event_armed_at or self.workflow_stage in (None, "talon_run")
        return bool(self.workflow_run_id and will_wait and not self.settled_event)

    @property
    def rescue(self) -> Rescue:
        try:
            return Rescue.model_validate(self.record.get("preserved_work"))
        except ValidationError:
            return Rescue()

    @property
    def has_left_work(self) -> bool:
        """Whether, at the last look, any of it may have existed nowhere else."""
        if self.live or self.rescue_due or "preserved_work" not in self.record:
            return self.live or self.rescue_due
        return any(attempt.may_be_the_only_copy for attempt in self.rescue.attempts)

    @property
    def seconds(self) -> range:
        """From its start to its end, in Unix time."""
        end = time.time()
        with contextlib.suppress(ValueError):
            end = datetime.fromisoformat(self.completed_at or "").timestamp()
        return range(int(self.started_at.timestamp()), int(end) + 1)

    @cached_property
    def site(self) -> Site | None:
        return Site.of(vars(self), self.command_argv) if self.repo and self.workspace else None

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
    def row(self) -> dict[str, Any]:
        """How `talon_status` lists it."""
        return Redacted(redact(self.record), id=self.id, source="registry")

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

    def summary_in_log(self, *, as_last_output: bool = False) -> Summary:
        try:
            end = files.tail(self.log_path or "", WINDOW_BYTES).decode(errors="replace")
        except OSError as error:
            files.raise_shortage(error)
            return Summary()
        if as_last_output and has_noise_after_it(end):
            return Summary()
        return read_batch(end, self.repo) if self.prd else read_summary(end, self.repo, self.issue)
