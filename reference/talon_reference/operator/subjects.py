"""What each run is about, in the catalog's ids and names. The run store has no place for it."""

import logging
from pathlib import Path

from pydantic import BaseModel

from talon_reference.errors import Refusal
from talon_reference.operator.sealed import Seal

logger = logging.getLogger(__name__)


class Subject(BaseModel):
    issue: int | None = None
    pr: int | None = None
    batch_id: str | None = None
    batch_name: str | None = None
    repository_id: str | None = None
    repository_name: str | None = None
    preset_id: str | None = None
    preset_name: str | None = None

    def is_same_work_as(self, other: "Subject") -> bool:
        same_task = (self.issue, self.batch_id) == (other.issue, other.batch_id)
        # A run that has no stored subject may be in any repository.
        return same_task and other.repository_id in (self.repository_id, None)


class Subjects:
    """These only describe runs, so one that cannot be written or read stops nothing."""

    def __init__(self, root: Path, seal: Seal) -> None:
        self._directory = root / "subjects"
        self._seal = seal

    def add(self, run_id: str, subject: Subject) -> None:
        try:
            if not (path := self._directory / run_id).exists():
                self._seal.write(path, subject.model_dump_json().encode())
        except OSError as error:
            logger.warning("what run %s is about cannot be stored: %s", run_id, error)

    def discard(self, run_id: str) -> None:
        (self._directory / run_id).unlink(missing_ok=True)

    def find(self, run_id: str) -> Subject | None:
        try:
            return Subject.model_validate_json(self._seal.read(self._directory / run_id))
        except (OSError, Refusal):
            return None
