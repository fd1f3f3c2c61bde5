"""`jobs.json`: replaced atomically, shared safely between processes, and never overwritten
unless it was read whole."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from talon_reference import files
from talon_reference.errors import Refusal, first_problem
from talon_reference.jobs.record import Job

LIMIT_MIB = 512


class DamagedRegistry(Refusal):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(
            f"the job registry {path} {problem}. Repair it, or move it aside to start afresh.",
            state="registry_unreadable",
        )


@dataclass
class Contents:
    jobs: dict[str, Job] = field(default_factory=dict)
    live: dict[str, Job] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """What is wrong with each record that makes no sense."""
    senseless: dict[str, Any] = field(default_factory=dict)

    def put(self, job: Job) -> None:
        self.jobs[job.id] = self.live[job.id] = job
        if not job.live:
            del self.live[job.id]


class Registry:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.path = directory / "jobs.json"
        self._contents = Contents()
        self._bytes: bytes | None = None
        self._version: tuple[int, ...] | None = None
        self._locked = False

    def read(self, *, trust_stat: bool = True) -> Contents:
        try:
            found = os.stat(self.path)
            version = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
            if found.st_size > LIMIT_MIB << 20:
                raise DamagedRegistry(self.path, f"is over the limit of {LIMIT_MIB} MiB")
            if version != self._version or not trust_stat:
                self._load(files.head(self.path, found.st_size))
                self._version = version
        except FileNotFoundError:
            self._contents, self._bytes, self._version = Contents(), None, None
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
        """Keeps other processes out. Nothing inside may await."""
        if self._locked:
            yield self._contents
            return
        files.make_private_directory(self.directory)
        with files.create_private(self.directory / "jobs.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._locked = True
            try:
                # Two writes within one tick of the file system's clock can look alike.
                yield self.read(trust_stat=False)
            finally:
                self._locked = False

    def store(self, job_id: str, **changes: Any) -> Job:
        """Add a record or change one. Memory follows only once the disk has it."""
        with self.locked() as contents:
            earlier = contents.jobs.get(job_id)
            job = Job.of(job_id, (earlier.record if earlier else {}) | changes)
            parts = [each.encoded for each in (contents.jobs | {job_id: job}).values()]
            if contents.senseless:
                parts.append(json.dumps(contents.senseless)[1:-1].encode())
            parts[0] = b"{" + parts[0]
            parts[-1] += b"}\n"
            content = b",\n".join(parts)
            files.write_atomically(self.path, content)
            contents.put(job)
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
        contents = Contents()
        for job_id, record in records.items():
            known = self._contents.jobs.get(job_id)
            try:
                contents.put(known if known and known.record == record else Job.of(job_id, record))
            except ValidationError as invalid:
                contents.problems[job_id] = first_problem(invalid)
                contents.senseless[job_id] = record
        self._contents, self._bytes = contents, content
