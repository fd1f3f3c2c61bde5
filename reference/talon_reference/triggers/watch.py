"""Follows one running trigger until it is due to end."""

import asyncio
import time
from collections.abc import Callable

from talon_reference.jobs.identity import liveness
from talon_reference.triggers.bell import Bell
from talon_reference.triggers.record import Final, Trigger
from talon_reference.triggers.report import report_of

# Bounds the work that a script can cause by firing without end.
_BETWEEN_LOOKS_S = 0.05


async def until_due_to_end(trigger: Trigger, on_lines: Callable[[int], None]) -> Final:
    """Gives the status that it is due. `on_lines` is told the count of its firing lines."""
    clock = asyncio.get_running_loop().time
    # On the steady clock from here on, so that a step of the date does not move it.
    deadline = clock() + trigger.deadline.timestamp() - time.time()
    has_started = False
    with Bell(trigger.file("bell")) as bell:
        while True:
            await asyncio.sleep(_BETWEEN_LOOKS_S)
            # Both before the report, which is the last thing that a relay writes.
            has_no_relay = bell.clear()
            state = await asyncio.to_thread(liveness, trigger)
            report = await asyncio.to_thread(report_of, trigger)
            on_lines(report.count)
            has_started |= report.started
            # Unless it has yet to open the pipe. A deleted trigger has neither report nor identity.
            has_lost_its_relay = has_no_relay and (has_started or state != "alive")
            if report.own_ending or state == "ended" or has_lost_its_relay:
                return report.own_ending or "errored"
            if clock() >= deadline:
                return "timed_out"
            await bell.wait(deadline - clock())


def ending_found_at_boot(trigger: Trigger, *, are_allowed: bool) -> Final | None:
    """None for a trigger that a new agent adopts."""
    if not (trigger.persistent and are_allowed):
        return "terminated"
    if trigger.stopping_as or liveness(trigger) == "ended" or report_of(trigger).own_ending:
        return "errored"  # unless the record or the report knows better
    return "timed_out" if time.time() >= trigger.deadline.timestamp() else None
