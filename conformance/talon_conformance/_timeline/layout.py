"""Where each moment stands in the chart. Quiet spans fold, so 23 days fit beside 3 seconds."""

from collections import defaultdict
from dataclasses import dataclass, field

from talon_conformance._timeline.labels import FEATURE, GITHUB, HOST, STORY
from talon_conformance._timeline.moments import Moment
from talon_simulator.clock import MINUTE

WIDTH = 100
"""Places are percentages, so that the chart fits any screen and its text keeps its size."""
_QUIET_S = 30 * MINUTE
_GAP_SLOTS, _SHARE_OF_GAPS = 3, 0.4
_MARK_SPACING = 0.7
_MAX_JOB_LANES = 24
_GRAVEST_LAST = ("event", "story", "warning", "trouble", "violation")


@dataclass
class Row:
    index: int
    moment: Moment
    gap_s: float
    """Since the row before."""
    left_out: int
    """How many moments just before this one the list lacks."""
    running: list[str]
    """The jobs that were at work just before it."""
    x: float = 0

    @property
    def tone(self) -> str:
        return "warning" if self.moment.is_warning else self.moment.kind

    @property
    def follows_a_gap(self) -> bool:
        return bool(self.left_out) or self.gap_s >= _QUIET_S


@dataclass
class Lane:
    name: str
    marks: list[Row] = field(default_factory=list)
    """Of several moments in one place, the gravest. Graver ones come later, to lie on top."""
    bars: list[tuple[float, float]] = field(default_factory=list)
    """From where to where a job was at work."""


def rows_of(moments: list[Moment]) -> list[Row]:
    """Moments stand evenly in their order, since most of a story happens within one instant."""
    started = {it.lane for it in moments if it.starts_job}
    running = [it.lane for it in moments if it.ends_job and it.lane not in started]
    rows: list[Row] = []
    for index, moment in enumerate(moments):
        before = moments[index - 1] if index else None
        gap_s = moment.at - before.at if before else 0
        expected = (before.number or 0) + 1 if before else 1
        rows.append(Row(index, moment, gap_s, max((moment.number or 0) - expected, 0), running))
        if moment.starts_job:
            running = [*running, moment.lane]
        elif moment.ends_job:
            running = [job for job in running if job != moment.lane]
    _spread(rows)
    return rows


def _spread(rows: list[Row]) -> None:
    # Hours must not look shorter than the instant beside them, however many events that has.
    gaps = sum(row.follows_a_gap for row in rows)
    gap_slots = max(_GAP_SLOTS, len(rows) * _SHARE_OF_GAPS / max(gaps, 1))
    slot = 0.0
    for row in rows:
        slot += gap_slots if row.follows_a_gap else 1
        row.x = slot
    for row in rows:
        row.x = round(row.x * WIDTH / (slot + 1), 2)


def lanes_of(rows: list[Row]) -> list[Lane]:
    jobs = list(dict.fromkeys(row.moment.lane for row in rows if row.moment.is_of_a_job))
    shared = dict.fromkeys(jobs[_MAX_JOB_LANES:], "later jobs")
    by_name: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_name[shared.get(row.moment.lane, row.moment.place)].append(row)
    agents = list(dict.fromkeys(row.moment.agent for row in rows))

    def rank(name: str) -> tuple[int, ...]:
        first = by_name[name][0].moment
        if first.lane in (HOST, FEATURE):
            return 1, agents.index(first.agent), first.lane == FEATURE
        return ({STORY: 0, GITHUB: 3}.get(first.lane, 2),)

    names = sorted(by_name, key=rank)
    return [Lane(name, _marks(by_name[name]), _bars(by_name[name])) for name in names]


def _marks(rows: list[Row]) -> list[Row]:
    by_gravity = sorted(rows, key=lambda row: _GRAVEST_LAST.index(row.tone))
    kept = {row.index for row in {it.x // _MARK_SPACING: it for it in by_gravity}.values()}
    return [row for row in by_gravity if row.index in kept]


def _bars(rows: list[Row]) -> list[tuple[float, float]]:
    """A job whose start was cut comes from the left edge, and one with no end goes to the right."""
    starts = {row.moment.lane: row.x for row in rows if row.moment.starts_job}
    ends = {row.moment.lane: row.x for row in rows if row.moment.ends_job}
    return [(starts.get(job, 0), ends.get(job, WIDTH)) for job in starts | ends]
