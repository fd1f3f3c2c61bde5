"""`talon-reference jobs`. It writes nothing, and checks only the records that it shows."""

import argparse
from typing import Any, get_args

from talon_reference.engine.summary import Summary
from talon_reference.errors import Refusal
from talon_reference.jobs.ending import as_it_stands
from talon_reference.jobs.record import LIVE, Job, Status
from talon_reference.plain_text import plain
from talon_reference.shell import output
from talon_reference.shell.owners import Owner, bad_record
from talon_reference.text import one_line

_ENDED = [status for status in get_args(Status) if status not in LIVE]
_SHOWN_OF_ID, _SHOWN_OF_NOTE = 8, 80


def run(owners: list[Owner], options: argparse.Namespace) -> int:
    limit = 0 if options.running else options.limit
    found: list[tuple[Owner, Job]] = []
    problems, total = [], 0
    for owner in owners:
        try:
            records = owner.registry.unchecked_records()
        except Refusal as refusal:
            problems.append(str(refusal))
            continue
        contents = owner.registry.contents_of(_open_or_latest(records, limit))
        problems += [str(bad_record(owner, *each)) for each in contents.problems.items()]
        found += [(owner, as_it_stands(job)) for job in contents.jobs.values()]
        total += len(records) - len(contents.problems)
    found = sorted(found, key=lambda each: each[1].started_at)[::-1]
    shown = [it for it in found if it[1].live] + [it for it in found if not it[1].live][:limit]
    left_out = total - len(shown)
    if options.json:
        rows = [_row(*each) for each in shown]
        output.write_json({"jobs": rows, "left_out": left_out, "problems": problems})
    else:
        output.write(_table(shown) if shown else "No job is running.\n" if total else "No jobs.\n")
        if left_out and limit:
            output.write(f"{left_out:,} older ones are left out; --limit shows more.\n")
    for problem in problems:
        output.complain(problem)
    return 1 if problems else 0


def _open_or_latest(records: dict[str, Any], limit: int) -> dict[str, Any]:
    """A registry is in the order of the launches."""
    ended = [
        job_id
        for job_id, record in records.items()
        if isinstance(record, dict) and record.get("status") in _ENDED
    ]
    older = set(ended[: max(0, len(ended) - limit)])
    return {job_id: record for job_id, record in records.items() if job_id not in older}


def _row(owner: Owner, job: Job) -> dict[str, Any]:
    summary = Summary() if job.live else job.summary
    stored = ("status", "label", "repo", "issue", "pr", "completed_at", "returncode", "log_path")
    return {
        "id": job.id,
        "agent": owner.name,
        "outcome": job.outcome,
        "started_at": job.started_at.isoformat(),
        **{key: getattr(job, key) for key in stored},
        "reason": job.end_reason or summary.question or summary.error or None,
        "pull_request": summary.pull,
    }


def _table(jobs: list[tuple[Owner, Job]]) -> str:
    lines = [["ID", "AGENT", "OUTCOME", "STARTED", "WORK", "NOTE"]]
    for owner, job in jobs:
        row = _row(owner, job)
        note = row["reason"] or (row["pull_request"] and f"pull request #{row['pull_request']}")
        # The console's ids all begin with one word.
        start = job.id[: job.id.find("-") + 1 + _SHOWN_OF_ID]
        started = f"{job.started_at.astimezone():%Y-%m-%d %H:%M}"
        cells = (start, owner.name, job.outcome, started, job.label, note or "")
        lines.append([one_line(plain(cell), _SHOWN_OF_NOTE) for cell in cells])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)
