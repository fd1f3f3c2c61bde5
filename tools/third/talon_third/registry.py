"""`jobs.json`, and the names of the files beside it."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from . import files
from .errors import Refusal
from .host import Host

Record = dict[str, Any]
ENDED = ("complete", "failed", "cancelled", "finished_unknown")
ALWAYS_STORED = {"id", "mode", "repo", "issue", "pr", "status", "started_at", "workspace"}
STORED_AT_END = {"disposition", "question", "completed_at"}


def now() -> str:
    return datetime.now(UTC).isoformat()


class Registry:
    """No method awaits, so within one agent a read and its write are never split."""

    def __init__(self, host: Host) -> None:
        self.host = host

    def directory(self) -> Path:
        if (state := self.host.state_directory()) is None:
            raise Refusal("this agent has no storage_path, so Talon can store nothing")
        return state / "talon_jobs"

    def file(self, job_id: str, suffix: str) -> Path:
        return self.directory() / f"{job_id}.{suffix}"

    def entries(self) -> dict[str, Any]:
        """All that is stored. Senseless records stay in, so that no write hides the damage."""
        if self.host.state_directory() is None:
            return {}
        path = self.directory() / "jobs.json"
        try:
            entries = json.loads(path.read_bytes())
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, RecursionError) as error:
            raise Refusal(f"the registry {path} is damaged: {error}") from error
        if not isinstance(entries, dict):
            raise Refusal(f"the registry {path} is damaged: it is no JSON object")
        return entries

    def records(self) -> list[Record]:
        entries = self.entries()
        return [entries[key] | {"id": key} for key in entries if makes_sense(key, entries[key])]

    def find(self, job_id: str) -> Record | None:
        record = self.entries().get(job_id)
        return record | {"id": job_id} if record and makes_sense(job_id, record) else None

    def require(self, job_id: str) -> Record:
        if (record := self.find(job_id)) is None:
            raise Refusal(f"unknown job {job_id!r}")
        return record

    def update(self, job_id: str, facts: Record) -> None:
        entries = self.entries()
        self._write(entries | {job_id: entries.get(job_id, {}) | facts})

    def remove(self, job_id: str) -> None:
        self._write({key: value for key, value in self.entries().items() if key != job_id})

    def _write(self, entries: dict[str, Any]) -> None:
        files.replace(self.directory() / "jobs.json", json.dumps(entries).encode())


def makes_sense(job_id: str, record: Any) -> bool:
    # The id becomes part of a path.
    if not re.fullmatch(r"[0-9a-f]+", job_id) or not isinstance(record, dict):
        return False
    if not record.keys() >= ALWAYS_STORED or not isinstance(record["repo"], str):
        return False
    if record["status"] in ENDED:
        return record.keys() >= STORED_AT_END
    return bool(record["status"] == "running")
