"""Says whether a plain claim could start."""

from kestrel_sdk.tools.result import ToolResult

from . import engine, programs
from .errors import Refusal
from .host import Host
from .launcher import permitted_backend
from .settings import Settings

PROBE_SECONDS = 15


async def probe(host: Host, settings: Settings) -> ToolResult:
    for key in ("project_parent", "running_agent_source_root"):
        if not settings.directory(key).is_dir():
            raise Refusal(f"{key}, {settings.directory(key)}, is no directory")
    environment = engine.environment(permitted_backend(settings), host)
    program, cwd = settings.engine(), settings.directory("project_parent")
    try:
        answer = await programs.run([program, "--version"], cwd, environment, PROBE_SECONDS)
        version = answer.output.strip()
    except Refusal:  # an engine need not know its version
        version = ""
    answer = await programs.run([program, "--help"], cwd, environment, PROBE_SECONDS)
    if answer.code:
        raise Refusal(f"{program} --help exited {answer.code}: {answer.errors[-500:]}")
    return ToolResult.ok(f"{program} answers.", data={"engine": program, "version": version})
