"""Signs of a running job's progress. What cannot be seen is `unknown`, with the reason."""

import asyncio
import contextlib
import os
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil

from talon_reference.git.changes import changes_since, newest_mtime
from talon_reference.git.run import GitError
from talon_reference.jobs.ending import recorded_exit
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.locator import Locator, Unobservable, locate
from talon_reference.jobs.record import Job
from talon_reference.jobs.wedged import printed_summary_without_exiting
from talon_reference.text import one_line, timestamp

IN_STATUS = ("last_activity_at", "files_changed", "exit_file_present", "activity")
_SILENCE_S = 10 * 60
_PLACE = ("worktree_path", "branch", "base_sha")
_CHANGES = ("files_changed", "diffstat", "untracked")
_LOG = ("log_last_line_at", "log_last_line")
_LISTED_FILES = 500


class _Signals(dict[str, Any]):
    def __init__(self) -> None:
        names = (*_PLACE, "last_activity_at", *_CHANGES, "exit_file_present", "process", *_LOG)
        super().__init__(dict.fromkeys(names, "unknown"))
        self.reasons: dict[str, str] = {}

    @contextlib.contextmanager
    def observing(self, *names: str) -> Iterator[None]:
        try:
            yield
        except (Unobservable, GitError, OSError, ValueError, psutil.Error) as error:
            self.reasons |= dict.fromkeys(names, str(error))


async def progress_of(job: Job) -> dict[str, Any]:
    """Most reliable first."""
    signals, locator = _Signals(), None
    with signals.observing(*_PLACE, "last_activity_at", *_CHANGES):
        locator = await asyncio.to_thread(locate, job)
        await _observe_worktree(locator, signals)
    await asyncio.to_thread(_observe_job, job, locator, signals)
    return {**signals, "progress_unknown": signals.reasons}


def _observe_job(job: Job, locator: Locator | None, signals: _Signals) -> None:
    signals["exit_file_present"] = recorded_exit(job) is not None
    with signals.observing("process"):
        signals["process"] = _sample(job, locator)
    with signals.observing(*_LOG):
        signals["log_last_line"] = one_line(job.log_tail(1), 500)
        signals["log_last_line_at"] = timestamp(os.stat(str(job.log_path)).st_mtime)
    signals["activity"] = _activity(job, signals)
    signals["log_reliability"] = "least reliable: a working engine can be silent for long"
    if job.live and liveness(job) == "indeterminate":
        signals["liveness"] = "indeterminate"


def _activity(job: Job, signals: _Signals) -> dict[str, Any]:
    times = (signals[name] for name in ("last_activity_at", "log_last_line_at"))
    signs = [datetime.fromisoformat(each) for each in times if each != "unknown"]
    silent_s = max(0, round(time.time() - max([job.started_at, *signs]).timestamp()))
    state = "working" if silent_s < _SILENCE_S else "silent"
    if printed_summary_without_exiting(job):
        state = "finished_but_not_exited"
    return {"state": state if job.live else "ended", "silent_for_seconds": silent_s}


async def _observe_worktree(locator: Locator, signals: _Signals) -> None:
    worktree = Path(locator.worktree_path)
    if not await asyncio.to_thread(worktree.is_dir):
        raise Unobservable(f"the worktree {worktree} is gone")
    for name in _PLACE:
        if value := getattr(locator, name):
            signals[name] = value
        else:
            signals.reasons[name] = "the run locator leaves it out"
    with signals.observing("last_activity_at"):
        signals["last_activity_at"] = timestamp(await asyncio.to_thread(newest_mtime, worktree))
    with signals.observing(*_CHANGES):
        if not locator.base_sha:
            raise Unobservable(locator.base_unknown_reason or "the run knows no base commit")
        changes = await changes_since(worktree, locator.base_sha)
        signals["files_changed"] = changes.count
        signals["diffstat"] = changes.diffstat[:_LISTED_FILES]
        signals["untracked"] = changes.untracked[:_LISTED_FILES]


def _sample(job: Job, locator: Locator | None) -> dict[str, Any]:
    # The engine itself if it has named its pid, else the wrapper that leads its group.
    pid = locator.pid if locator and locator.pid else job.pgid
    if not pid:
        raise Unobservable("the record names no process")
    try:
        process = psutil.Process(pid)
        if not job.live or os.getpgid(pid) != job.pgid:
            return {"pid": pid, "alive": False}
        cpu_s, elapsed_s = sum(process.cpu_times()[:2]), time.time() - process.create_time()
        return {
            "pid": pid,
            "alive": True,
            "state": process.status(),
            "elapsed_seconds": round(elapsed_s),
            "cpu_time": round(cpu_s, 2),
            "cpu_percent": round(100 * cpu_s / max(elapsed_s, 1), 1),
        }
    except (psutil.NoSuchProcess, ProcessLookupError):
        return {"pid": pid, "alive": False}
