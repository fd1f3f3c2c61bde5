"""The tools that report and provision a workspace."""

from kestrel_sdk.tools.base import ToolCategory
from kestrel_sdk.tools.result import ToolResult

from talon_reference.errors import Refusal
from talon_reference.git.workspace import NotProvisioned, Unsound, Workspace, refuse_overlap
from talon_reference.github.names import repo_name
from talon_reference.tools.declare import ToolGroup, talon_tool


class WorkspaceTools(ToolGroup):
    @talon_tool("workspace-status", success=False)
    async def talon_workspace_status(self, repo: str) -> ToolResult:
        """Report on the clone of a repository (owner/name) in which Talon works."""
        settings = self.talon.settings()
        workspace = Workspace.of(repo_name(repo), settings)
        said = f"The workspace of {workspace.repo} is {workspace.path}."
        data = {"success": True, **await workspace.describe(), "safe": True}
        try:
            await Workspace.ready(workspace.repo, settings)
        except (NotProvisioned, Unsound) as problem:
            return ToolResult.partial(said, str(problem), data=data)
        except Refusal as unsafe:
            return ToolResult.partial(
                said, str(unsafe), data=data | {"safe": False, "unsafe_reason": str(unsafe)}
            )
        return ToolResult.ok(said, data=data)

    @talon_tool("setup-workspace", ToolCategory.SYSTEM, success=False)
    async def talon_setup_workspace(self, repo: str, fetch: bool = True) -> ToolResult:
        """Clone a repository (owner/name) for Talon, or fetch into its clone. Asks for approval."""
        settings = self.talon.settings()
        workspace = Workspace.of(repo_name(repo), settings)
        refuse_overlap(workspace.path, settings.runtime)
        asked = {"repo": workspace.repo, "workspace": str(workspace.path), "fetch": fetch}
        approved, scope = await self.talon.host.ask_approval("setup_workspace", **asked)
        if not approved:
            raise Refusal(
                f"setting up {workspace.path} was not approved ({scope})", state="approval_denied"
            )
        state = await workspace.provision(fetch=fetch)
        data = {"success": True, "state": state, "workspace": await workspace.describe()}
        return ToolResult.ok(f"The workspace {workspace.path}: {state}.", data=data)
