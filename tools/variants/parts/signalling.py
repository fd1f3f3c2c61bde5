"""Two other ways to signal a process group."""

import contextlib
import os
import signal
import subprocess

import psutil


def through_the_shell(group, number):
    subprocess.run(f"kill -{number:d} -{group:d}", shell=True, capture_output=True)


def one_by_one(group, number):
    handles = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            if os.getpgid(pid) == group:
                handles.append(os.pidfd_open(pid))
    for handle in handles:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, number)
        os.close(handle)
