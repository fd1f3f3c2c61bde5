"""A request for work, and the one command line that follows from it."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from talon_reference.config.model import Preference, Runtime, absolute
from talon_reference.engine.backend import Backend, PolicyRejected
from talon_reference.errors import Refusal


@dataclass(frozen=True)
class Request:
    """What a caller stated. None leaves a value to the preference."""

    command: Literal["claim", "iterate", "batch"]
    repo: str
    issue: int | None = None
    pr: int | None = None
    prd: str | None = None
    backend: str | None = None
    model: str | None = None
    auth_lane: str | None = None
    max_iterations: int | None = None
    max_turns: int | None = None
    worktree: bool = True
    skip_clarification: bool | None = None
    self_review: bool | None = None
    demo_check: bool | None = None
    eye_check: bool | None = None
    resume: bool = False
    resume_branch: str | None = None
    quality_checks: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        subject = f":prd={Path(self.prd).name}" if self.prd else f"#{self.issue or self.pr}"
        return f"{self.command}:{self.repo}{subject}"

    def check(self) -> None:
        """Refuse what the engine would, before a job exists for it."""
        self._check_resume()
        if self.command == "iterate" and self.skip_clarification is not None:
            raise _invalid("skip_clarification cannot be stated for an iterate run")
        subject = {"claim": "issue", "iterate": "pr"}.get(self.command)
        if subject and (getattr(self, subject) or 0) < 1:
            raise _invalid(f"{subject} must be a number from 1")
        for name in ("max_iterations", "max_turns"):
            if (count := getattr(self, name)) is not None and count < 1:
                raise PolicyRejected(f"{name} must be at least 1")
        if self.command == "batch":
            if not (self.prd or "").strip():
                raise _invalid("prd must name the file that lists the batch's stories")
            if not (os.path.isabs(str(self.prd)) and os.path.isfile(str(self.prd))):
                raise PolicyRejected(f"prd {self.prd!r} is not the absolute path of a file")

    def _check_resume(self) -> None:
        branch = self.resume_branch
        if self.resume and not self.worktree:
            raise Refusal("resume needs worktree", state="resume_requires_worktree")
        if self.resume and (self.issue or 0) < 1:
            raise Refusal("resume needs the number of an issue", state="resume_requires_issue")
        if branch is not None and not self.resume:
            raise Refusal("resume_branch needs resume", state="resume_branch_requires_resume")
        if branch is not None and not branch.strip():
            raise Refusal("resume_branch is blank", state="resume_branch_empty")
        if branch is not None and branch.strip().startswith("-"):
            raise _invalid(f"resume_branch {branch!r} is no branch name")


def _invalid(message: str) -> Refusal:
    return Refusal(message, state="invalid_talon_runtime")


def arguments(
    request: Request, backend: Backend, preference: Preference, workspace: Path, base: Path
) -> list[str]:
    def chosen(name: str) -> object:
        stated = getattr(request, name)
        return (
            getattr(preference, name)
            if stated is None and name in Preference.model_fields
            else stated
        )

    def valued(*names: str) -> list[str]:
        return [word for name in names for word in (_flag(name), str(chosen(name)))]

    def switches(*names: str) -> list[str]:
        return [_flag(name) for name in names if chosen(name)]

    place, provider = ["--repo-dir", str(workspace)], ["--backend", backend.name]
    if request.command == "batch":
        return ["batch", *valued("prd"), *place, *provider, *backend.flags()]
    is_claim = request.command == "claim"
    argv = [request.command, *valued("repo", "issue" if is_claim else "pr"), *provider, *place]
    if is_claim:
        argv += valued("max_iterations")
    argv += [*valued("max_turns"), *backend.flags()]
    if request.worktree:
        argv += ["--worktree", "--worktree-base", str(base)]
    if is_claim:
        argv += switches("resume")
        if request.resume_branch:
            argv += ["--resume-branch", request.resume_branch.strip()]
        argv += switches("skip_clarification")
    argv += switches("self_review", "demo_check", "eye_check")
    return argv + [word for check in request.quality_checks for word in ("--quality-check", check)]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def find_engine(runtime: Runtime) -> Path:
    named = runtime.engine_executable or "kestrel-talon"
    if found := shutil.which(os.path.expanduser(named)):
        return absolute(found)
    where = "is missing or not executable" if "/" in named else "is not on PATH"
    message = f"the engine {named} {where}; set engine_executable under [talon.runtime]"
    raise Refusal(message, state="engine_error")
