"""The parts of GitHub's answers that the gate reads."""

import re
from typing import Any

from pydantic import AliasChoices, AwareDatetime, BaseModel, Field

ACTIONS_APP = 15368
_SHA = r"^[0-9a-f]{40,64}$"
_APP_LOGO = re.compile(r"https://[^/]+/in/(\d{1,18})(\?.*)?")


class Id(BaseModel, frozen=True):
    id: int


class Head(BaseModel):
    sha: str = Field(pattern=_SHA)
    ref: str = ""


class Base(BaseModel):
    ref: str


class Stack(BaseModel):
    base: Base


class Pull(BaseModel):
    number: int = 0
    head: Head
    base: Base
    stack: Stack | None = None
    created_at: AwareDatetime | None = None
    closed_at: AwareDatetime | None = None
    commits: int = 1
    changed_files: int | None = None
    review_comments: int | None = None
    state: str = "open"
    draft: bool = False
    merged: bool = False
    mergeable: bool | None = None
    """None while GitHub works it out."""
    mergeable_state: str = "unknown"
    merge_commit_sha: str | None = Field(default=None, pattern=f"{_SHA}|^$")
    """The test merge. After a real merge, a commit of the base."""

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def trunk(self) -> str:
        """The branch whose rules it must meet. Each layer of a stack has those of its base."""
        return (self.stack or self).base.ref

    @property
    def would_merge(self) -> bool:
        """By GitHub's own word."""
        return self.mergeable_state in ("clean", "unstable", "has_hooks")

    @property
    def is_abandoned(self) -> bool:
        return not self.is_open and not self.merged

    @property
    def is_being_tried(self) -> bool:
        """GitHub is making a new test merge, and may still name the last one."""
        return self.is_open and self.mergeable is None


class CheckRun(BaseModel):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    app: Id | None = None
    check_suite: Id | None = None


class Suite(BaseModel):
    id: int
    status: str | None = None
    conclusion: str | None = None
    app: Id | None = None


class Workflow(BaseModel):
    state: str


class WorkflowRun(BaseModel):
    id: int
    workflow_id: int
    event: str
    head_sha: str = Field(default="", pattern=f"{_SHA}|^$")
    created_at: AwareDatetime | None = None
    check_suite_id: int | None = None
    status: str | None = None
    conclusion: str | None = None
    path: str = ""
    workflow_url: str = ""
    repository: Id | None = None


class Status(BaseModel):
    context: str
    state: str
    avatar_url: str | None = None

    @property
    def app_id(self) -> int | None:
        """No field names the app that posted it, but the address of the app's logo has its id."""
        logo = _APP_LOGO.fullmatch(self.avatar_url or "")
        return int(logo[1]) if logo else None


class Requirement(BaseModel, frozen=True):
    context: str
    app_id: int | None = None


class RequiredWorkflow(BaseModel, frozen=True):
    path: str
    repository_id: int


class _RequiredChecks(BaseModel):
    enforcement_level: str = ""
    contexts: list[str] = []
    checks: list[Requirement] = []


class _Protection(BaseModel):
    enabled: bool = False
    required_status_checks: _RequiredChecks = _RequiredChecks()


class Branch(BaseModel):
    protected: bool
    protection: _Protection = _Protection()


class _RuleCheck(BaseModel):
    context: str
    integration_id: int | None = None


class Reviewing(BaseModel):
    required_approving_review_count: int = 0
    require_code_owner_review: bool = Field(
        default=False,
        validation_alias=AliasChoices("require_code_owner_review", "require_code_owner_reviews"),
    )
    require_last_push_approval: bool = False
    required_reviewers: list[Any] = []
    required_review_thread_resolution: bool = False

    @property
    def names_reviewers(self) -> bool:
        by_name = (self.require_code_owner_review, self.require_last_push_approval)
        return any(by_name) or bool(self.required_reviewers)


class _RuleParameters(Reviewing):
    required_status_checks: list[_RuleCheck] = []
    workflows: list[RequiredWorkflow] = []


class Rule(BaseModel):
    type: str = "of no type"
    parameters: _RuleParameters = _RuleParameters()


class Protection(BaseModel, extra="allow"):
    """The classic kind, as an administrator reads it."""

    required_pull_request_reviews: Reviewing = Reviewing()

    @property
    def settings_in_force(self) -> list[str]:
        settings = (self.model_extra or {}).items()
        return [key for key, it in settings if isinstance(it, dict) and it.get("enabled", True)]


class Review(BaseModel):
    user: Id | None
    state: str
