"""What wakes say. Each function that gives a `dict` gives the changes to a trigger's record."""

import contextlib
import secrets
from typing import Any

from talon_reference.text import first_bytes, last_bytes, redact
from talon_reference.triggers.record import Trigger, Wake, wake_field
from talon_reference.triggers.report import Report, report_of

TEXT_BYTES = 4096
_TAIL_LINES = 40
_LEFT_OUT = "[earlier lines are left out]\n"


def of_lines(trigger: Trigger, noticed: int, *, only_the_first: bool) -> dict[str, Any]:
    """`noticed` is the count at the last look, which holds even if the report is lost since."""
    report, taken = report_of(trigger), trigger.lines_taken
    report.count = max(report.count, noticed, trigger.fire_count)
    if only_the_first and (first := report.line(taken + 1)) is not None:
        text, count = first_bytes(first, TEXT_BYTES), 1
    else:
        text, count = _latest_lines(report, taken), report.count - taken
    wake = Wake(id=_new_id(), status="signalled", text=text, lines=count)
    return wake_field(wake) | {"lines_taken": taken + count}


def of_ending(trigger: Trigger) -> dict[str, Any]:
    assert trigger.status != "running"
    wake = Wake(id=_new_id(), status=trigger.status, text=_end_of_output(trigger))
    return wake_field(wake) | {"end_is_untold": False}


def of_all_that_was_missed(trigger: Trigger) -> dict[str, Any] | None:
    """For a new agent. It cannot know whether the stored wake was sent, so it says so."""
    report, taken, earlier = report_of(trigger), trigger.lines_taken, trigger.wake
    new_lines = max(0, report.count - taken)
    if not (earlier or new_lines or trigger.end_is_untold):
        return None
    text = _latest_lines(report, taken) if new_lines else ""
    if earlier:
        text = f"{earlier.text}\n{text}".strip()
    if trigger.end_is_untold and not text:
        text = _end_of_output(trigger)
    unconfirmed = earlier.lines if earlier else 0
    wake = Wake(
        id=_new_id(),
        status="missed",
        text=last_bytes(text, TEXT_BYTES),
        lines=unconfirmed + new_lines,
        unconfirmed=unconfirmed,
    )
    return wake_field(wake) | {"lines_taken": taken + new_lines, "end_is_untold": False}


def payload_of(stored: list[tuple[Trigger, Wake]]) -> dict[str, Any]:
    """Of one wake, or of the notice that several `missed` ones make."""
    trigger, wake = stored[0]
    if wake.status == "missed":
        return _notice(stored)
    payload = {
        "trigger_id": trigger.id,
        "name": trigger.name,
        "status": wake.status,
        "lines": wake.lines,
        "text": wake.text,
    }
    return payload if wake.status == "signalled" else payload | _facts_of_the_end(trigger)


def _notice(stored: list[tuple[Trigger, Wake]]) -> dict[str, Any]:
    share = TEXT_BYTES // len(stored) - 1
    rows, parts = [], []
    for trigger, wake in stored:
        row = {"trigger_id": trigger.id, "name": trigger.name, "status": trigger.status}
        counts = {"lines": wake.lines, "unconfirmed": wake.unconfirmed}
        rows.append(row | counts | ({} if trigger.live else _facts_of_the_end(trigger)))
        heading = f"{trigger.name} ({trigger.status}), {wake.lines} firing line(s)\n"
        heading = first_bytes(heading, share)
        parts.append((heading + last_bytes(wake.text, share - len(heading.encode()))).strip())
    return {"trigger_id": "", "status": "missed", "missed": rows, "text": "\n".join(parts)}


def _facts_of_the_end(trigger: Trigger) -> dict[str, Any]:
    note = {"note": trigger.end_note} if trigger.end_note else {}
    return {"exit_code": trigger.exit_code, **note}


def _latest_lines(report: Report, taken: int) -> str:
    """As many whole lines as fit, or else the start of the last."""
    kept = report.lines_after(taken)
    # Together, since a secret may span lines, and before any cut, which could split one.
    text = str(redact("\n".join(kept)))
    if len(kept) == report.count - taken and len(text.encode()) <= TEXT_BYTES:
        return text
    *earlier, last = text.split("\n")
    room = TEXT_BYTES - len(_LEFT_OUT)
    text = first_bytes(last, room)
    while earlier and len((longer := f"{earlier.pop()}\n{text}").encode()) <= room:
        text = longer
    return text if report.count - taken == len(kept) == 1 else _LEFT_OUT + text


def _end_of_output(trigger: Trigger) -> str:
    with contextlib.suppress(OSError):
        return last_bytes(trigger.log_tail(_TAIL_LINES), TEXT_BYTES)
    return ""


def _new_id() -> str:
    return secrets.token_hex(16)
