"""A job lives for as long as some process holds the lock on its identity file.

The job's processes inherit the locked file, and the kernel frees the lock when the last of them
closes it or dies. Unlike a pid, the lock cannot pass to an unrelated process, so it can still be
trusted after a restart of the agent.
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
    """`indeterminate` if the file is lost or unreadable: the job may be running, or not."""
    try:
        with files.open_regular(job.identity_path or "") as identity:
            # The job's lock is exclusive, so this fails while it lives. Ours is shared, so that
            # two agents who check at the same time do not mistake each other for the job.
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
    # killpg takes 0 for our own group, and 1 can mean every process that we may signal.
    if not job.pgid or job.pgid <= 1 or _group_id_was_reused(job.pgid, str(job.identity_path)):
        raise Refusal(f"job {job.id} has left its process group, so it was not signalled")
    with contextlib.suppress(ProcessLookupError):
        os.killpg(job.pgid, number)


def _group_id_was_reused(pgid: int, identity: str) -> bool:
    """Whether the group is led by a process that is not the job's.

    A process can leave the group and keep the identity. The job then lives, but the kernel may
    give its empty group's id to someone else. The job's own leader has the identity file open,
    unless it is a zombie, which has no files.
    """
    try:
        leader = psutil.Process(pgid)
        held = [each.path for each in leader.open_files()]
        return os.path.realpath(identity) not in held and leader.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        # The leader has exited, and a job's other processes may well outlive it.
        return False
    except psutil.AccessDenied:
        # The files of a zombie may be unreadable too. Any other such process is not ours.
        return psutil.Process(pgid).status() != psutil.STATUS_ZOMBIE


def group_members(job: Job) -> list[psutil.Process]:
    """The processes in the job's group. Each remembers its start, so a reused pid is noticed."""
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(pid) == job.pgid:
                found.append(psutil.Process(pid))
    # Checked after the listing: if the job has ended meanwhile, these may be someone else's.
    if liveness(job) != "alive":
        return []
    return found


def survivors(job: Job, earlier: list[psutil.Process]) -> list[psutil.Process]:
    """Those of an earlier `group_members` that still run in the group."""
    found = []
    for process in earlier:
        with contextlib.suppress(OSError, psutil.Error):
            in_group = process.is_running() and os.getpgid(process.pid) == job.pgid
            if in_group and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
