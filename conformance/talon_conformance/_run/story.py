"""Boils a trace down to what must not depend on the host."""

import re

from talon_conformance._timeline.moments import clip
from talon_simulator import events
from talon_simulator.trace import Trace

_LINE_WIDTH = 200


def tell(trace: Trace) -> list[str]:
    """Launches, stage outcomes and wakes, without ids or times.

    Stages and wakes are driven by separate loops of the host, so either may come first. Wakes
    are therefore listed last, each with the number of launches and ends that came before it.
    Nor does one run wait for another, so between two launches stages are listed run by run.
    """
    steps: list[tuple[int, int, str]] = []
    runs: dict[str, int] = {}
    wakes: list[str] = []
    launched = ended = 0
    for event in trace:
        match event:
            case events.EngineStarted():
                launched += 1
                steps.append((launched, -1, f"launch {' '.join(event.argv[:1])}"))
            case events.EngineEnded():
                ended += 1
            case events.StageLeft():
                run = runs.setdefault(event.run_id, len(runs))
                steps.append((launched, run, f"stage {event.stage}: {_outcome(event.error)}"))
            case events.Woke() if event.source.startswith("talon."):
                how = f"{event.payload.get('status')}/{event.payload.get('disposition')}"
                wakes.append(f"wake {how} after {launched} launched, {ended} ended")
    lines = [line for *_, line in sorted(steps, key=lambda step: step[:2])] + sorted(wakes)
    return [clip(line, _LINE_WIDTH) for line in lines]


def _outcome(error: str | None) -> str:
    if error is None:
        return "passed"
    reason = re.search(r"checks_\w+|job_not_complete:\w+|talon_job_timeout|superseded_\w+", error)
    return reason[0] if reason else "failed"
