"""The tools that start a job."""

from kestrel_sdk.tools.result import ToolResult

from talon_reference.engine.command import Request
from talon_reference.tools.declare import ToolGroup, talon_tool


class LaunchTools(ToolGroup):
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
        request = Request(
            "claim",
            repo,
            issue=issue,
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
