"""Starts the engine as a job that outlives the agent."""

import fcntl
import subprocess
import uuid
from pathlib import Path

from . import files
from .registry import Record, Registry, now

# The shell records the group and the exit code, since the agent may be down at either moment.
WRAPPER = """
(umask 077; echo $$ >"$0.pgid") || exit
"$@"
code=$?
umask 077
echo $code >"$0.exit"
"""


def start(
    registry: Registry, argv: list[str], cwd: Path, environment: dict[str, str], facts: Record
) -> str:
    job_id = uuid.uuid4().hex
    registry.directory().mkdir(mode=0o700, parents=True, exist_ok=True)
    identity_path, log_path = registry.file(job_id, "identity"), registry.file(job_id, "log")
    try:
        with (
            open(identity_path, "xb", opener=files.open_private) as identity,
            open(log_path, "ab", opener=files.open_private) as log,
        ):
            # The job inherits this lock. Once our copy is closed, it lasts as long as the job.
            fcntl.flock(identity, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Recorded first, so that no engine ever runs without a record.
            record = {"id": job_id, "status": "running", "started_at": now()}
            registry.update(job_id, record | facts)
            subprocess.Popen(
                ["/bin/sh", "-c", WRAPPER, str(registry.directory() / job_id), *argv],
                cwd=cwd,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[identity.fileno()],
                start_new_session=True,
            )
    except Exception:
        if registry.find(job_id):
            registry.remove(job_id)
        identity_path.unlink(missing_ok=True)
        log_path.unlink(missing_ok=True)
        raise
    return job_id
