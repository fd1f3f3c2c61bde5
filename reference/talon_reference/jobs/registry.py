"""`jobs.json`, or `triggers.json`: replaced atomically, shared safely between processes, and
never overwritten unless it was read whole.

A disk can be slow and a lock can be held, so the event loop uses only the `async` methods. The
others block, and are for threads.
"""

import asyncio
import contextlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from pydantic import ValidationError

from talon_reference import files
from talon_reference.errors import Refusal, first_problem
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.record import Job
from talon_reference.jobs.supervised import Supervised
from talon_reference.text import timestamp

LIMIT_MIB = 512

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Kept = TypeVar("Kept", bound=Supervised)


def jobs_directory(state: Path) -> Path:
    """Where an agent or the console keeps its jobs, given the directory of all its state."""
    return state / "talon_jobs"


class DamagedRegistry(Refusal):
    def __init__(self, path: Path, problem: str) -> None:
        noun = path.stem.removesuffix("s")
        super().__init__(
            f"the {noun} registry {path} {problem}. Repair it, or move it aside to start afresh.",
            state="registry_unreadable",
        )


@dataclass
class Contents(Generic[Kept]):
    """Never changed once the registry has handed it out, since several threads read it."""

    directory: Path
    jobs: dict[str, Kept] = field(default_factory=dict)
    live: dict[str, Kept] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """By job id, what is wrong with each invalid record."""
    invalid_records: dict[str, Any] = field(default_factory=dict)
    """As they were read. They are written back unchanged, for someone to repair."""

    def put(self, job: Kept) -> None:
        self.jobs[job.id] = job
        if job.live:
            self.live[job.id] = job
        else:
            self.live.pop(job.id, None)

    def changed(self, stored: Iterable[Kept] = (), removed: Iterable[str] = ()) -> "Contents[Kept]":
        new = replace(self, jobs=dict(self.jobs), live=dict(self.live))
        for job in stored:
            new.put(job)
        for job_id in removed:
            del new.jobs[job_id]
            new.live.pop(job_id, None)
        if "unlisted" in vars(self):
            # A job that was being launched had its identity, but no record yet.
            listed = {job.identity_path for job in new.live.values()}
            new.unlisted = [job for job in self.unlisted if job.identity_path not in listed]
        return new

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


class _Known(NamedTuple, Generic[Kept]):
    """What was last read or written. It is replaced whole, so threads need no lock for it."""

    contents: Contents[Kept]
    content: bytes | None = None
    version: tuple[int, ...] | None = None


