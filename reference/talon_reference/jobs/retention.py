"""`archive_after_days`: moves old jobs from the registry to the archive, and deletes their files.

The order is such that a crash or a power cut loses nothing, and the next pass finishes the work:

1. The records go into the archive.
2. A list of their files is stored.
3. The records leave the registry.
4. The files are deleted, and then the list.
"""

import asyncio
import contextlib
import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from talon_reference import files
from talon_reference.config.model import Settings
from talon_reference.errors import Refusal
from talon_reference.jobs.archive import Archive
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Registry
from talon_reference.tasks import BackgroundTasks

# No host says that a wake has arrived. It polls a job again until the wake is delivered, so a job
# stays in the host's sight for at least this long after its end was first reported.
_PASS_EVERY_S = 60 * 60
# The registry is locked for one batch at a time, and other processes get a turn in between.
_BATCH, _BETWEEN_BATCHES_S = 5000, 0.2
_DAY_S = 24 * 60 * 60
_NAMES_BY_JOB = TypeAdapter(dict[str, list[Annotated[str, Field(pattern=r"^[^/\x00]+$")]]])
logger = logging.getLogger(__name__)


class Retention:
    def __init__(
        self,
        registry: Registry[Job],
        archive: Archive,
        tasks: BackgroundTasks,
        settings: Callable[[], Settings],
    ) -> None:
        self._registry, self._archive, self._tasks = registry, archive, tasks
        self._settings = settings
        self._list_path = archive.directory / "to-delete.json"
        self._reported: list[str] = []
        self._next_pass_at = 0.0

    def tend(self, reported: Iterable[str]) -> None:
        """Call it each round, with the ids of the jobs whose end has been reported.

        Once an hour it archives, in the background, those that were on the list an hour before.
        """
        now = asyncio.get_running_loop().time()
        if now >= self._next_pass_at:
            earlier, self._reported = self._reported, []
            self._next_pass_at = now + _PASS_EVERY_S
            self._tasks.start_or_join("archive", lambda: self._pass(earlier))
        if not self._reported:
            self._reported = list(reported)
            if self._reported:
                self._next_pass_at = now + _PASS_EVERY_S

    async def _pass(self, reported: list[str]) -> None:
        try:
            age = (await asyncio.to_thread(self._settings)).policy.archive_after_days
        except Refusal:
            return  # health tells of broken configuration
        if age is None:
            return
        try:
            if await asyncio.to_thread(self._list_path.exists):
                await self._registry.write(self._delete_listed_files)
            old = await asyncio.to_thread(self._old_jobs, reported, age)
            for start in range(0, len(old), _BATCH):
                await self._registry.write(self._move, old[start : start + _BATCH], age)
                await asyncio.sleep(_BETWEEN_BATCHES_S)
        except (OSError, Refusal) as error:
            logger.error("old jobs cannot be archived: %s", error)

    def _old_jobs(self, ids: list[str], days: int) -> list[str]:
        jobs = self._registry.read().jobs
        return [each for each in ids if each in jobs and _may_be_archived(jobs[each], days)]

    def _move(self, ids: list[str], days: int) -> None:
        # Judged again, now under the lock: another agent may have changed or moved them.
        known = self._registry.read().jobs
        jobs = [known[each] for each in self._old_jobs(ids, days)]
        if not jobs:
            return
        self._delete_listed_files()  # of another agent that crashed
        # With the summary, since the published feature's jobs have it only in their log.
        self._archive.add(
            {job.id: job.record | {"engine_summary": asdict(job.summary)} for job in jobs}
        )
        files.write_durably(self._list_path, _NAMES_BY_JOB.dump_json(self._files_of(jobs)))
        self._registry.remove(job.id for job in jobs)
        self._delete_listed_files()
        logger.info("archived %d job(s) that ended over %d day(s) ago", len(jobs), days)

    def _files_of(self, jobs: list[Job]) -> dict[str, list[str]]:
        """Only names in the registry's own directory, wherever a record may point."""
        directory = str(self._registry.directory)
        by_prefix = defaultdict(list)
        for name in os.listdir(directory):
            by_prefix[name.partition(".")[0]].append(name)
        del by_prefix[self._registry.path.stem]  # the registry and its lock are no job's
        found = {}
        for job in jobs:
            paths = (job.log_path, job.exit_path, job.identity_path)
            is_ours = any(os.path.basename(path or "") in by_prefix[job.id] for path in paths)
            found[job.id] = by_prefix[job.id] if is_ours else []
        return found

    def _delete_listed_files(self) -> None:
        try:
            listed = _NAMES_BY_JOB.validate_json(self._list_path.read_bytes())
        except FileNotFoundError:
            return
        except ValidationError:
            listed = {}  # leaving files behind is the lesser harm
        contents, directory = self._registry.read(), self._registry.directory
        # A power cut must not bring back a record whose log is gone.
        files.sync_directory(directory)
        for job_id, names in listed.items():
            if job_id in contents.jobs or job_id in contents.problems:
                continue
            for name in names:
                with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                    os.unlink(os.path.join(directory, name))
        self._list_path.unlink()


def _may_be_archived(job: Job, days: int) -> bool:
    if job.live or job.rescue_due or job.operator_open or job.run_is_untold:
        return False
    # Its record may be all that ties that checkout to the issue.
    if job.has_left_work and job.checkout and os.path.lexists(job.checkout.path):
        return False
    try:
        ended_at = datetime.fromisoformat(job.completed_at or "").timestamp()
    except (ValueError, OverflowError):
        return False
    if time.time() - ended_at < days * _DAY_S:
        return False
    # With neither, how it ended is unknown, and the history must go on saying so.
    return job.engine_summary is not None or os.path.isfile(job.log_path or "")
