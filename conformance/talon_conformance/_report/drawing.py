"""A timeline as the data from which `timeline.js` draws it."""

from typing import Any, Literal

from talon_conformance._report.text import counted, printable
from talon_conformance._timeline.layout import WIDTH, Row, lanes_of, rows_of
from talon_conformance._timeline.moments import Moment
from talon_conformance._timeline.times import clock_text, span_text

# The share of the chart's width that one letter takes, where each kind of chart is narrowest.
_LETTER_WIDTHS = {"narrow": 3.2, "wide": 1.2}
_CUT_BY_OLDER_KITS, _MOST_JOBS_NAMED = 60, 3

Anchor = Literal["start", "middle", "end"]
Label = tuple[float, str, Anchor]
"""A place, a text, and the part of the text that stands there."""


def drawing_of(moments: list[Moment]) -> dict[str, Any]:
    rows = rows_of(moments)
    gaps = [(rows[it.index - 1].x if it.index else 0, it) for it in rows if it.follows_a_gap]
    return {
        "extent": _extent(rows),
        "rows": [_listed(row) for row in rows],
        "lanes": [
            {"name": printable(it.name), "marks": [row.index for row in it.marks], "bars": it.bars}
            for it in lanes_of(rows)
        ],
        "gaps": [
            {"from": start, "row": row.index, "isCut": row.left_out > 0} for start, row in gaps
        ],
        "labels": {
            size: {
                "above": _fitting(_times(rows), letter, "start"),
                "below": _fitting(_lengths(gaps), letter, "middle"),
            }
            for size, letter in _LETTER_WIDTHS.items()
        },
    }


def _extent(rows: list[Row]) -> str:
    if left_out := sum(row.left_out for row in rows):
        return (
            f"This list shows only {len(rows)} of {len(rows) + left_out} events. "
            "Rerun with --keep-world to get them all."
        )
    if len(rows) >= _CUT_BY_OLDER_KITS and rows[0].moment.number is None:
        return f"The last {len(rows)} events. This report does not say how many came before."
    return f"{counted(len(rows), 'event')}."


def _listed(row: Row) -> dict[str, Any]:
    moment = row.moment
    texts = {"place": moment.place, "label": moment.label, "detail": moment.detail}
    listed = {"x": row.x, "tone": row.tone, "time": clock_text(moment.at)}
    listed |= {name: printable(text) for name, text in texts.items()}
    return listed | {"gap": printable(_gap_text(row))} if row.follows_a_gap else listed


def _gap_text(row: Row) -> str:
    if row.left_out:
        over = f", over {span_text(row.gap_s)}" if row.gap_s else ""
        return f"{counted(row.left_out, 'event')} left out{over}"
    said, jobs = f"{span_text(row.gap_s)} with no event", row.running
    if not jobs:
        return said
    named = ", ".join(jobs) if len(jobs) <= _MOST_JOBS_NAMED else f"{len(jobs)} jobs"
    return f"{said}, and {named} still running"


def _times(rows: list[Row]) -> list[tuple[float, str]]:
    """Each time stands at the first moment that has it."""
    firsts: dict[str, float] = {}
    for row in rows:
        firsts.setdefault(clock_text(row.moment.at), row.x)
    return [(x, text) for text, x in firsts.items()]


def _lengths(gaps: list[tuple[float, Row]]) -> list[tuple[float, str]]:
    return [
        (
            round((start + row.x) / 2, 2),
            f"{row.left_out} left out" if row.left_out else span_text(row.gap_s),
        )
        for start, row in gaps
    ]


def _fitting(texts: list[tuple[float, str]], letter: float, usual: Anchor) -> list[Label]:
    """Those that have room. The last and the first have it before the others."""
    taken: list[tuple[float, float]] = []
    labels: list[Label] = []
    for x, text in texts[-1:] + texts[:-1]:
        width = (len(text) + 1) * letter
        starts: dict[Anchor, float] = {"start": x, "middle": x - width / 2, "end": x - width}
        for anchor in (usual, *starts):
            start, end = starts[anchor], starts[anchor] + width
            if start >= 0 and end <= WIDTH:
                if all(end <= left or right <= start for left, right in taken):
                    taken.append((start, end))
                    labels.append((x, text, anchor))
                break
    return labels