class Registry(Generic[Kept]):
    def __init__(self, directory: Path, kind: type[Kept]) -> None:
        self.directory = directory
        self.path = directory / f"{kind.noun}s.json"
        self._kind = kind
        self._known: _Known[Kept] = _Known(Contents(directory))
        self._this_thread = threading.local()
        # Writers queue here and not in threads, of which the host has only a few.
        self._turn = asyncio.Lock()

    async def current(self) -> Contents[Kept]:
        return await asyncio.to_thread(self.read)

    async def get(self, job_id: str) -> Kept | None:
        return await asyncio.to_thread(self.find, job_id)

    async def update(self, job_id: str, **changes: Any) -> Kept:
        return await self.write(self.store, job_id, **changes)

    async def write(
        self, work: Callable[Arguments, Result], *given: Arguments.args, **named: Arguments.kwargs
    ) -> Result:
        """Run `work` in a thread, under the lock. Raises `TimeoutError` if that stays taken."""
        deadline = time.monotonic() + files.LOCK_TIMEOUT_S

        def under_the_lock() -> Result:
            with self._locked(deadline):
                return work(*given, **named)

        async with self._turn:
            return await asyncio.to_thread(under_the_lock)

    async def earlier_writes(self) -> None:
        """Wait for those that this process has already asked for."""
        async with self._turn:
            pass

    def read(self, *, trust_stat: bool = True) -> Contents[Kept]:
        """Needs no lock, since writers replace the file whole.

        With `trust_stat`, a file whose inode, size and times are unchanged is not read again.
        """
        known = self._known
        try:
            if trust_stat and _version_of(os.stat(self.path)) == known.version:
                return known.contents
            content, found = self._load()
            contents = known.contents if content == known.content else self._parse(content)
            self._known = known = _Known(contents, content, _version_of(found))
        except FileNotFoundError:
            self._known = known = _Known(Contents(self.directory))
        except OSError as error:
            raise DamagedRegistry(self.path, f"cannot be read ({error})") from None
        return known.contents

    def unchecked_records(self) -> dict[str, Any]:
        """For a short-lived reader, which gives `contents_of` the few that it needs."""
        try:
            return self._records_in(self._load()[0])
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise DamagedRegistry(self.path, f"cannot be read ({error})") from None

    def find(self, job_id: str) -> Kept | None:
        contents = self.read()
        if problem := contents.problems.get(job_id):
            whose = f"{self._kind.noun} {job_id}"
            raise DamagedRegistry(self.path, f"has a bad record for {whose} ({problem})")
        return contents.jobs.get(job_id)

    def store(self, job_id: str, **changes: Any) -> Kept:
        """Add a record or change one. If it raises, nothing has changed."""
        return self.store_all({job_id: changes})[0]

    def store_all(self, changes: Mapping[str, dict[str, Any]]) -> list[Kept]:
        """`store` for several ids, in one write."""
        with self._locked():
            contents, jobs = self.read(), []
            for job_id, changed in changes.items():
                earlier = contents.jobs.get(job_id)
                jobs.append(self._kind.of(job_id, (earlier.record if earlier else {}) | changed))
            self._save(contents.changed(stored=jobs), files.write_atomically)
            return jobs

    def remove(self, ids: Iterable[str]) -> None:
        """Returns only once that is safe from a power cut."""
        with self._locked():
            self._save(self.read().changed(removed=ids), files.write_durably)

    def _save(self, contents: Contents[Kept], write: Callable[[Path, bytes], None]) -> None:
        content = _encode(contents.jobs, contents.invalid_records)
        write(self.path, content)
        # The next read compares the bytes, and parses them only if they are not these.
        self._known = _Known(contents, content)

    @contextlib.contextmanager
    def _locked(self, deadline: float | None = None) -> Iterator[None]:
        """Keeps other processes and threads from writing."""
        if getattr(self._this_thread, "has_lock", False):
            # A nested use. A second flock would wait in vain for our own first one.
            yield
            return
        files.make_private_directory(self.directory)
        # A file of its own, as a lock on jobs.json would be lost when that is replaced.
        with files.create_private(self.path.with_suffix(".lock")) as lock:
            files.take_lock(lock.fileno(), Path(lock.name), deadline)
            self._this_thread.has_lock = True
            try:
                # Two writes within one tick of the file system's clock can look alike to stat,
                # and a write based on stale contents would lose the other's change.
                self.read(trust_stat=False)
                yield
            finally:
                self._this_thread.has_lock = False

    def _load(self) -> tuple[bytes, os.stat_result]:
        with files.open_regular(self.path) as file:
            # Of the open file, since the path may name another by now.
            found = os.fstat(file.fileno())
            if found.st_size > LIMIT_MIB << 20:
                raise DamagedRegistry(self.path, f"is over the limit of {LIMIT_MIB} MiB")
            return file.read(found.st_size), found

    def _parse(self, content: bytes) -> Contents[Kept]:
        return self.contents_of(self._records_in(content))

    def _records_in(self, content: bytes) -> dict[str, Any]:
        try:
            records = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise DamagedRegistry(self.path, f"is not valid JSON ({error})") from None
        if not isinstance(records, dict):
            raise DamagedRegistry(self.path, f"is not an object keyed by {self._kind.noun} id")
        return records

    def contents_of(self, records: dict[str, Any]) -> Contents[Kept]:
        contents: Contents[Kept] = Contents(self.directory)
        earlier = self._known.contents.jobs
        for job_id, record in records.items():
            known = earlier.get(job_id)
            if known and known.record == record:
                contents.put(known)  # validating thousands of records anew would be slow
                continue
            try:
                contents.put(self._kind.of(job_id, record))
            except ValidationError as invalid:
                contents.problems[job_id] = first_problem(invalid)
                contents.invalid_records[job_id] = record
        return contents


def _version_of(found: os.stat_result) -> tuple[int, ...]:
    return (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def _encode(jobs: Mapping[str, Supervised], invalid_records: dict[str, Any]) -> bytes:
    """One JSON object. Each job caches its own text, so only a changed one is encoded anew."""
    members = [job.encoded for job in jobs.values()]
    if invalid_records:
        members.append(json.dumps(invalid_records)[1:-1].encode())  # without its braces
    if not members:
        return b"{}\n"
    # The braces go on the end members, since adding them afterwards would copy all the text.
    members[0] = b"{" + members[0]
    members[-1] += b"}\n"
    return b",\n".join(members)
