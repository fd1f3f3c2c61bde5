"""`jobs.json`: replaced atomically, shared safely between processes, and never overwritten
unless it was read whole."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from talon_reference import files
from talon_reference.errors import Refusal, first_problem
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.record import Job
from talon_reference.text import timestamp

LIMIT_MIB = 512


class DamagedRegistry(Refusal):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(
            f"the job registry {path} {problem}. Repair it, or move it aside to start afresh.",
            state="registry_unreadable",
        )


@dataclass
class Contents:
    directory: Path
    jobs: dict[str, Job] = field(default_factory=dict)
    live: dict[str, Job] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """By job id, what is wrong with each invalid record."""
    invalid_records: dict[str, Any] = field(default_factory=dict)
    """As they were read. They are written back unchanged, for someone to repair."""

    def put(self, job: Job) -> None:
        self.jobs[job.id] = job
        if job.live:
            self.live[job.id] = job
        else:
            self.live.pop(job.id, None)

    @cached_property
    def unlisted(self) -> list[Job]:
        """Jobs that may still run although their record is lost or invalid.

        Only an edit from outside can lose a record, and that makes new `Contents`. So the
        directory, which may be large, is listed once.
        """
        listed = {os.path.basename(job.identity_path or "") for job in self.jobs.values()}
        try:
            names = [name for name in os.listdir(self.directory) if name.endswith(".identity")]
        except FileNotFoundError:
            return []
        found = (self._unlisted_job(name) for name in sorted(names) if name not in listed)
        return [job for job in found if liveness(job) != "ended"]

    def _unlisted_job(self, identity: str) -> Job:
        record = {
            "status": "running",
            "started_at": timestamp(),
            "label": "missing from the registry",
            "identity_path": str(self.directory / identity),
        }
        return Job.of(identity.partition(".")[0], record)


class Registry:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.path = directory / "jobs.json"
        self._contents = Contents(directory)
        self._bytes: bytes | None = None
        self._version: tuple[int, ...] | None = None
        self._locked = False

    def read(self, *, trust_stat: bool = True) -> Contents:
        """Needs no lock, since writers replace the file whole.

        With `trust_stat`, a file whose inode, size and times are unchanged is not read again.
        """
        try:
            found = os.stat(self.path)
            version = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
            if found.st_size > LIMIT_MIB << 20:
                raise DamagedRegistry(self.path, f"is over the limit of {LIMIT_MIB} MiB")
            if version != self._version or not trust_stat:
                self._load(files.head(self.path, found.st_size))
                self._version = version
        except FileNotFoundError:
            self._contents, self._bytes, self._version = Contents(self.directory), None, None
        except OSError as error:
            raise DamagedRegistry(self.path, f"cannot be read ({error})") from None
        return self._contents

    def find(self, job_id: str) -> Job | None:
        contents = self.read()
        if problem := contents.problems.get(job_id):
            raise DamagedRegistry(self.path, f"has a bad record for job {job_id} ({problem})")
        return contents.jobs.get(job_id)

    @contextlib.contextmanager
    def locked(self) -> Iterator[Contents]:
        """Keeps other processes from writing, and gives the current contents.

        Never await inside it: another task of this process would pass as the lock's holder.
        """
        if self._locked:
            # A nested use. A second flock would wait for ever on our own first one.
            yield self._contents
            return
        files.make_private_directory(self.directory)
        # A file of its own, as a lock on jobs.json would be lost when that is replaced.
        with files.create_private(self.directory / "jobs.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._locked = True
            try:
                # Two writes within one tick of the file system's clock can look alike to stat,
                # and a write based on stale contents would lose the other's change.
                yield self.read(trust_stat=False)
            finally:
                self._locked = False

    def store(self, job_id: str, **changes: Any) -> Job:
        """Add a record or change one. Memory follows only once the disk has it."""
        with self.locked() as contents:
            earlier = contents.jobs.get(job_id)
            job = Job.of(job_id, (earlier.record if earlier else {}) | changes)
            content = _encode(contents.jobs | {job_id: job}, contents.invalid_records)
            files.write_atomically(self.path, content)
            contents.put(job)
            # The next read compares the bytes, and parses them only if they are not these.
            self._bytes, self._version = content, None
            return job

    def _load(self, content: bytes) -> None:
        if content == self._bytes:
            return
        try:
            records = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise DamagedRegistry(self.path, f"is not valid JSON ({error})") from None
        if not isinstance(records, dict):
            raise DamagedRegistry(self.path, "is not an object keyed by job id")
        contents = Contents(self.directory)
        for job_id, record in records.items():
            known = self._contents.jobs.get(job_id)
            if known and known.record == record:
                contents.put(known)  # validating thousands of records anew would be slow
                continue
            try:
                contents.put(Job.of(job_id, record))
            except ValidationError as invalid:
                contents.problems[job_id] = first_problem(invalid)
                contents.invalid_records[job_id] = record
        self._contents, self._bytes = contents, content


def _encode(jobs: dict[str, Job], invalid_records: dict[str, Any]) -> bytes:
    """One JSON object. Each job caches its own text, so only a changed one is encoded anew."""
    members = [job.encoded for job in jobs.values()]
    if invalid_records:
        members.append(json.dumps(invalid_records)[1:-1].encode())  # without its braces
    # The braces go on the end members, since adding them afterwards would copy all the text.
    members[0] = b"{" + members[0]
    members[-1] += b"}\n"
    return b",\n".join(members)
