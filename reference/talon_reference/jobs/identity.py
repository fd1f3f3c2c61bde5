"""A job lives for as long as some process holds the lock on its identity file.

The job's processes inherit the locked file, and the kernel frees the lock when the last of them
closes it or dies. Unlike a pid, the lock cannot pass to an unrelated process, so it can still be
trusted after a restart of the agent. A trigger is known in the same way.
"""

import contextlib
import fcntl
import os
import signal
from pathlib import Path
from typing import Literal

import psutil

from talon_reference import files
from talon_reference.errors import Refusal
from talon_reference.jobs.supervised import Supervised

Liveness = Literal["alive", "ended", "indeterminate"]


def liveness(job: Supervised) -> Liveness:
    """`indeterminate` if the file is lost or unreadable: the job may be running, or not."""
    return liveness_at(job.identity_path or "")


def liveness_at(path: str | Path) -> Liveness:
    try:
        with files.open_regular(path) as identity:
            # The job's lock is exclusive, so this fails while it lives. Ours is shared, so that
            # two agents who check at the same time do not mistake each other for the job.
            fcntl.flock(identity, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return "alive"
    except (OSError, ValueError):
        return "indeterminate"
    return "ended"


def signal_group(job: Supervised, number: signal.Signals) -> None:
    """Signal the job's group, if at this moment it still is the job's."""
    is_ours = has_its_group(job)
    # After that search, during which the job may have ended.
    state = liveness(job)
    if state == "ended":
        return
    if state == "indeterminate":
        raise Refusal(
            f"the identity of {job.noun} {job.id} cannot be checked, so it was not signalled",
            liveness=state,
        )
    if not (is_ours and job.pgid):
        raise Refusal(
            f"{job.noun} {job.id} has left its process group, so it was not signalled. It ends "
            f"with the last process that has {job.identity_path} open"
        )
    with contextlib.suppress(ProcessLookupError):
        os.killpg(job.pgid, number)


def has_its_group(job: Supervised) -> bool:
    """Whether some process in the group holds the job's identity.

    A process can leave the group and keep the identity. The job then lives, but the kernel may
    give its empty group's id to strangers, whose leader can exit like any other.
    """
    # killpg takes 0 for our own group, and 1 can mean every process that we may signal.
    if not job.pgid or job.pgid <= 1 or job.pgid == os.getpgrp():
        return False
    identity = os.path.realpath(job.identity_path or "")
    # The leader first, since it nearly always does, and listing every process is slow.
    with contextlib.suppress(OSError, psutil.Error):
        if os.getpgid(job.pgid) == job.pgid and _holds(psutil.Process(job.pgid), identity):
            return True
    return any(_holds(process, identity) for process in _in_group(job))


def holders(job: Supervised) -> list[str]:
    """Each as `name (pid N)`. It looks at every process, so it is slow."""
    identity = os.path.realpath(job.identity_path or "")
    found = (it for it in psutil.process_iter(["name"]) if _holds(it, identity))
    return [f"{process.info['name']} (pid {process.pid})" for process in found]


def _holds(process: psutil.Process, identity: str) -> bool:
    try:
        # A job has it open for writing. An agent that checks it, or a backup, only reads.
        return any(
            each.path == identity and getattr(each, "mode", "w") != "r"
            for each in process.open_files()
        )
    except (OSError, psutil.Error):
        return False


def _in_group(job: Supervised) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(pid) == job.pgid:
                found.append(psutil.Process(pid))
    return found


def group_members(job: Supervised) -> list[psutil.Process]:
    """The processes in the job's group. Each remembers its start, so a reused pid is noticed."""
    found = _in_group(job)
    # Checked after the listing: unless the group is still the job's, these may be someone else's.
    if liveness(job) != "alive" or not has_its_group(job):
        return []
    return found


def survivors(job: Supervised, earlier: list[psutil.Process]) -> list[psutil.Process]:
    """Those of an earlier `group_members` that still run in the group."""
    found = []
    for process in earlier:
        with contextlib.suppress(OSError, psutil.Error):
            in_group = process.is_running() and os.getpgid(process.pid) == job.pgid
            if in_group and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
