"""Finds runs by what the run store does not know: their subject and their outcome."""

import asyncio
from dataclasses import dataclass
from typing import Any

from kestrel_sdk.operator import RunPage, RunQuery, RunState

from talon_reference.operator.agents import AgentJob
from talon_reference.operator.merging import Entry, merged_page
from talon_reference.operator.rows import Row, Rows, subject_of
from talon_reference.operator.search import Search
from talon_reference.operator.shown import masked
from talon_reference.operator.subjects import Subject
from talon_reference.operator.worker import KINDS

_LARGEST_PAGE = 100
# One request looks no further. Its cursor lets the caller go on from there.
_MAX_SEARCHED = 1000
_ACTIVE = frozenset({RunState.QUEUED, RunState.RUNNING, RunState.PAUSED})


@dataclass(frozen=True)
class Listing:
    """The runs that one caller may see."""

    runs: Any
    rows: Rows

    async def page(self, search: Search, limit: int, cursor: str | None) -> Row:
        found: list[Row] = []
        searched, size = 0, limit if search == Search() else _LARGEST_PAGE
        while True:
            entries, next_cursor = await self._ask(size, cursor, search.states)
            rows = await asyncio.to_thread(list, map(self.rows.of, entries))
            places = [place for place, row in enumerate(rows) if search.matches(row)]
            room = limit - len(found)
            if len(places) > room:
                # Only the store can make a cursor, so ask it for a page that ends in time.
                size = places[room]
                continue
            found += [rows[place] for place in places]
            cursor, searched = next_cursor, searched + size
            if cursor is None or len(found) == limit or searched >= _MAX_SEARCHED:
                problems = list(map(masked, self.rows.others.problems))
                return {"runs": found, "next_cursor": cursor, "problems": problems}

    async def active_on(self, subject: Subject, boundary_id: str) -> list[Entry]:
        """The runs on the same work that have not ended, newest first."""
        active, cursor = await self._ask(_LARGEST_PAGE, None, _ACTIVE)
        while cursor:
            more, cursor = await self._ask(_LARGEST_PAGE, cursor, _ACTIVE)
            active += more

        def is_on_it(entry: Entry) -> bool:
            if isinstance(entry, AgentJob):
                return subject.is_same_work_as(entry.subject)
            if entry.launch.target.boundary_id != boundary_id:
                return False
            return subject.is_same_work_as(subject_of(entry.run_id, self.rows.worker))

        return await asyncio.to_thread(lambda: list(filter(is_on_it, active)))

    async def _ask(
        self, size: int, cursor: str | None, states: frozenset[RunState]
    ) -> tuple[list[Entry], str | None]:
        async def ask_store(size: int, cursor: str | None) -> RunPage:
            query = RunQuery(size, cursor, states=states, kinds=frozenset(KINDS))
            page: RunPage = await self.runs.list_runs(query, self.rows.context)
            return page

        jobs = (job for job in self.rows.others.jobs if not states or job.state in states)
        return await merged_page(ask_store, jobs, size, cursor)
