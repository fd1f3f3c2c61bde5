"""Finds runs by what the run store does not know: their subject and their outcome."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any

from kestrel_sdk.operator import OperatorContext, RunQuery, RunRecord, RunState

from talon_reference.operator.rows import Outcome, Row, row_of, subject_of
from talon_reference.operator.subjects import Subject
from talon_reference.operator.worker import KINDS, Worker

_LARGEST_PAGE = 100
# One request looks no further. Its cursor lets the caller go on from there.
_MAX_SEARCHED = 1000
_ACTIVE = frozenset({RunState.QUEUED, RunState.RUNNING, RunState.PAUSED})
_ENDED_BY_ITSELF = frozenset({RunState.SUCCEEDED, RunState.FAILED})
_NAMES = ("batch_id", "batch_name", "repository_id", "repository_name", "preset_id", "preset_name")
# Anything shorter would be found in many a run's id by chance.
_SHORTEST_PART_OF_ID = 7


@dataclass(frozen=True)
class Search:
    words: str = ""
    outcome: Outcome | None = None

    @property
    def states(self) -> frozenset[RunState]:
        """Those in which a run can have the outcome. Empty means any."""
        if self.outcome is None:
            return frozenset()
        if self.outcome in ("queued", "running", "paused", "cancelled"):
            return frozenset({RunState(self.outcome)})
        return _ENDED_BY_ITSELF

    def matches(self, row: Row) -> bool:
        if self.outcome not in (None, row["outcome"]):
            return False
        return all(_has_word(row, word) for word in self.words.casefold().split())


def _has_word(row: Row, word: str) -> bool:
    if len(word) >= _SHORTEST_PART_OF_ID and word in row["run_id"]:
        return True
    title = f"issue {row['issue']}" if row["issue"] else row["mode"]
    names = " ".join([title, row["initiated_by"], *(row[key] or "" for key in _NAMES)]).casefold()
    if number := re.fullmatch(r"#?([0-9]+)", word):
        return number[1] in re.findall(r"[0-9]+", names)  # so that 7 does not find 17
    return word in names or word in (row["reason"] or "").casefold()


@dataclass(frozen=True)
class Listing:
    """The runs that one caller may see."""

    runs: Any
    worker: Worker
    context: OperatorContext

    async def page(self, search: Search, limit: int, cursor: str | None) -> Row:
        found: list[Row] = []
        searched, size = 0, limit if search == Search() else _LARGEST_PAGE
        while True:
            page = await self._ask(size, cursor, search.states)
            rows = await asyncio.to_thread(self._rows, page.records)
            places = [place for place, row in enumerate(rows) if search.matches(row)]
            room = limit - len(found)
            if len(places) > room:
                # Only the store can make a cursor, so ask it for a page that ends in time.
                size = places[room]
                continue
            found += [rows[place] for place in places]
            cursor, searched = page.next_cursor, searched + size
            if cursor is None or len(found) == limit or searched >= _MAX_SEARCHED:
                return {"runs": found, "next_cursor": cursor}

    async def active_on(self, subject: Subject, boundary_id: str) -> list[RunRecord]:
        """The runs on the same work that have not ended, newest first."""
        page = await self._ask(_LARGEST_PAGE, None, _ACTIVE)
        active = list(page.records)
        while page.next_cursor:
            page = await self._ask(_LARGEST_PAGE, page.next_cursor, _ACTIVE)
            active += page.records

        def is_on_it(record: RunRecord) -> bool:
            if record.launch.target.boundary_id != boundary_id:
                return False
            return subject.is_same_work_as(subject_of(record.run_id, self.worker))

        return await asyncio.to_thread(lambda: list(filter(is_on_it, active)))

    async def _ask(self, size: int, cursor: str | None, states: frozenset[RunState]) -> Any:
        query = RunQuery(size, cursor, states=states, kinds=frozenset(KINDS))
        return await self.runs.list_runs(query, self.context)

    def _rows(self, records: list[RunRecord]) -> list[Row]:
        return [row_of(record, self.worker, self.context) for record in records]
