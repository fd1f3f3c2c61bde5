"""`workflows.runs`, as callers with an operator's context see it."""

import itertools
import uuid
from dataclasses import replace
from datetime import UTC, datetime

from kestrel_sdk.operator import (
    ArtifactRecord,
    ExternalEngineJobLink,
    OperatorContext,
    RunAttempt,
    RunConflictError,
    RunControl,
    RunLaunch,
    RunNotFoundError,
    RunPage,
    RunQuery,
    RunRecord,
    RunStage,
    RunState,
)

from talon_simulator._host.console.ledger import Entry, Ledger
from talon_simulator._host.console.lifecycle import Lifecycle

_CONTROLS = {
    "pause": (("running",), RunState.PAUSED),
    "resume": (("paused",), RunState.RUNNING),
    "cancel": (("queued", "running", "paused"), RunState.CANCELLED),
    "retry": (("failed",), RunState.QUEUED),
}


class Runs:
    def __init__(self, ledger: Ledger) -> None:
        self.lifecycle = Lifecycle(ledger)
        self._ledger = ledger
        launches = (entry.record.launch for entry in ledger.entries.values())
        self._by_key = {(each.tenant_id, each.idempotency_key): each for each in launches}

    async def launch_run(self, launch: RunLaunch, context: OperatorContext) -> RunRecord:
        launch.authorize(context)
        key = (launch.tenant_id, launch.idempotency_key)
        entry = self._ledger.find(launch.tenant_id, launch.run_id)
        if self._by_key.get(key, launch) != launch or (entry and entry.record.launch != launch):
            raise RunConflictError("the key or the run id belongs to another launch")
        # A repeat gets the first answer, whatever has become of the run since.
        when = entry.record.accepted_at if entry else datetime.now(UTC)
        accepted = RunRecord(launch, RunState.QUEUED, when, when)
        if entry is None:
            self._ledger.commit(Entry(accepted))
            self._by_key[key] = launch
        return accepted

    async def get_run(self, run_id: str, context: OperatorContext) -> RunRecord:
        return self._entry(run_id, context, "run.read").record

    async def list_runs(self, query: RunQuery, context: OperatorContext) -> RunPage:
        context.require_fresh()
        context.require_action("run.read")
        records = (
            record
            for record in (entry.record for entry in reversed(self._ledger.entries.values()))
            if context.matches_tenant(record.launch.tenant_id)
            and context.allows_boundary(record.launch.target.boundary_id)
            and context.allows_capability(record.launch.target.capability)
            and record.launch.kind in (query.kinds or [record.launch.kind])
            and record.state in (query.states or [record.state])
        )
        if query.cursor and all(f"after_{it.run_id}" != query.cursor for it in records):
            raise RunConflictError("the cursor is not one of this listing")
        page = tuple(itertools.islice(records, query.limit))
        return RunPage(page, f"after_{page[-1].run_id}" if next(records, None) else None)

    async def list_stages(
        self, run_id: str, context: OperatorContext, *, limit: int = 100
    ) -> tuple[RunStage, ...]:
        return tuple(self._entry(run_id, context, "run.read").stages.values())[:limit]

    async def list_attempts(
        self, run_id: str, stage_id: str, context: OperatorContext, *, limit: int = 100
    ) -> tuple[RunAttempt, ...]:
        return self._entry(run_id, context, "run.read").attempts_of(stage_id)[:limit]

    async def list_external_jobs(
        self, run_id: str, context: OperatorContext, *, limit: int = 100
    ) -> tuple[ExternalEngineJobLink, ...]:
        return tuple(self._entry(run_id, context, "run.read").links[:limit])

    async def list_artifacts(
        self, run_id: str, context: OperatorContext, *, limit: int = 100
    ) -> tuple[ArtifactRecord, ...]:
        return tuple(self._entry(run_id, context, "artifact.read").artifacts.values())[:limit]

    async def get_artifact(self, artifact_id: str, context: OperatorContext) -> ArtifactRecord:
        context.require_action("artifact.read")
        for entry in self._ledger.entries.values():
            if found := entry.artifacts.get(artifact_id):
                self._entry(found.run_id, context, "artifact.read")
                return found
        raise RunNotFoundError("no such artifact")

    async def apply_control(self, control: RunControl, context: OperatorContext) -> RunRecord:
        control.authorize(context)
        entry = self._entry(control.run_id, context, control.action.required_action)
        scope = control.idempotency_scope(context.tenant_id)
        if scope not in entry.controls:
            sources, state = _CONTROLS[control.action.value]
            if control.expected_sequence not in (None, entry.record.sequence):
                raise RunConflictError("the run has moved on")
            if entry.record.state.value not in sources:
                raise RunConflictError(
                    f"no {control.action.value} of a {entry.record.state.value} run"
                )
            if control.stage_id:
                _requeue(entry, control.stage_id)
            entry.controls[scope] = self._ledger.advance(entry, state)
            self._ledger.commit(entry)
        return entry.controls[scope]

    async def attach_external_job(
        self, link: ExternalEngineJobLink, context: OperatorContext
    ) -> ExternalEngineJobLink:
        return self._ledger.link(self._entry(link.run_id, context, "run.attach"), link)

    async def attach_artifact(
        self, artifact: ArtifactRecord, context: OperatorContext
    ) -> ArtifactRecord:
        return self._ledger.attach(self._entry(artifact.run_id, context, "run.attach"), artifact)

    def _entry(self, run_id: str, context: OperatorContext, action: str) -> Entry:
        context.require_fresh()
        context.require_action(action)
        if (entry := self._ledger.find(context.tenant_id, run_id)) is None:
            raise RunNotFoundError("no such run")
        entry.record.authorize(context, action)
        return entry


def _requeue(entry: Entry, stage_id: str) -> None:
    stage = entry.stages.get(stage_id)
    if stage is None or stage.state is not RunState.FAILED:
        raise RunConflictError("that stage has not failed")
    number = len(entry.attempts_of(stage_id)) + 1
    entry.retries[stage_id] = RunAttempt(stage.run_id, stage_id, uuid.uuid4().hex, number)
    entry.attempts.append(entry.retries[stage_id])
    entry.stages[stage_id] = replace(stage, state=RunState.QUEUED)
