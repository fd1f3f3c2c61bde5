"""Works out from a job's files how it is doing."""

import logging
from dataclasses import replace

from . import credentials, files, identity, summary
from .errors import Refusal
from .identity import Identity
from .registry import ENDED, Record, Registry, now

log = logging.getLogger(__name__)

SUMMARY_BYTES = 256 * 1024
KILLED = 128  # the shell adds this to the number of a fatal signal


class Jobs:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        # While a job is in one of these, only its cancel may say how it ended.
        self.cancelling: set[str] = set()
        self.unrecorded: set[str] = set()

    def identity(self, job_id: str) -> Identity:
        return identity.probe(self.registry.file(job_id, "identity"))

    def peek(self, record: Record) -> Record:
        """The job as it is now. Writes nothing."""
        job_id = record["id"]
        if record["status"] in ENDED or job_id in self.cancelling:
            return record
        if job_id in self.unrecorded:
            return record | {"status": "cancel_unrecorded"}
        match self.identity(job_id):
            case Identity.HELD:
                return record
            case Identity.INDETERMINATE:
                return record | {"liveness": "indeterminate"}
        return record | self.ending(record)

    def observe(self, record: Record) -> Record:
        """Like `peek`, but stores an end that is seen for the first time."""
        job = self.peek(record)
        if job["status"] in ENDED and record["status"] not in ENDED:
            self.remember(job["id"], job)
        return job

    def get(self, job_id: str) -> Record:
        return self.observe(self.registry.require(job_id))

    def live(self) -> list[Record]:
        return [job for job in map(self.peek, self.registry.records()) if is_live(job)]

    def remember(self, job_id: str, facts: Record) -> None:
        """For facts that can be found again, so that a full disk stops no answer."""
        try:
            self.registry.update(job_id, facts)
        except (OSError, Refusal) as error:
            log.warning("could not update the record of job %s: %s", job_id, error)

    def ending(self, record: Record) -> Record:
        code = self._exit_code(record["id"])
        if self.registry.file(record["id"], "cancelled").exists():
            status, code = "cancelled", None
        elif code is None:
            status = "finished_unknown"
        else:
            status = "failed" if code else "complete"
        said = self._summary(record)
        if said.disposition == "completed" and (code is None or code > KILLED):
            said = replace(said, disposition="unknown", pr=None)
        return {
            "status": status,
            "returncode": code,
            "completed_at": now(),
            "disposition": said.disposition,
            "question": said.question,
            "pr": record["pr"] or said.pr,
        }

    def _exit_code(self, job_id: str) -> int | None:
        try:
            return int(self.registry.file(job_id, "exit").read_bytes())
        except (OSError, ValueError):
            return None

    def _summary(self, record: Record) -> summary.Summary:
        try:
            text = files.last_bytes(self.registry.file(record["id"], "log"), SUMMARY_BYTES)
        except OSError:
            return summary.Summary()
        return summary.read(credentials.masked(text), record["repo"], record["issue"])


def is_live(job: Record) -> bool:
    return bool(job["status"] == "running")


def outcome(job: Record) -> str:
    """The one word for how a job ended. Only `completed` is a success."""
    return str(job["disposition"] if job["status"] == "complete" else job["status"])
