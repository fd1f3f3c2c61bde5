"""The invariants that need only the trace, and so are checked after every case."""

from collections.abc import Collection, Iterable, Iterator

from talon_conformance._invariants import invariants
from talon_conformance._invariants.marks import JobStarted, Violation
from talon_simulator.events import Booted, Event

_LAUNCHING_TOOLS = ("talon_claim", "talon_batch", "talon_file_and_claim")

RULES = {
    it.name: f"{it.clause}/{it.name}" for it in invariants.fresh("") if it.needs_only_the_trace
}
"""By each one's name, how the ids of its violations begin."""


def violations(trace: Iterable[Event], token: str, excused: Collection[str]) -> list[Violation]:
    """The first of each invariant."""
    watching = [it for it in invariants.fresh(token) if it.name in RULES and it.name not in excused]
    found, hosts = [], set()
    for number, event in _with_jobs(trace):
        if isinstance(event, Booted):
            hosts.add(event.agent)
        for invariant in list(watching):
            # No event says whose engine one is.
            if len(hosts) > 1 and invariant.is_of_one_agent:
                watching.remove(invariant)
            elif violation := invariant.see(event):
                violation.invariant, violation.at = invariant.name, event.at
                violation.broken_by = number
                found.append(violation)
                watching.remove(invariant)
    return found


def _with_jobs(trace: Iterable[Event]) -> Iterator[tuple[int, Event]]:
    """Numbers the events, and adds a scenario's mark for each job that a tool acknowledged."""
    for number, event in enumerate(trace, start=1):
        yield number, event
        for tool in _LAUNCHING_TOOLS:
            if isinstance(job_id := (invariants.success(event, tool) or {}).get("job_id"), str):
                yield number, JobStarted(job_id=job_id, issue=0, pid=0, pgid=0)
