"""What `workflows.runs` remembers of each run. The world keeps it, so it outlives a SIGKILL."""

import base64
import copyreg
import pickle
import sys
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

from kestrel_sdk.operator import (
    ArtifactRecord,
    ExternalEngineJobLink,
    RunAttempt,
    RunConflictError,
    RunRecord,
    RunStage,
    RunState,
)

from talon_simulator._host.channel import Channel
from talon_simulator._host.faults.injector import COMMIT_EVENT
from talon_simulator._protocol import messages


def _read_only(mapping: dict[str, Any]) -> Any:
    return MappingProxyType(mapping)


copyreg.pickle(MappingProxyType, lambda proxy: (_read_only, (dict(proxy),)))  # artifact metadata


@dataclass(frozen=True)
class Lease:
    record: RunRecord
    owner: str
    token: str
    fence: int
    expires_at: datetime

    @property
    def run_id(self) -> str:
        return self.record.run_id

    @property
    def tenant_id(self) -> str:
        return self.record.launch.tenant_id


@dataclass
class Entry:
    record: RunRecord
    lease: Lease | None = None
    stages: dict[str, RunStage] = field(default_factory=dict)
    attempts: list[RunAttempt] = field(default_factory=list)
    retries: dict[str, RunAttempt] = field(default_factory=dict)
    links: list[ExternalEngineJobLink] = field(default_factory=list)
    artifacts: dict[str, ArtifactRecord] = field(default_factory=dict)
    controls: dict[Any, RunRecord] = field(default_factory=dict)
    """The answer given to each control, by its idempotency scope."""

    def attempts_of(self, stage_id: str) -> tuple[RunAttempt, ...]:
        return tuple(attempt for attempt in self.attempts if attempt.stage_id == stage_id)


class Ledger:
    def __init__(self, channel: Channel, stored: dict[str, str]) -> None:
        self._channel = channel
        self.entries: dict[str, Entry] = {
            key: pickle.loads(base64.b64decode(text)) for key, text in stored.items()
        }
        """Oldest first."""

    def find(self, tenant_id: str, run_id: str) -> Entry | None:
        return self.entries.get(f"{tenant_id}/{run_id}")

    def commit(self, entry: Entry) -> None:
        sys.audit(COMMIT_EVENT)
        key = f"{entry.record.launch.tenant_id}/{entry.record.run_id}"
        self.entries[key] = entry
        self._channel.send(messages.Store({key: base64.b64encode(pickle.dumps(entry)).decode()}))

    def advance(self, entry: Entry, state: RunState | None = None) -> RunRecord:
        """Commit a change that readers can see, which moves the run's sequence on."""
        entry.record = replace(entry.record, sequence=entry.record.sequence + 1)
        if state:
            entry.record = replace(entry.record, state=state, state_changed_at=datetime.now(UTC))
        if entry.record.state.is_terminal():
            entry.lease = None
        if state is RunState.CANCELLED:
            for name, stage in entry.stages.items():
                if not stage.state.is_terminal():
                    entry.stages[name] = replace(stage, state=state)
        self.commit(entry)
        return entry.record

    def link(self, entry: Entry, link: ExternalEngineJobLink) -> ExternalEngineJobLink:
        if link not in entry.links:
            if all(each.attempt_id != link.attempt_id for each in entry.attempts_of(link.stage_id)):
                raise RunConflictError("the link names no attempt of this run")
            if any(
                (it.attempt_id, it.engine) == (link.attempt_id, link.engine) for it in entry.links
            ):
                raise RunConflictError("the attempt is linked to another job")
            entry.links.append(link)
            self.advance(entry)
        return link

    def attach(self, entry: Entry, artifact: ArtifactRecord) -> ArtifactRecord:
        if not artifact.href.startswith("/"):
            raise RunConflictError("no outside origin is allowed for artifacts")
        if artifact.artifact_id not in entry.artifacts:
            entry.artifacts[artifact.artifact_id] = artifact
            self.advance(entry)
        if entry.artifacts[artifact.artifact_id] != artifact:
            raise RunConflictError("another artifact has this id")
        return artifact
