"""What the host sees: tools, a wait provider and a signal source. See docs/implementing/host.md."""

import shutil
import tomllib
from pathlib import Path
from typing import Any

from kestrel_sdk.features.base import Feature, tool
from kestrel_sdk.features.contributions import WaitProviderRegistration, WorkflowRegistration
from kestrel_sdk.signals import RateLimit, RedactionPolicy, SignalMode, SourceRegistration
from kestrel_sdk.tools.result import ToolResult
from kestrel_sdk.tools.waitable import Outcome, WaitStatus

from .jobs import Jobs

# The host wakes the agent through this source, and gives its model the filled-in template.
WAKE = SourceRegistration(
    name="talon.job_complete",
    schema=dict,  # called with each payload, and gives it back
    default_mode=SignalMode.COGNITION,
    allowed_modes=frozenset({SignalMode.COGNITION}),
    prompt_template=Path(__file__).with_name("wake.md"),
    rate_limit=RateLimit(120, 600),
    log_redaction=RedactionPolicy(lambda payload: f"job {payload.get('job_id')}"),
)


class WaitProvider:
    """The host polls it once a minute, and wakes the agent when an outcome is not PENDING."""

    kind = "talon"
    signal = WAKE.name

    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs

    async def active_handles(self) -> list[str]:
        return list(self.jobs.read())  # finished jobs too, or the host would miss their end

    async def origin_session_id(self, handle: str) -> str | None:
        return self.jobs.read()[handle]["session"]

    async def poll(self, handle: str) -> WaitStatus:
        data = {"job_id": handle, "status": self.jobs.status(handle)}
        if data["status"] == "running":
            return WaitStatus(Outcome.PENDING, f"Job {handle} is running", data)
        data |= self.jobs.ending(handle)
        word = data["disposition"] if data["status"] == "complete" else data["status"]
        asked = dict.fromkeys(("blocked", "clarifying"), Outcome.PARTIAL)
        outcome = {"completed": Outcome.DONE, **asked}.get(word, Outcome.FAILED)
        return WaitStatus(outcome, f"Job {handle} ended: {word}", data)


class TalonCoordinatorFeature(Feature):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        self.config: dict[str, Any] = {}
        # The host collects contributions before `initialize`, so they are made here.
        self.jobs = Jobs(Path(agent.storage_path).parent / "talon_jobs")
        self.provider = WaitProvider(self.jobs)

    @property
    def tool_description(self) -> str:
        return "Launch the Talon coding agent on GitHub issues."

    @property
    def config_schema(self) -> dict[str, Any]:
        """Without a schema, the host never calls `set_config`."""
        return {"type": "object", "properties": {"config_path": {"type": "string"}}}

    async def initialize(self) -> None:
        """The configuration has not arrived yet."""

    async def set_config(self, config: dict[str, Any]) -> None:
        self.config = config

    def get_wait_provider_registrations(self) -> tuple[WaitProviderRegistration, ...]:
        return (WaitProviderRegistration(self.contribution_owner, "talon", self.provider),)

    def get_workflow_registrations(self) -> tuple[WorkflowRegistration, ...]:
        """Sources are registered in groups. The third argument may be any callable."""
        return (WorkflowRegistration(self.contribution_owner, "talon.wake", dict, (WAKE,)),)

    def runtime(self) -> dict[str, str]:
        """Read at each call, since the operator may edit the file at any time."""
        with open(self.config["config_path"], "rb") as file:
            return tomllib.load(file)["talon"]["runtime"]

    @tool("talon_health", "Say whether the engine is there.", command_prefix="!talon health")
    async def talon_health(self) -> ToolResult:
        if engine := shutil.which(self.runtime()["engine_executable"]):
            return ToolResult.ok(f"The engine is {engine}.")
        return ToolResult.failed("engine_executable names no program")

    @tool("talon_claim", "Start a job on an issue.", command_prefix="!talon claim")
    async def talon_claim(self, repo: str, issue: int) -> ToolResult:
        runtime = self.runtime()
        parent = Path(runtime["project_parent"])
        workspace = parent / ".talon-workspaces" / repo.replace("/", "__")
        if not (workspace / ".git").exists():
            return ToolResult.failed(f"{repo} has no clone at {workspace}")
        argv = [
            *(runtime["engine_executable"], "claim", "--repo", repo, "--issue", str(issue)),
            *("--repo-dir", str(workspace), "--backend", "claude", "--model", "opus"),
            *("--worktree", "--worktree-base", str(workspace.parent)),
        ]
        session = self.agent.get_turn_bound_session_id()  # known only during this call
        job_id = self.jobs.start(argv, parent, repo=repo, issue=issue, session=session)
        return ToolResult.ok(f"Started job {job_id}.", data={"job_id": job_id})

    @tool("talon_status", "List the jobs.", command_prefix="!talon status")
    async def talon_status(self) -> ToolResult:
        jobs = self.jobs.read()
        rows = [{**jobs[it], "id": it, "status": self.jobs.status(it)} for it in jobs]
        return ToolResult.ok(f"{len(rows)} job(s).", data={"jobs": rows})
