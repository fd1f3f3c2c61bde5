"""Turns the events of a trace into moments, which reports store and timelines show."""

import json
from collections.abc import Sequence

from pydantic import BaseModel, FiniteFloat

from talon_conformance._invariants.story_events import Violation
from talon_conformance._timeline.labels import (
    FEATURE,
    GITHUB,
    HOST,
    STORY,
    JobLanes,
    Kind,
    place_of,
)
from talon_conformance._timeline.labels import clip as clip
from talon_simulator import events
from talon_simulator.trace import Trace

_LABEL_WIDTH, _DETAIL_WIDTH = 300, 2000
_EARLIER_CLUES, _EARLIER_STARTS = 5, 24


class Moment(BaseModel):
    at: FiniteFloat
    """Virtual seconds since the world began."""
    lane: str
    kind: Kind
    label: str
    detail: str = ""
    agent: str = ""
    """Who acted, if the world has several agents."""
    number: int | None = None
    """Its place among all moments, from 1, so a cut list skips some. Older reports have none."""

    @property
    def place(self) -> str:
        """The lane. Each agent has a host and a feature of its own."""
        is_an_agents = self.agent and self.lane in (HOST, FEATURE)
        return f"{self.lane} ({self.agent})" if is_an_agents else self.lane

    # These read the label, so that they also hold for the moments of older reports.
    @property
    def is_of_a_job(self) -> bool:
        return self.lane not in (HOST, FEATURE, GITHUB, STORY)

    @property
    def starts_job(self) -> bool:
        return self.is_of_a_job and self.label.startswith("starts: ")

    @property
    def ends_job(self) -> bool:
        return self.is_of_a_job and self.label.startswith(("exits ", "is killed"))

    @property
    def is_warning(self) -> bool:
        return self.lane == FEATURE and self.label.startswith("WARNING: ")

    @property
    def is_logged_error(self) -> bool:
        return self.lane == FEATURE and self.label.startswith(("ERROR: ", "CRITICAL: "))


def moments_of(
    trace: Trace, last: int | None = None, *, of_first: int | None = None
) -> list[Moment]:
    """`of_first` leaves out the events after so many.

    With `last`, a few earlier moments stay too: those without which the last ones would mislead.
    """
    recorded, jobs = list(trace), JobLanes(trace)
    agents = {booted.agent for booted in trace.of(events.Booted)}

    def time_of(event: events.Event) -> float:
        # An invariant is checked when its step is over, which may be days after it broke.
        if isinstance(event, Violation) and event.broken_by:
            return recorded[event.broken_by - 1].at
        return event.at

    told = sorted(recorded[:of_first], key=time_of)
    cut = max(len(told) - last, 0) if last else 0
    moments = []
    for index in (*_worth_keeping(told[:cut], jobs), *range(cut, len(told))):
        event = told[index]
        agent = event.agent if isinstance(event, events.AgentEvent) else ""
        agent = agent if agent in agents and len(agents) > 1 else ""
        lane, kind, label = place_of(event, jobs, agent)
        detail = json.dumps(trace.fields(event), ensure_ascii=False, default=str)
        moments.append(
            Moment(
                at=time_of(event),
                lane=lane,
                kind=kind,
                label=clip(trace.normalise(label), _LABEL_WIDTH),
                detail="" if kind == "story" else clip(detail, _DETAIL_WIDTH),
                agent=agent,
                number=index + 1,
            )
        )
    return moments


def _worth_keeping(earlier: Sequence[events.Event], jobs: JobLanes) -> list[int]:
    """The indexes of the starts of jobs that still run, and of the latest faults and warnings."""
    starts: dict[int, int] = {}
    clues: list[int] = []
    for index, event in enumerate(earlier):
        match event:
            case events.EngineStarted():
                starts[event.pid] = index
            case events.EngineEnded():
                starts.pop(event.pid, None)
            case events.Logged(level="WARNING"):
                clues.append(index)
            case _ if place_of(event, jobs)[1] == "trouble":
                clues.append(index)
    return sorted([*list(starts.values())[-_EARLIER_STARTS:], *clues[-_EARLIER_CLUES:]])
