"""Pages of the run store's runs and the agents' jobs together, newest first."""

import asyncio
import base64
import heapq
import itertools
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime

from kestrel_sdk.operator import RunConflictError, RunPage, RunRecord
from pydantic import AwareDatetime, BaseModel

from talon_reference.operator.agents import AgentJob

Entry = RunRecord | AgentJob


class _Cursor(BaseModel):
    """How far each of the two has been read."""

    store: str | None = None
    store_has_ended: bool = False
    last_job: tuple[AwareDatetime, str] | None = None

    @classmethod
    def read(cls, text: str | None) -> "_Cursor":
        try:
            return cls.model_validate_json(base64.urlsafe_b64decode(f"{text}==") if text else "{}")
        except ValueError:
            raise RunConflictError("the cursor is not one of this listing") from None

    def text(self) -> str:
        return base64.urlsafe_b64encode(self.model_dump_json().encode()).decode().rstrip("=")


def _place(job: AgentJob) -> tuple[datetime, str]:
    return job.accepted_at, job.run_id


async def merged_page(
    ask_store: Callable[[int, str | None], Awaitable[RunPage]],
    jobs: Iterable[AgentJob],
    size: int,
    cursor: str | None,
) -> tuple[list[Entry], str | None]:
    at = _Cursor.read(cursor)
    page = RunPage((), None) if at.store_has_ended else await ask_store(size, at.store)
    unread = (job for job in jobs if at.last_job is None or _place(job) < at.last_job)
    own = await asyncio.to_thread(heapq.nlargest, size + 1, unread, _place)
    sides: list[Iterable[Entry]] = [page.records, own]
    both = heapq.merge(*sides, key=lambda entry: entry.accepted_at, reverse=True)
    entries = list(itertools.islice(both, size))
    jobs_taken = sum(isinstance(entry, AgentJob) for entry in entries)
    runs_taken = len(entries) - jobs_taken
    if jobs_taken:
        at.last_job = _place(own[jobs_taken - 1])
    if runs_taken == len(page.records):
        at.store, at.store_has_ended = page.next_cursor, page.next_cursor is None
    elif runs_taken:
        # Only the store can make its cursor, so ask it for a page that ends there.
        at.store = (await ask_store(runs_taken, at.store)).next_cursor
    return entries, None if at.store_has_ended and jobs_taken == len(own) else at.text()
