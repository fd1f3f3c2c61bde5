"""The checks that every launch passes."""

import os
from dataclasses import replace

from . import arguments, backends, engine, preserved, spawn, workspaces
from .engine import Request
from .errors import Refusal
from .host import Host
from .pause import Pause
from .registry import Registry
from .settings import Settings, SettingsFile, absolute


class Launcher:
    def __init__(self, host: Host, settings: SettingsFile, registry: Registry) -> None:
        self.host = host
        self.settings = settings
        self.registry = registry
        self.pause = Pause(registry)

    async def launch(self, request: Request) -> str:
        self.pause.check()
        settings = self.settings.read()
        request = replace(request, repo=arguments.repository(request.repo))
        request.check()
        backend = permitted_backend(settings, request)
        workspace = workspaces.provisioned(settings, request.repo)
        if request.issue and not request.resume:
            await preserved.refuse_if_any(workspace, request.repo, request.issue)
        environment = engine.environment(backend, self.host)
        base = absolute(os.environ.get("KESTREL_TALON_WORKTREE_BASE") or str(workspace.parent))
        words = engine.command_line(request, settings.preference, backend, workspace, base)
        facts = {
            "mode": request.mode,
            "repo": request.repo,
            "issue": request.issue,
            "pr": request.pr,
            "workspace": str(workspace),
            "origin_session_id": self.host.origin_session(),
            "run_id": self.host.run_and_stage()[0],
        }
        self.pause.check()  # a pause may have arrived while git ran
        cwd = settings.directory("project_parent")
        return spawn.start(self.registry, [settings.engine(), *words], cwd, environment, facts)


def permitted_backend(settings: Settings, request: Request | None = None) -> backends.Backend:
    """Without a request, the backend of a plain claim."""
    policy = settings.policy
    if not policy["allow_background_jobs"]:
        raise Refusal("the policy allow_background_jobs is false")
    if request is None:
        return backends.choose(policy, settings.preference)
    if policy["require_worktree"] and not request.worktree:
        raise Refusal("the policy require_worktree forbids worktree=False")
    return backends.choose(
        policy, settings.preference, request.backend, request.model, request.auth_lane
    )
