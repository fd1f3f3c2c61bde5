"""Where each moment stands on the page. Idle spans fold, so 23 days fit beside 3 seconds."""

import itertools
from dataclasses import dataclass, field

from talon_conformance._timeline.moments import FEATURE, GITHUB, HOST, STORY, Kind, Moment
from talon_simulator.clock import DAY, HOUR, MINUTE

WIDTH = 1000
_IDLE_S = 30 * MINUTE
_FOLD_SLOTS = 3
_MARK_SPACING, _TICK_SPACING = 7, 105
_MAX_JOB_LANES = 24
_WEIGHT: dict[Kind, int] = {"event": 0, "story": 1, "trouble": 2, "violation": 3}


def clock_text(seconds: float) -> str:
    days, rest = divmod(int(seconds), int(DAY))
    return f"{f'day {days} ' if days else ''}{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def span_text(seconds: float) -> str:
    for unit, size in (("days", 2 * DAY), ("h", HOUR)):
        if seconds >= size:
            return f"{seconds / (DAY if unit == 'days' else HOUR):.3g} {unit}"
    return f"{seconds / MINUTE:.0f} min"


@dataclass
class Row:
    number: int
    moment: Moment
    idle_before_s: float
    x: float = 0


@dataclass
class Lane:
    name: str
    marks: list[Row] = field(default_factory=list)
    """Of several moments in one place, the gravest."""


@dataclass
class Layout:
    rows: list[Row]
    lanes: list[Lane]
    ticks: list[Row]
    """The rows whose time is written on the axis."""

    @property
    def violations(self) -> list[Row]:
        return [row for row in self.rows if row.moment.kind == "violation"]

    @property
    def folds(self) -> list[tuple[float, float, float]]:
        """From where to where, and how many seconds."""
        pairs = itertools.pairwise(self.rows)
        return [(a.x, b.x, b.idle_before_s) for a, b in pairs if b.idle_before_s]


def lay_out(moments: list[Moment]) -> Layout:
    """Moments stand evenly in their order, since most of a story happens within one instant."""
    rows: list[Row] = []
    slot = 0
    for number, moment in enumerate(moments):
        gap_s = moment.at - moments[number - 1].at if number else 0
        idle_s = gap_s if gap_s >= _IDLE_S else 0
        slot += _FOLD_SLOTS if idle_s else 1
        rows.append(Row(number, moment, idle_s, slot))
    for row in rows:
        row.x = round(row.x * WIDTH / (slot + 1), 1)
    return Layout(rows, _lanes(rows), _ticks(rows))


def _lanes(rows: list[Row]) -> list[Lane]:
    fixed = (STORY, HOST, FEATURE, GITHUB)
    jobs = list(dict.fromkeys(row.moment.lane for row in rows if row.moment.lane not in fixed))
    names = dict(zip(fixed, fixed, strict=True))
    names |= {job: job if n < _MAX_JOB_LANES else "later jobs" for n, job in enumerate(jobs)}
    order = (STORY, HOST, FEATURE, *(names[job] for job in jobs), GITHUB)
    places: dict[str, dict[int, Row]] = {name: {} for name in order}
    for row in rows:
        lane, place = places[names[row.moment.lane]], int(row.x // _MARK_SPACING)
        if place not in lane or _WEIGHT[row.moment.kind] > _WEIGHT[lane[place].moment.kind]:
            lane[place] = row
    return [Lane(name, list(marks.values())) for name, marks in places.items()]


def _ticks(rows: list[Row]) -> list[Row]:
    ticks = rows[:1]
    for row in rows:
        has_room = ticks[-1].x + _TICK_SPACING <= row.x <= WIDTH - _TICK_SPACING / 2
        if has_room and int(row.moment.at) != int(ticks[-1].moment.at):
            ticks.append(row)
    return ticks
