"""When each job of a registry began, by its work. That tells whether a question is still open."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from talon_reference.engine.command import Request
from talon_reference.errors import Refusal
from talon_reference.jobs.record import Job
from talon_reference.jobs.supervisor import Supervisor

Work = tuple[str, int | None, int | None, str | None]


class Start(NamedTuple):
    at: datetime
    run_id: str
    work: Work
    place: tuple[object, object] = (None, None)
    """The tenant and the boundary of a run that the console launched."""


def work_of(task: Job | Request) -> Work:
    return (task.repo or "").lower(), task.issue, task.pr, task.prd


class Starts:
    """Archived jobs count too, or a question would open again once they had moved."""

    def __init__(self, jobs: Supervisor) -> None:
        self._jobs = jobs
        self._by_id: dict[str, Start] = {}
        self._by_work: dict[Work, list[Start]] = defaultdict(list)
        self._contents: object = None
        self._archived_ns = 0
        self._lock = threading.Lock()

    def of(self, job_id: str) -> Start | None:
        self._catch_up()
        return self._by_id.get(job_id)

    def on(self, work: Work) -> list[Start]:
        self._catch_up()
        return list(self._by_work.get(work, ()))

    def _catch_up(self) -> None:
        # Without an archive, or past damage, what is known so far has to do.
        with self._lock, contextlib.suppress(OSError, Refusal):
            if (contents := self._jobs.registry.read()) is not self._contents:
                self._add(contents.jobs.values())
                self._contents = contents
            if (changed_ns := self._jobs.archive.directory.stat().st_mtime_ns) != self._archived_ns:
                self._archived_ns = changed_ns
                self._add(self._jobs.archive.jobs())

    def _add(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            if job.id not in self._by_id:
                place = job.record.get("operator_tenant_id"), job.record.get("operator_boundary_id")
                self._by_id[job.id] = start = Start(job.started_at, job.id, work_of(job), place)
                self._by_work[start.work].append(start)
