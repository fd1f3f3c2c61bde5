"""Lets a batch do all its stories. An engine that takes a bound does only one without it."""

import asyncio
import json
from dataclasses import replace

from talon_reference import files, programs
from talon_reference.jobs.launch import Plan

_FLAG, _PROBE_S, _LARGEST_PRD = "--max-iterations", 15, 16 << 20


async def bounded(plan: Plan) -> Plan:
    if not (stories := await asyncio.to_thread(_open_stories, plan.fields.get("prd"))):
        return plan
    asked = [str(plan.engine), "batch", "--help"]
    usage = await programs.run(asked, cwd=None, environment=plan.environment, timeout_s=_PROBE_S)
    if _FLAG.encode() not in usage.stdout:
        return plan
    return replace(plan, arguments=[*plan.arguments, _FLAG, str(stories)])


def _open_stories(prd: str | None) -> int:
    """0 if the file is in another format, which the engine may know all the same."""
    try:
        document = json.loads(files.head(prd, _LARGEST_PRD)) if prd else None
    except (OSError, ValueError, RecursionError):
        return 0
    match document:
        case {"stories": list(stories)}:
            return sum(not (isinstance(story, dict) and story.get("done")) for story in stories)
    return 0
