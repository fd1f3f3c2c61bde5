"""When the trouble that a replay shows began, and how long it lasted."""

from dataclasses import dataclass

from talon_conformance._timeline.labels import DAMAGED, HANGS, HOST
from talon_conformance._timeline.moments import Moment
from talon_conformance._timeline.times import clock_text, span_text


@dataclass(frozen=True)
class Outage:
    start: Moment
    end: Moment
    """The last violation."""

    @property
    def text(self) -> str:
        start, end = clock_text(self.start.at), clock_text(self.end.at)
        if self.start.at == self.end.at:
            return f"The outage starts at {start}, and the violation comes at the same instant."
        length = span_text(self.end.at - self.start.at)
        return f"The outage starts at {start} and lasts {length}, to the last violation at {end}."


def outage_of(moments: list[Moment]) -> Outage | None:
    violations = [index for index, it in enumerate(moments) if it.kind == "violation"]
    if not violations:
        return None
    before = moments[: violations[0]]
    start = _oldest_lasting_fault(before) or _start_of_last_trouble(before)
    return Outage(start or moments[violations[0]], moments[violations[-1]])


def _oldest_lasting_fault(moments: list[Moment]) -> Moment | None:
    """An engine that still hangs, an agent that is still dead, or damage to the registry."""
    lasting: dict[str, Moment] = {}
    for moment in moments:
        if moment.label == DAMAGED:
            lasting.setdefault(DAMAGED, moment)
        elif moment.label == HANGS or _is_of_a_host(moment, " dies"):
            lasting.setdefault(moment.place, moment)
        elif moment.ends_job or _is_of_a_host(moment, " boots"):
            lasting.pop(moment.place, None)
    return next(iter(lasting.values()), None)


def _start_of_last_trouble(moments: list[Moment]) -> Moment | None:
    """The latest fault or error, where it first came. A crash or a hang that is over is none."""
    troubles = [
        it
        for it in moments
        if it.kind == "trouble" and it.label != HANGS and not _is_of_a_host(it, " dies")
    ]
    return next((it for it in troubles if it.label == troubles[-1].label), None)


def _is_of_a_host(moment: Moment, ending: str) -> bool:
    return moment.lane == HOST and moment.label.endswith(ending)
