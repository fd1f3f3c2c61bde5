"""`workflows.runs`, as a worker that holds a run's lease sees it."""

import secrets
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from kestrel_sdk.operator import (
    ArtifactRecord,
    ExternalEngineJobLink,
    RunAttempt,
    RunConflictError,
    RunRecord,
    RunStage,
    RunState,
)

from talon_simulator._host.console.ledger import Entry, Lease, Ledger

try:  # where Workflows is installed, a target may tell a lost lease by its class
    from kestrel_feature_workflows.operator_runs import RunLeaseLostError as LeaseLost
except ImportError:
    LeaseLost = RunConflictError

_WORKABLE = (RunState.QUEUED, RunState.RUNNING)
_NEXT = {
    "queued": ("running", "cancelled"),
    "running": ("paused", "succeeded", "failed", "cancelled"),
    "paused": ("running", "cancelled"),
}


def _require_step(current: RunState, wanted: RunState) -> None:
    if wanted.value not in _NEXT.get(current.value, ()):
        raise RunConflictError(f"{current.value} cannot become {wanted.value}")


class Lifecycle:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    async def claim_accepted(
        self,
        owner: str,
        *,
        accepted_kinds: Iterable[str] = (),
        accepted_capabilities: Iterable[str] = (),
        lease_seconds: float = 30,
    ) -> Lease | None:
        kinds, capabilities = set(accepted_kinds), set(accepted_capabilities)
        for entry in self._ledger.entries.values():
            launch = entry.record.launch
            if (
                entry.record.state in _WORKABLE
                and not (entry.lease and entry.lease.expires_at > datetime.now(UTC))
                and (not kinds or launch.kind in kinds)
                and (not capabilities or launch.target.capability in capabilities)
            ):
                return self._grant(entry, owner, lease_seconds)
        return None

    async def renew_lease(self, lease: Lease, *, lease_seconds: float = 30) -> Lease:
        return self._grant(self._held(lease), lease.owner, lease_seconds)

    async def list_stages(self, lease: Lease, *, limit: int = 100) -> tuple[RunStage, ...]:
        return tuple(self._held(lease).stages.values())[:limit]

    async def list_attempts(
        self, lease: Lease, stage_id: str, *, limit: int = 100
    ) -> tuple[RunAttempt, ...]:
        return self._held(lease).attempts_of(stage_id)[:limit]

    async def get_pending_retry_attempt(self, lease: Lease, stage_id: str) -> RunAttempt | None:
        return self._held(lease).retries.get(stage_id)

    async def project_stage(self, lease: Lease, stage: RunStage) -> RunStage:
        entry = self._held(lease)
        if stage.stage_id not in entry.stages:
            entry.stages[stage.stage_id] = stage
            self._ledger.advance(entry)
        if entry.stages[stage.stage_id] != stage:
            raise RunConflictError("the stage exists in another state")
        return stage

    async def create_attempt(self, lease: Lease, attempt: RunAttempt) -> RunAttempt:
        entry = self._held(lease)
        if attempt not in entry.attempts:
            is_next = attempt.attempt == len(entry.attempts_of(attempt.stage_id)) + 1
            if attempt.stage_id not in entry.stages or not is_next:
                raise RunConflictError("that is not the next attempt of a stage")
            entry.attempts.append(attempt)
            self._ledger.advance(entry)
        return attempt

    async def transition_stage(self, lease: Lease, stage_id: str, state: RunState) -> RunStage:
        entry = self._held(lease)
        if (stage := entry.stages.get(stage_id)) is None:
            raise RunConflictError("no such stage")
        if stage.state is not state:
            if (stage.state, state) != (RunState.FAILED, RunState.QUEUED):
                _require_step(stage.state, state)
            entry.stages[stage_id] = replace(stage, state=state)
            self._ledger.advance(entry)
        return entry.stages[stage_id]

    async def transition_run(
        self, lease: Lease, state: RunState, *, expected_sequence: int | None = None
    ) -> RunRecord:
        entry = self._held(lease)
        if expected_sequence not in (None, entry.record.sequence):
            raise RunConflictError("the run has moved on")
        if entry.record.state is state:
            return entry.record
        _require_step(entry.record.state, state)
        return self._ledger.advance(entry, state)

    async def complete_run(
        self, lease: Lease, state: RunState, *, expected_sequence: int | None = None
    ) -> RunRecord:
        if not state.is_terminal():
            raise RunConflictError(f"{state.value} completes no run")
        return await self.transition_run(lease, state, expected_sequence=expected_sequence)

    async def attach_output(self, lease: Lease, artifact: ArtifactRecord) -> ArtifactRecord:
        return self._ledger.attach(self._held(lease), artifact)

    async def attach_external_job(
        self, lease: Lease, link: ExternalEngineJobLink
    ) -> ExternalEngineJobLink:
        return self._ledger.link(self._held(lease), link)

    def _grant(self, entry: Entry, owner: str, seconds: float) -> Lease:
        fence = entry.lease.fence + 1 if entry.lease else 1
        expires_at = datetime.now(UTC) + timedelta(seconds=seconds)
        entry.lease = Lease(entry.record, owner, secrets.token_hex(8), fence, expires_at)
        self._ledger.commit(entry)
        return entry.lease

    def _held(self, lease: Lease) -> Entry:
        entry = self._ledger.find(lease.tenant_id, lease.run_id)
        if (
            not (entry and entry.lease and entry.lease.token == lease.token)
            or entry.lease.expires_at <= datetime.now(UTC)
            or entry.record.state not in _WORKABLE
        ):
            raise LeaseLost("the lease is lost")
        return entry
