"""`talon-reference cancel`, which is the tool `talon_cancel`."""

import argparse
import asyncio
import os

from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.shell import output
from talon_reference.shell.owners import Owner, find_job
from talon_reference.tools.jobs import JobTools


def run(owners: list[Owner], options: argparse.Namespace) -> int:
    owner, job = find_job(owners, options.job)
    if (user := owner.registry.directory.stat().st_uid) != os.geteuid():
        # The registry is private to whoever wrote it last, so sudo would lock the agent out.
        raise Refusal(f"{owner.registry.directory} belongs to user {user}; run this as that user")
    tools = JobTools()
    tools.talon = Coordinator(owner.as_agent())
    result = asyncio.run(tools.talon_cancel(job_id=job.id))
    if result.error:
        raise Refusal(" ".join(filter(None, (result.confirmation, result.error))))
    if options.json:
        output.write_json({**(result.data or {}), "message": result.confirmation})
    else:
        output.write(f"{result.confirmation}\n")
    return 0
