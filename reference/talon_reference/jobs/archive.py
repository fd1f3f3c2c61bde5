"""`archive/`: the records of old jobs, which no launch or poll has to read or write.

It holds `000001.json`, `000002.json` and so on, each laid out like `jobs.json`. Only the last one
ever changes, by being replaced whole, so reading needs no lock.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from talon_reference import files
from talon_reference.errors import Refusal, first_problem
from talon_reference.jobs.record import Job

_JOBS_PER_FILE = 1000
_NAME = re.compile(r"\d{6}\.json")


class DamagedArchive(Refusal):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(
            f"the job archive {path} {problem}. Repair or restore it, or put {{}} in it to give "
            "up its jobs.",
            state="registry_unreadable",
        )


class Archive:
    def __init__(self, directory: Path) -> None:
        self.directory = directory / "archive"

    def jobs(self) -> Iterator[Job]:
        """Oldest first. After a crash, a job can be here twice, and in the registry too."""
        for path in self._paths():
            for job_id, record in _records(path).items():
                yield _job(path, job_id, record)

    def find(self, job_id: str) -> Job | None:
        for path in reversed(self._paths()):
            content = _content(path)
            # Searching the bytes is far quicker than parsing them.
            if json.dumps(job_id).encode() in content:
                records = _parsed(path, content)
                if job_id in records:
                    return _job(path, job_id, records[job_id])
        return None

    def add(self, records: dict[str, Any]) -> None:
        """Returns once they are safe on disk. The caller must hold the registry's lock."""
        files.make_private_directory(self.directory)
        files.sync_directory(self.directory.parent)
        paths = self._paths()
        number, last = (len(paths), _records(paths[-1])) if paths else (1, {})
        if len(last) >= _JOBS_PER_FILE:
            number, last = number + 1, {}
        items = list((last | records).items())
        for start in range(0, len(items), _JOBS_PER_FILE):
            content = json.dumps(dict(items[start : start + _JOBS_PER_FILE])).encode()
            files.write_durably(self._path(number), content)
            number += 1

    def _paths(self) -> list[Path]:
        """Every number up to the highest, so that a file which is missing gets noticed."""
        try:
            names = filter(_NAME.fullmatch, os.listdir(self.directory))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise DamagedArchive(self.directory, f"cannot be listed ({error})") from None
        highest = max((int(name.partition(".")[0]) for name in names), default=0)
        return [self._path(number) for number in range(1, highest + 1)]

    def _path(self, number: int) -> Path:
        return self.directory / f"{number:06d}.json"


def _content(path: Path) -> bytes:
    try:
        with files.open_regular(path) as file:
            return file.read()
    except OSError as error:
        raise DamagedArchive(path, f"cannot be read ({error})") from None


def _parsed(path: Path, content: bytes) -> dict[str, Any]:
    try:
        records = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DamagedArchive(path, f"is not valid JSON ({error})") from None
    if not isinstance(records, dict):
        raise DamagedArchive(path, "is not an object keyed by job id")
    return records


def _records(path: Path) -> dict[str, Any]:
    return _parsed(path, _content(path))


def _job(path: Path, job_id: str, record: object) -> Job:
    try:
        return Job.of(job_id, record)
    except ValidationError as invalid:
        problem = f"has a bad record for job {job_id} ({first_problem(invalid)})"
        raise DamagedArchive(path, problem) from None
