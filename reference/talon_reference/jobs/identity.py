"""A job lives for as long as some process holds the lock on its identity file.

Unlike a pid, the lock survives a restart of the agent and is never given to a stranger.
"""

import contextlib
import fcntl
import os
import signal
from typing import Literal

import psutil

from talon_reference import files
from talon_reference.errors import Refusal
from talon_reference.jobs.record import Job

Liveness = Literal["alive", "ended", "indeterminate"]


def liveness(job: Job) -> Liveness:
    try:
        with files.open_regular(job.identity_path or "") as identity:
            # Shared, so that two who ask at once do not take each other for the job.
            fcntl.flock(identity, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return "alive"
    except (OSError, ValueError):
        return "indeterminate"
    return "ended"


def signal_group(job: Job, number: signal.Signals) -> None:
    """Signal the job's group, if at this moment it still is the job's."""
    state = liveness(job)
    if state == "ended":
        return
    if state == "indeterminate":
        raise Refusal(
            f"the identity of job {job.id} cannot be checked, so it was not signalled",
            liveness=state,
        )
    if not job.pgid or job.pgid <= 1 or _led_by_a_stranger(job.pgid, str(job.identity_path)):
        raise Refusal(f"job {job.id} has left its process group, so it was not signalled")
    with contextlib.suppress(ProcessLookupError):
        os.killpg(job.pgid, number)


def _led_by_a_stranger(pgid: int, identity: str) -> bool:
    """A holder can leave the group, whose number is then free. The true leader is a holder."""
    try:
        leader = psutil.Process(pgid)
        held = [each.path for each in leader.open_files()]
        return os.path.realpath(identity) not in held and leader.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return psutil.Process(pgid).status() != psutil.STATUS_ZOMBIE


def members(job: Job) -> list[psutil.Process]:
    """The job's group, if at this moment it is the job's. psutil notices a reused pid later."""
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(pid) == job.pgid:
                found.append(psutil.Process(pid))
    return found if liveness(job) == "alive" else []


def survivors(job: Job, earlier: list[psutil.Process]) -> list[psutil.Process]:
    found = []
    for process in earlier:
        with contextlib.suppress(OSError, psutil.Error):
            in_group = process.is_running() and os.getpgid(process.pid) == job.pgid
            if in_group and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
