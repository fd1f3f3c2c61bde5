"""The tools' signatures. Each hands over to the module that does the work."""

from typing import Any

from kestrel_sdk.features.base import Feature, tool
from kestrel_sdk.tools.result import ToolResult

from . import arguments, credentials, files, filing, health, listing, scan, verify, workspaces
from .arguments import SOVEREIGN
from .cancel import Canceller
from .engine import Request
from .errors import Refusal, refusing
from .feature_config import FeatureConfig
from .host import Host
from .jobs import Jobs
from .launcher import Launcher
from .registry import Registry
from .settings import SettingsFile


class Tools(Feature):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        self.host = Host(agent)
        self.config = FeatureConfig(self.host)
        self.settings = SettingsFile(self.host, self.config)
        self.registry = Registry(self.host)
        self.jobs = Jobs(self.registry)
        self.launcher = Launcher(self.host, self.settings, self.registry)
        self.canceller = Canceller(self.jobs)

    async def _launch(self, request: Request) -> ToolResult:
        job_id = await self.launcher.launch(request)
        data = {"job_id": job_id, "wait_ref": f"talon:{job_id}"}
        return ToolResult.ok(f"Started job {job_id}.", data=data)

    @tool("talon_claim", "Start a job on an issue.", command_prefix="!talon claim")
    @refusing
    async def talon_claim(
        self,
        repo: str,
        issue: int,
        max_iterations: int | None = None,
        max_turns: int | None = None,
        backend: str | None = None,
        model: str | None = None,
        auth_lane: str | None = None,
        skip_clarification: bool | None = None,
        worktree: bool = True,
        self_review: bool | None = None,
        demo_check: bool | None = None,
        eye_check: bool | None = None,
        resume: bool = False,
        resume_branch: str | None = None,
    ) -> ToolResult:
        request = Request(
            "claim",
            repo,
            issue,
            max_iterations=max_iterations,
            max_turns=max_turns,
            backend=backend,
            model=model,
            auth_lane=auth_lane,
            skip_clarification=skip_clarification,
            worktree=worktree,
            self_review=self_review,
            demo_check=demo_check,
            eye_check=eye_check,
            resume=resume,
            resume_branch=resume_branch,
        )
        return await self._launch(request)

    @tool("talon_batch", "Start a job on a file of user stories.", command_prefix="!talon batch")
    @refusing
    async def talon_batch(self, repo: str, prd: str = "") -> ToolResult:
        return await self._launch(Request("batch", repo, prd=prd))

    @tool(
        "talon_file_and_claim",
        "File an issue, and claim it.",
        command_prefix="!talon file-and-claim",
    )
    @refusing
    async def talon_file_and_claim(
        self,
        title: str,
        body: str,
        labels: str | None = None,
        repo: str = SOVEREIGN,
        self_review: bool | None = None,
    ) -> ToolResult:
        repo, title = arguments.repository(repo), arguments.text("title", title)
        return await filing.file_and_claim(
            self.launcher, repo, title, body, arguments.items(labels), self_review
        )

    @tool("talon_pause", "Stop this agent's launches.", command_prefix="!talon pause")
    @refusing
    async def talon_pause(self) -> ToolResult:
        self.launcher.pause.set()
        return ToolResult.ok("Dispatch is paused. Running jobs go on.")

    @tool("talon_resume", "Allow this agent's launches again.", command_prefix="!talon resume")
    @refusing
    async def talon_resume(self) -> ToolResult:
        self.launcher.pause.clear()
        return ToolResult.ok("Dispatch is allowed.")

    @tool("talon_status", "List the jobs.", command_prefix="!talon status")
    @refusing
    async def talon_status(self, source: str | None = None) -> ToolResult:
        return await listing.status(self.host, self.jobs, source)

    @tool("talon_job_log", "Show the end of a job's log.", command_prefix="!talon job-log")
    @refusing
    async def talon_job_log(self, job_id: str, lines: int = 200) -> ToolResult:
        self.registry.require(job_id)
        path = self.registry.file(job_id, "log")
        text = credentials.masked(files.last_lines(path, arguments.positive("lines", lines)))
        return ToolResult.ok(f"The log of job {job_id}.", data={"job_id": job_id, "log": text})

    @tool("talon_cancel", "Stop a job's process group.", command_prefix="!talon cancel")
    @refusing
    async def talon_cancel(self, job_id: str) -> ToolResult:
        if self.registry.find(job_id) is None and job_id in await listing.observed(self.host):
            raise Refusal(f"job {job_id} runs elsewhere, and is no local process group")
        return await self.canceller.cancel(job_id)

    @tool("talon_get_config", "Show the policy and the preference.", command_prefix="!talon config")
    @refusing
    async def talon_get_config(self) -> ToolResult:
        settings = self.settings.read()
        data = {"policy": settings.policy, "preference": settings.preference}
        return ToolResult.ok("These values are in force.", data=data)

    @tool("talon_set_config", "Change the preference.", command_prefix="!talon set-config")
    @refusing
    async def talon_set_config(
        self,
        default_backend: str | None = None,
        default_model: str | None = None,
        default_auth_lane: str | None = None,
        max_iterations: int | None = None,
        max_turns: int | None = None,
        skip_clarification: bool | None = None,
        self_review: bool | None = None,
    ) -> ToolResult:
        stated = {
            "default_backend": default_backend,
            "default_model": default_model,
            "default_auth_lane": default_auth_lane,
            "max_iterations": max_iterations,
            "max_turns": max_turns,
            "skip_clarification": skip_clarification,
            "self_review": self_review,
        }
        changes = {key: value for key, value in stated.items() if value is not None}
        data = {"preference": self.settings.prefer(changes)}
        return ToolResult.ok("The preference is stored.", data=data)

    @tool("talon_health", "Say whether a claim could start.", command_prefix="!talon health")
    @refusing
    async def talon_health(self) -> ToolResult:
        return await health.probe(self.host, self.settings.read())

    @tool(
        "talon_setup_workspace",
        "Clone or refresh a repository.",
        command_prefix="!talon setup-workspace",
    )
    @refusing
    async def talon_setup_workspace(self, repo: str, fetch: bool = True) -> ToolResult:
        repo = arguments.repository(repo)
        return await workspaces.set_up(self.host, self.settings.read(), repo, fetch)

    @tool(
        "talon_workspace_status",
        "Describe a repository's clone.",
        command_prefix="!talon workspace-status",
    )
    @refusing
    async def talon_workspace_status(self, repo: str) -> ToolResult:
        return await workspaces.describe(self.settings.read(), arguments.repository(repo))

    @tool("talon_verify", "Run test commands in a workspace.", command_prefix="!talon verify")
    @refusing
    async def talon_verify(
        self,
        commands: str,
        repo: str = "self",
        cwd: str | None = None,
        ref: str = "",
        timeout: int = 600,
        note: str = "",
    ) -> ToolResult:
        try:
            directory = verify.directory(self.settings.read(), arguments.repository(repo), cwd)
            if ref:
                raise Refusal("this feature cannot check out a ref")
            return await verify.run_all(self.host, commands, directory, timeout, note)
        except Refusal as error:
            return ToolResult.failed(str(error), data={"overall_state": "not_run"})

    @tool(
        "talon_scan_stale_work",
        "Report live jobs that started long ago.",
        command_prefix="!talon scan-stale-work",
    )
    @refusing
    async def talon_scan_stale_work(
        self,
        stale_days: int = 3,
        repo: str | None = None,
        repos: str | None = None,
        org: str | None = None,
        repo_prefix: str | None = None,
        exclude_repos: str | None = None,
    ) -> ToolResult:
        wanted = [
            *arguments.items(repo),
            *arguments.items(repos),
            *(f"{owner}/*" for owner in arguments.items(org)),
            *(f"{prefix}*" for prefix in arguments.items(repo_prefix)),
        ]
        return await scan.stale_work(self.jobs, stale_days, wanted, arguments.items(exclude_repos))

    @tool("talon_schedule_work_rescue", "Always refuses.", command_prefix="!talon schedule-rescue")
    async def talon_schedule_work_rescue(
        self, cron: str | None = None, stale_days: int = 3
    ) -> ToolResult:
        return ToolResult.failed(
            "No schedule was installed: it could not discover live work. Use talon_scan_stale_work."
        )

    @tool("talon_github_write", "Always refuses.", command_prefix="!talon github-write")
    async def talon_github_write(
        self,
        operation: str,
        issue: int,
        repo: str = SOVEREIGN,
        body: str | None = None,
        labels: str | None = None,
        title: str | None = None,
        state_reason: str | None = None,
    ) -> ToolResult:
        # `core` asks for the signature only; the behaviour belongs to `hardening`.
        return ToolResult.failed("This feature does not write to GitHub.")
