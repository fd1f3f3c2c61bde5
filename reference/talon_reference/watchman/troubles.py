"""The lasting states that the agent must hear of."""

import asyncio
import math
from collections.abc import AsyncIterator
from typing import NamedTuple

from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.jobs.held import held_jobs
from talon_reference.jobs.history import finished_runs, last_dispatch
from talon_reference.tools import backlog
from talon_reference.tools.daily_dispatch import obstacles

_HOUR_S = 60 * 60
# Rounds are an hour apart, so this is told within two days.
_WORK_MAY_WAIT_S = 46 * _HOUR_S
_NO_KNOWN_CAUSE = (
    "Talon sees no cause. The host skips an issue that has an open pull request; call "
    "signal_dispatch with mode='suggest' for its reasons."
)


class Trouble(NamedTuple):
    key: str
    """The same for as long as the trouble lasts."""
    patience_s: float
    text: str


async def troubles(talon: Coordinator) -> AsyncIterator[Trouble]:
    for job_id, text in (await asyncio.to_thread(held_jobs, talon.jobs.registry)).items():
        yield Trouble(f"held {job_id}", _HOUR_S / 2, text)
    try:
        scan = await asyncio.to_thread(backlog.read_scan, talon.host)
    except Refusal as refusal:
        yield Trouble("strategy", _HOUR_S / 2, str(refusal))
        return
    if not scan.repos:
        return
    if await asyncio.to_thread(_is_expected_to_dispatch, talon):
        async for trouble in _of_the_dispatch(talon, scan):
            yield trouble


def _is_expected_to_dispatch(talon: Coordinator) -> bool:
    return not (talon.leaves_dispatch_to_another() or talon.pause.is_set)


async def _of_the_dispatch(talon: Coordinator, scan: backlog.Scan) -> AsyncIterator[Trouble]:
    registry, archive = talon.jobs.registry, talon.jobs.archive
    history = await asyncio.to_thread(finished_runs, registry, archive)
    if not history["complete"]:
        text = f"The history is incomplete, so the daily dispatch has stopped: {history['reason']}"
        yield Trouble("history", 0, text)
        return
    latest = await asyncio.to_thread(last_dispatch, registry, archive)
    # Each dispatch changes the key, and so starts the two days again.
    key = f"waiting after {latest and latest['job_id']}"
    ready, failures = await backlog.ready_issues(scan, history["runs"])
    for repo, failure in failures.items():
        yield Trouble(f"unreadable {repo}", 2.5 * _HOUR_S, failure)
    if ready:
        yield Trouble(
            key,
            _WORK_MAY_WAIT_S,
            f"Work has been ready for two days ({', '.join(ready[:5])}), and the daily dispatch "
            f"has started none. {await _why(talon)}",
        )
    elif failures:  # nothing shows that the work is gone, so its time runs on
        yield Trouble(key, math.inf, "")


async def _why(talon: Coordinator) -> str:
    try:
        return " ".join(await obstacles(talon)) or _NO_KNOWN_CAUSE
    except Refusal as refusal:
        return str(refusal)
