"""The engine's command line and environment. Every launch path builds them here."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import arguments, credentials
from .backends import Backend
from .errors import Refusal
from .host import Host


@dataclass(frozen=True)
class Request:
    """None means that the caller stated nothing."""

    mode: str
    repo: str
    issue: int | None = None
    pr: int | None = None
    prd: str | None = None
    backend: str | None = None
    model: str | None = None
    auth_lane: str | None = None
    max_iterations: int | None = None
    max_turns: int | None = None
    skip_clarification: bool | None = None
    self_review: bool | None = None
    demo_check: bool | None = None
    eye_check: bool | None = None
    worktree: bool = True
    resume: bool = False
    resume_branch: str | None = None

    def check(self) -> None:
        if self.mode == "claim":
            arguments.positive("issue", self.issue)
        elif self.mode == "iterate":
            arguments.positive("pr", self.pr)
            if self.skip_clarification is not None:
                raise Refusal("an iterate run takes no skip_clarification")
        elif not (self.prd and os.path.isabs(self.prd) and os.path.isfile(self.prd)):
            raise Refusal(f"prd must be the absolute path of a file, not {self.prd!r}")
        for key in ("max_iterations", "max_turns"):
            if getattr(self, key) is not None:
                arguments.positive(key, getattr(self, key))
        for key in ("skip_clarification", "self_review", "demo_check", "eye_check"):
            if getattr(self, key) is not None:
                arguments.flag(key, getattr(self, key))
        if self.resume and not self.worktree:
            raise Refusal("resume needs worktree=True")
        if self.resume_branch is not None:
            if not self.resume:
                raise Refusal("resume_branch needs resume=True")
            arguments.text("resume_branch", self.resume_branch)


def command_line(
    request: Request, preference: dict[str, Any], backend: Backend, workspace: Path, base: Path
) -> list[str]:
    def chosen(key: str) -> Any:
        stated = getattr(request, key)
        return preference.get(key) if stated is None else stated

    words = [request.mode, "--repo-dir", str(workspace), *backend.flags()]
    if request.mode == "batch":
        return [*words, "--prd", str(request.prd)]
    words += ["--repo", request.repo, "--max-turns", str(chosen("max_turns"))]
    switches = ["self_review", "demo_check", "eye_check"]
    if request.mode == "claim":
        words += ["--issue", str(request.issue), "--max-iterations", str(chosen("max_iterations"))]
        switches += ["skip_clarification", "resume"]
    else:
        words += ["--pr", str(request.pr)]
    if request.worktree:
        words += ["--worktree", "--worktree-base", str(base)]
    words += [f"--{key.replace('_', '-')}" for key in switches if chosen(key)]
    if request.resume_branch:
        words += ["--resume-branch", request.resume_branch]
    return words


def environment(backend: Backend, host: Host) -> dict[str, str]:
    if (token := credentials.token()) is None:
        raise Refusal(credentials.MISSING)
    if backend.lane == "api_key" and not os.environ.get("ANTHROPIC_API_KEY"):
        raise Refusal("the lane api_key needs ANTHROPIC_API_KEY")
    variables = {key: value for key, value in os.environ.items() if not backend.withholds(key)}
    for key in ("GITHUB_TOKEN", "GH_TOKEN"):
        variables[key] = variables.get(key) or token
    run, stage = host.run_and_stage()
    launcher = {
        "ORCHESTRATOR": host.get("agent_name"),
        "ORCHESTRATOR_SESSION_ID": host.origin_session(),
        "WORKFLOW_RUN_ID": run,
        "STAGE": stage,
    }
    for key, value in launcher.items():
        variables.pop(f"KESTREL_OBSERVABILITY_{key}", None)
        if value:
            variables[f"KESTREL_OBSERVABILITY_{key}"] = str(value)
    return variables
