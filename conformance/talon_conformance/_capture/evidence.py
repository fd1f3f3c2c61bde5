"""What `jobs.json` and the files beside it say of each job, in any release."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from talon_conformance._project import reading
from talon_conformance._project.project import AgentFiles
from talon_conformance.errors import BadInput
from talon_conformance.vocabulary import LIVE

_LOG_END_BYTES = 128 << 10
_EXIT_CODE = re.compile(r'\s*(\d{1,3})\s*|.*"code"\s*:\s*(\d{1,3})\D.*', re.DOTALL)


def moment(text: object) -> datetime | None:
    """Without a time zone, it is UTC."""
    try:
        parsed = datetime.fromisoformat(str(text).strip().upper())
    except ValueError:
        return None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


@dataclass(eq=False)
class PastJob:
    id: str
    agent: AgentFiles
    record: dict[str, Any]
    started: datetime

    @property
    def repo(self) -> str:
        return str(self.record.get("repo") or "").lower()

    @property
    def issue(self) -> int | None:
        """None unless it is a claim."""
        issue = str(self.record.get("issue"))
        return int(issue) if re.fullmatch(r"[0-9]{1,9}", issue) and self.repo else None

    @property
    def is_of_the_pipeline(self) -> bool:
        return bool(self.record.get("workflow_run_id"))

    @property
    def noticed(self) -> datetime | None:
        """When the feature saw its end."""
        return moment(self.record.get("completed_at"))

    @property
    def seems_live(self) -> bool:
        return self.record.get("status") in LIVE

    @cached_property
    def exit_record(self) -> str:
        return self._end_of("exit_path") or ""

    @property
    def was_cancelled(self) -> bool:
        return self.record.get("status") == "cancelled" or "cancelled" in self.exit_record

    @property
    def code(self) -> int | None:
        if type(code := self.record.get("returncode")) is int:
            return code
        found = _EXIT_CODE.fullmatch(self.exit_record)
        return int(found[1] or found[2]) if found else None

    @cached_property
    def log_end(self) -> str | None:
        return self._end_of("log_path")

    def file(self, key: str) -> Path:
        """Only its name is taken from the record: the project may be a copy."""
        return self.agent.jobs_directory / PurePosixPath(str(self.record.get(key))).name

    def _end_of(self, key: str) -> str | None:
        if not (os.path.isfile(path := self.file(key)) and os.access(path, os.R_OK)):
            return None
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _LOG_END_BYTES))
            return file.read().decode("utf-8-sig", "replace").replace("\r\n", "\n")


def jobs_of(agent: AgentFiles) -> Iterator[PastJob]:
    registry = agent.jobs_directory / "jobs.json"
    records: dict[str, tuple[Path, Any]] = {}
    for path in [*sorted(agent.jobs_directory.glob("archive/*.json")), registry]:
        if path.exists():
            records |= {key: (path, it) for key, it in reading.json_object(path).items()}
    for job_id, (path, record) in records.items():
        if not (isinstance(record, dict) and (started := moment(record.get("started_at")))):
            raise BadInput(f"{path}: the record of job {job_id[:64]!r} has no time in started_at")
        yield PastJob(job_id, agent, record, started)
