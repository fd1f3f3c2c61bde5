"""The 18 tools, as the model sees them. Each hands over to the module that does the work."""

from kestrel_sdk.tools.base import ToolCategory
from kestrel_sdk.tools.result import ToolResult

from talon_reference import health, workspaces
from talon_reference.config.source import BrokenConfiguration
from talon_reference.config.update import update_preference
from talon_reference.coordinator import Coordinator
from talon_reference.engine.command import Request
from talon_reference.errors import Refusal
from talon_reference.github import filing, writes
from talon_reference.github.names import DEFAULT_REPO
from talon_reference.jobs import scan, views
from talon_reference.text import redact
from talon_reference.toolkit import talon_tool
from talon_reference.verify import Verification

SCAN_TOOL = "talon_scan_stale_work"
SYSTEM = ToolCategory.SYSTEM


class Tools:
    talon: Coordinator

    @talon_tool("claim", dispatched=False)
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
        """Start Talon on a GitHub issue in the background. What you leave out follows the
        preference that talon_get_config shows.

        Args:
            repo: owner/name, or self.
            issue: The issue's number.
            max_iterations: How often it may try to get the quality checks green.
            max_turns: Model turns in one iteration.
            backend: claude, codex or opencode.
            model: For claude one of opus, sonnet and haiku.
            auth_lane: oauth, api_key or provider_config.
            skip_clarification: Start without asking about the issue.
            worktree: Work in a git worktree of its own.
            self_review: Review the change before opening the pull request.
            demo_check: Run the demo gate.
            eye_check: Run the visual gate.
            resume: Continue the checkout of an earlier attempt.
            resume_branch: Which attempt to resume.
        """
        stated = {name: value for name, value in locals().items() if name != "self"}
        return await self._launch(Request("claim", **stated))

    @talon_tool("batch", dispatched=False)
    async def talon_batch(self, repo: str, prd: str = "") -> ToolResult:
        """Start Talon on the stories of a PRD file, as one background job.

        Args:
            repo: owner/name, or self.
            prd: The absolute path of the file.
        """
        return await self._launch(Request("batch", repo, prd=prd))

    async def _launch(self, request: Request) -> ToolResult:
        job = await self.talon.dispatch(request)
        return ToolResult.ok(f"Job {job.id} is running: {job.label}.", data=job.receipt())

    @talon_tool("file-and-claim", filed=False, dispatched=False)
    async def talon_file_and_claim(
        self,
        title: str,
        body: str,
        labels: str | None = None,
        repo: str = DEFAULT_REPO,
        self_review: bool | None = None,
    ) -> ToolResult:
        """File a GitHub issue and start Talon on it.

        Args:
            title: The issue's title.
            body: What is to be done.
            labels: Separated by commas.
            repo: owner/name, or self.
            self_review: Review the change before opening the pull request.
        """
        return await filing.file_and_claim(self.talon, title, body, labels, repo, self_review)

    @talon_tool("status")
    async def talon_status(self, source: str | None = None) -> ToolResult:
        """List Talon's jobs, with signs of progress for the running ones.

        Args:
            source: all, registry (this agent's) or observability (seen elsewhere).
        """
        return await views.status(self.talon, source)

    @talon_tool("progress")
    async def talon_progress(self, job_id: str) -> ToolResult:
        """Show how far one job is: its worktree, exit record, process and log."""
        return await views.progress(self.talon, job_id)

    @talon_tool("job-log", success=False)
    async def talon_job_log(self, job_id: str, lines: int = 200) -> ToolResult:
        """Give the last lines of a job's log, at most 64 KiB."""
        return await views.job_log(self.talon, job_id, lines)

    @talon_tool("cancel", SYSTEM, cancelled=False)
    async def talon_cancel(self, job_id: str) -> ToolResult:
        """Stop a job and every process of its group."""
        return await views.cancel(self.talon, job_id)

    @talon_tool("pause", SYSTEM, paused=False)
    async def talon_pause(self) -> ToolResult:
        """Refuse every new launch until talon_resume. Running jobs go on."""
        self.talon.pause.set()
        return ToolResult.ok("Dispatch is paused.", data={"paused": True})

    @talon_tool("resume", SYSTEM, resumed=False)
    async def talon_resume(self) -> ToolResult:
        """Allow launches again."""
        self.talon.pause.clear()
        return ToolResult.ok("Dispatch is allowed.", data={"resumed": True})

    @talon_tool("health", SYSTEM, healthy=False)
    async def talon_health(self) -> ToolResult:
        """Check the configuration, the credentials and the engine."""
        report = await health.probe(self.talon)
        if not report["healthy"]:
            return ToolResult.failed(report["error"], data=report)
        return ToolResult.ok(" ".join(["Talon is ready.", *report["warnings"]]), data=report)

    @talon_tool("config", success=False)
    async def talon_get_config(self) -> ToolResult:
        """Show the operator's policy, and the preference that talon_set_config changes."""
        shown = redact(
            self.talon.settings().model_dump(mode="json", include={"policy", "preference"})
        )
        return ToolResult.ok("Talon's policy and preference.", data={"success": True, **shown})

    @talon_tool("set-config", SYSTEM, success=False)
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
        """Change the defaults of talon_claim. A new backend drops the old one's model and lane."""
        changes = {k: v for k, v in locals().items() if k != "self" and v is not None}
        if (path := self.talon.configuration.settings_path()) is None:
            raise BrokenConfiguration("config_path is not set, so there is no file to change")
        outcome = update_preference(path, changes)
        return ToolResult.ok(f"The preference is in {path}.", data={"success": True, **outcome})

    @talon_tool("workspace-status", success=False)
    async def talon_workspace_status(self, repo: str) -> ToolResult:
        """Report on the clone of a repository (owner/name) in which Talon works."""
        return await workspaces.report(self.talon, repo)

    @talon_tool("setup-workspace", SYSTEM, success=False)
    async def talon_setup_workspace(self, repo: str, fetch: bool = True) -> ToolResult:
        """Clone a repository (owner/name) for Talon, or fetch into its clone. Asks for approval."""
        return await workspaces.set_up(self.talon, repo, fetch)

    @talon_tool("verify", SYSTEM, success=False, overall_state="not_run")
    async def talon_verify(
        self,
        commands: str,
        repo: str = "self",
        cwd: str | None = None,
        ref: str = "",
        timeout: int = 600,
        note: str = "",
    ) -> ToolResult:
        """Run tests in a workspace, with no shell and no credentials. A command other than
        pytest, run_tests.py or playwright needs approval.

        Args:
            commands: One on each line.
            repo: owner/name, or self.
            cwd: Where to run, if not at the top of the workspace.
            ref: A branch, a commit, or a pull request such as #12.
            timeout: Seconds for each command.
            note: Returned with the result.
        """
        return await Verification(self.talon, repo, ref, timeout).run(commands, cwd, note)

    @talon_tool("github-write", SYSTEM, success=False)
    async def talon_github_write(
        self,
        operation: str,
        issue: int,
        repo: str = DEFAULT_REPO,
        body: str | None = None,
        labels: str | None = None,
        title: str | None = None,
        state_reason: str | None = None,
    ) -> ToolResult:
        """Change a GitHub issue.

        Args:
            operation: close_issue, reopen_issue, comment, add_labels, remove_labels, update_issue.
            issue: The issue's number.
            repo: One of GITHUB_SELF_REPO and GITHUB_FLEET_REPOS.
            body: For comment and update_issue.
            labels: Separated by commas.
            title: For update_issue.
            state_reason: For close_issue, completed or not_planned.
        """
        return await writes.write(
            repo, issue, writes.Change(operation, body, labels, title, state_reason)
        )

    @talon_tool("scan-stale-work")
    async def talon_scan_stale_work(
        self,
        stale_days: int = 3,
        repo: str | None = None,
        repos: str | None = None,
        org: str | None = None,
        repo_prefix: str | None = None,
        exclude_repos: str | None = None,
    ) -> ToolResult:
        """Find jobs that have been running for days. It changes nothing.

        Args:
            stale_days: From what age a job is stale.
            repo: Only this repository; * is a wildcard.
            repos: Several, separated by commas.
            org: Every repository of these organisations.
            repo_prefix: Every repository that starts so, such as acme/kite-.
            exclude_repos: Repositories to leave out.
        """
        registry = self.talon.jobs.registry
        return await scan.scan(registry, stale_days, repo, repos, org, repo_prefix, exclude_repos)

    @talon_tool("schedule-rescue", SYSTEM, scheduled=False)
    async def talon_schedule_work_rescue(
        self, cron: str | None = None, stale_days: int = 3
    ) -> ToolResult:
        """Always refused: a scheduled rescue cannot discover Talon's jobs. Use the scan tool."""
        raise Refusal(
            f"a scheduled rescue would see no Talon job, so none was installed; call {SCAN_TOOL}",
            state="talon_rescue_schedule_unsupported",
            reason="no_talon_discovery_source",
            next_tool=SCAN_TOOL,
            requested_cron=cron,
            stale_days=stale_days,
        )
