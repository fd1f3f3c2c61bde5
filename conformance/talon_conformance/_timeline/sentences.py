"""The last events before a failure, in a few lines."""

import itertools
import re

from talon_conformance._timeline.folding import Line, as_text, folded
from talon_conformance._timeline.moments import Moment, clip
from talon_conformance._timeline.times import span_text

_LAST_EVENTS, _EARLIER_TROUBLES, _WIDTH = 8, 3, 200
# The case asks the host how a run is doing, which tells nothing of the target.
_LOOKING = re.compile(r"calls workflow_(status|history)\(|workflow_(status|history): ok")


def sentences(moments: list[Moment], failed_at: float = 0) -> list[str]:
    """The last ones, and before them the latest faults and errors, which are often the cause."""
    told = [it for it in _after_the_cut(moments) if not _LOOKING.match(it.label)]
    last = folded([_line_of(it) for it in told])[-_LAST_EVENTS:]
    shown = {line.text for line in last}
    troubles = (_line_of(it) for it in moments if it.kind == "trouble")
    earlier = folded([it for it in troubles if it.text not in shown])[-_EARLIER_TROUBLES:]
    if moments and (wait_s := failed_at - (told or moments)[-1].at) >= 1:
        last.append(Line(failed_at, f"the check fails, {span_text(wait_s)} later"))
    return [line.text for line in as_text([*earlier, *last])]


def _after_the_cut(moments: list[Moment]) -> list[Moment]:
    pairs = enumerate(itertools.pairwise(moments), start=1)
    cuts = [index for index, (a, b) in pairs if a.number and b.number != a.number + 1]
    return moments[max(cuts, default=0) :]


def _line_of(moment: Moment) -> Line:
    said = f"{moment.place}: {' '.join(moment.label.split())}"
    return Line(moment.at, clip(said, _WIDTH), agent=moment.agent)
