"""Runs test commands in a workspace."""

import re
import shlex
from pathlib import Path
from typing import Any

from kestrel_sdk.tools.result import ToolResult

from . import programs, workspaces
from .errors import Refusal
from .host import Host
from .settings import Settings, absolute

UNASKED = re.compile(
    r"(pytest|python -m pytest|(\./)?run_tests\.py|npx playwright test"
    r"|uv run (pytest|python -m pytest|python run_tests\.py|\./run_tests\.py))( |$)"
)
WORST_FIRST = ("failed", "tooling_error", "blocked_by_policy", "passed")


def directory(settings: Settings, repo: str, cwd: str | None) -> Path:
    if cwd is None:
        return workspaces.provisioned(settings, repo)
    path = absolute(str(workspaces.locate(settings, repo) / Path(cwd).expanduser()))
    workspaces.refuse_overlap(settings, path)
    if not path.is_dir():
        raise Refusal(f"{path} is no directory")
    return path


async def run_all(host: Host, commands: str, cwd: Path, seconds: int, note: str) -> ToolResult:
    try:
        argvs = [argv for argv in map(shlex.split, commands.splitlines()) if argv]
    except ValueError as error:
        raise Refusal(f"a command cannot be split into words: {error}") from error
    if not argvs:
        raise Refusal("there is no command to run")
    results = [await run_one(host, argv, cwd, seconds) for argv in argvs]
    state = min((result["state"] for result in results), key=WORST_FIRST.index)
    data = {"overall_state": state, "results": results, "note": note}
    if state == "passed":
        return ToolResult.ok("Every command passed.", data=data)
    return ToolResult.partial("The commands were tried.", f"The result is {state}.", data=data)


async def run_one(host: Host, argv: list[str], cwd: Path, seconds: int) -> dict[str, Any]:
    command = shlex.join(argv)
    try:
        if not UNASKED.match(command):
            await host.require_approval("verify", command=command, cwd=str(cwd))
    except Refusal as error:
        return {"command": command, "state": "blocked_by_policy", "output": str(error)}
    try:
        result = await programs.run(argv, cwd, programs.plain_environment(), seconds)
    except (Refusal, OSError) as error:
        return {"command": command, "state": "tooling_error", "output": str(error)}
    state = "failed" if result.code else "passed"
    return {"command": command, "state": state, "output": (result.output + result.errors)[-4000:]}
