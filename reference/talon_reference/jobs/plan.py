"""Turns a request into everything that its launch needs, under the operator's policy."""

from dataclasses import dataclass

from talon_reference.config.model import Settings
from talon_reference.config.source import required_path
from talon_reference.engine.backend import PolicyRejected, choose_backend
from talon_reference.engine.command import Request, arguments, find_engine
from talon_reference.git.directories import worktree_base
from talon_reference.git.workspace import Workspace
from talon_reference.jobs.launch import Plan

_PREFIX = "KESTREL_OBSERVABILITY_"


@dataclass(frozen=True)
class Origin:
    """Who asked. The engine is told, so that its own events can be traced back."""

    agent: str | None = None
    session_id: str | None = None
    run_id: str | None = None
    stage: str | None = None

    def applied_to(self, environment: dict[str, str]) -> dict[str, str]:
        is_placeholder = self.session_id in ("original", "orchestrator")
        ours = {
            f"{_PREFIX}ORCHESTRATOR": self.agent,
            f"{_PREFIX}ORCHESTRATOR_SESSION_ID": None if is_placeholder else self.session_id,
            f"{_PREFIX}WORKFLOW_RUN_ID": self.run_id,
            f"{_PREFIX}STAGE": self.stage,
        }
        return {key: value for key, value in (environment | ours).items() if value is not None}


def plan_launch(request: Request, settings: Settings, workspace: Workspace, origin: Origin) -> Plan:
    backend = choose_backend(settings, request.backend, request.model, request.auth_lane)
    if settings.policy.require_worktree and not request.worktree:
        raise PolicyRejected("[talon.policy] require_worktree forbids worktree=false")
    if not settings.policy.allow_background_jobs:
        raise PolicyRejected("[talon.policy] allow_background_jobs is off")
    subject: dict[str, dict[str, object]] = {
        "claim": {"issue": request.issue, "resume": request.resume},
        "iterate": {"pr": request.pr},
        "batch": {"prd": request.prd},
    }
    base = worktree_base(workspace, request.issue or request.pr)
    return Plan(
        environment=origin.applied_to(backend.environment()),
        engine=find_engine(settings.runtime),
        arguments=arguments(request, backend, settings.preference, workspace.path, base),
        project_parent=required_path(settings.runtime, "project_parent"),
        fields={
            "label": request.label,
            "repo": request.repo,
            **subject[request.command],
            "workspace": str(workspace.path),
            "backend": backend.name,
            "model": backend.model,
            "auth_lane": backend.lane,
            "stripped_env_keys": backend.withheld(),
            "origin_session_id": origin.session_id or "",
            **(
                {"workflow_run_id": origin.run_id, "workflow_stage": origin.stage}
                if origin.run_id
                else {}
            ),
        },
    )
