"""`catalog = "built-in"`: what stands in for `claws.catalog` on a host with public packages alone.

It has one tenant, boundary and target. Its repositories are the workspaces below `project_parent`,
and its presets are the backends that the policy allows. Both are read at each request.
"""

import contextlib
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Any

from kestrel_sdk.operator import (
    ExecutionTargetDescriptor,
    OperatorAuthorizationError,
    OperatorContext,
)

from talon_reference.engine.backend import Backend, choose_backend
from talon_reference.errors import Refusal
from talon_reference.git.workspace import Workspace
from talon_reference.github.names import repo_name
from talon_reference.operator.config import HostConfig

LOCAL = "local"
"""The id of the tenant, the boundary and the target."""
_PLACE, _OWNER = "This machine", "owner"
_ACTIONS = frozenset(
    {"catalog.read", "artifact.read"}
    | {f"run.{verb}" for verb in ("launch", "read", "pause", "resume", "cancel", "attach")}
)
Rows = list[dict[str, Any]]


def repository_id(repo: str) -> str:
    """An id has no slash, and ends in a letter or a digit, which a repository's name may not."""
    return f"{repo.lower().replace('/', ':')}.git"


def _principal_id(address: str) -> str:
    return re.sub(r"[^a-z0-9._@-]", "-", address.lower()).strip("._@-")


class BuiltInCatalog:
    def __init__(self, config: HostConfig) -> None:
        self._config = config

    def resolve_operator_context(self, request: Any) -> OperatorContext:
        """Sovereign's middleware has checked the login, and left its verdict on the request.

        A launch runs code with no approval. So it takes the host's own key, as Sovereign's other
        controls of the host do, or a person who is named. Being allowed to chat is not enough.
        """
        caller = getattr(request.state, "caller", None)
        if getattr(caller, "role", None) == "sovereign":
            return self._context_of(_OWNER)
        is_person = getattr(caller, "auth_method", None) in ("oauth_session", "jwt")
        address = str(getattr(caller, "identity", "")).lower()
        is_named = address in map(str.lower, self._config.operators)
        return self._context_of(_principal_id(address) if is_person and is_named else None)

    def context_at_start(self, intent: dict[str, str]) -> OperatorContext:
        """The rule needs no request, so a queued run does not wait for one after a restart."""
        return self._context_of(intent["principal_id"])

    def _context_of(self, principal_id: str | None) -> OperatorContext:
        allowed = (_OWNER, *map(_principal_id, self._config.operators))
        if not principal_id or principal_id not in allowed:
            raise OperatorAuthorizationError(
                "this needs the host's API key, or a login that is among the operators of "
                "[host.features.talon]"
            )
        now = datetime.now(UTC)
        return OperatorContext(
            principal_id=principal_id,
            tenant_id=LOCAL,
            granted_actions=_ACTIONS,
            granted_capabilities=frozenset({"catalog.read", "talon.claim"}),
            permitted_boundary_ids=frozenset({LOCAL}),
            correlation_id="talon-panel",
            issued_at=now - timedelta(minutes=1),
            expires_at=now + timedelta(minutes=5),
        )

    def project_boundaries(self, context: OperatorContext) -> Rows:
        return _within(context, [{"display_name": _PLACE}])

    def project_execution_targets(self, context: OperatorContext) -> Rows:
        return _within(
            context, [{"target_id": LOCAL, "target_kind": LOCAL, "display_name": _PLACE}]
        )

    def project_repositories(self, context: OperatorContext) -> Rows:
        rows = [
            {"repository_id": key, "role": "workspace", "display_name": workspace.repo}
            for key, workspace in self._workspaces().items()
        ]
        return _within(context, rows)

    def project_talon_presets(self, context: OperatorContext) -> Rows:
        rows = [
            {
                "preset_id": name,
                "permitted_launch_modes": ["claim"],
                "display_name": preset_name(name, backend.model),
            }
            for name, backend in self._backends().items()
        ]
        return _within(context, rows)

    def project_talon_batches(self, context: OperatorContext) -> Rows:
        return []

    def resolve_talon_selection(
        self,
        repository_id: str,
        boundary_id: str,
        target_id: str,
        preset_id: str,
        *,
        launch_mode: str,
        context: OperatorContext,
    ) -> Any:
        if (boundary_id, target_id, launch_mode) != (LOCAL, LOCAL, "claim"):
            raise LookupError(target_id)
        context.require_boundary(LOCAL)
        workspace, backend = self._workspaces()[repository_id], self._backends()[preset_id]
        policy = SimpleNamespace(
            backend=backend.name,
            model=backend.model or None,
            use_worktree=True,
            required_gates=(),
            quality_commands=(),
        )
        return SimpleNamespace(
            repository=SimpleNamespace(github=workspace.repo, path=workspace.path),
            target=ExecutionTargetDescriptor(
                LOCAL, LOCAL, _PLACE, LOCAL, LOCAL, frozenset({"talon.claim"})
            ),
            preset=SimpleNamespace(policy=policy),
        )

    def _workspaces(self) -> dict[str, Workspace]:
        settings, found = self._config.settings(), {}
        for dot_git in sorted(self._config.project_parent().glob(".talon-workspaces/*__*/.git")):
            # A worktree lies beside the clones, and has a file there.
            if dot_git.is_dir():
                with contextlib.suppress(Refusal):
                    repo = repo_name(dot_git.parent.name.replace("__", "/", 1))
                    found[repository_id(repo)] = Workspace.of(repo, settings)
        return found

    def _backends(self) -> dict[str, Backend]:
        """The preferred one comes first, and so is the form's default."""
        settings, found = self._config.settings(), {}
        preferred = settings.preference.default_backend
        for name in sorted(settings.policy.allowed_backends, key=lambda it: it != preferred):
            found[str(name)] = choose_backend(settings, name)
        return found


def preset_name(backend: object, model: object) -> str:
    return ", ".join(map(str, filter(None, (backend, model))))


def _within(context: OperatorContext, rows: Rows) -> Rows:
    return [row | {"boundary_id": LOCAL} for row in rows if context.allows_boundary(LOCAL)]
