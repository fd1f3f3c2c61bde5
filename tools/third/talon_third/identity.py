"""Tells from a job's locked file whether any of its processes lives."""

import fcntl
import os
import stat
from enum import Enum, auto
from pathlib import Path


class Identity(Enum):
    HELD = auto()
    FREE = auto()
    INDETERMINATE = auto()


def probe(path: Path) -> Identity:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return Identity.INDETERMINATE
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return Identity.INDETERMINATE
        # Shared, so that two probes do not take each other for the job.
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return Identity.HELD
    except OSError:
        return Identity.INDETERMINATE
    finally:
        os.close(descriptor)
    return Identity.FREE
