"""From the opaque ids in a request, through the catalog, to an intent."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from kestrel_sdk.operator import (
    OperatorAuthorizationError,
    OperatorContext,
    RunConflictError,
    RunNotFoundError,
)
from pydantic import BaseModel, Field, model_validator

from talon_reference.engine.command import Request
from talon_reference.github.names import repo_name
from talon_reference.operator.intents import LIFETIME_S, Intent, digest_of
from talon_reference.operator.services import Unavailable
from talon_reference.operator.subjects import Subject

ID_PATTERN = r"^[A-Za-z0-9]([A-Za-z0-9._:@-]{0,254}[A-Za-z0-9])?$"
Id = Annotated[str, Field(pattern=ID_PATTERN)]
_SELECTION = ("repository_id", "boundary_id", "target_id", "preset_id")
_SHOWN = {
    "repositories": ("project_repositories", ("repository_id", "boundary_id", "role")),
    "boundaries": ("project_boundaries", ("boundary_id",)),
    "targets": ("project_execution_targets", ("target_id", "boundary_id", "target_kind")),
    "presets": ("project_talon_presets", ("preset_id", "permitted_launch_modes")),
    "batches": ("project_talon_batches", ("batch_id", *_SELECTION)),
}
_MAX_ROWS = 500


class Launch(BaseModel, extra="forbid", strict=True):
    mode: Literal["claim", "batch"]
    repository_id: Id
    boundary_id: Id
    target_id: Id
    preset_id: Id
    issue: int | None = Field(default=None, ge=1, lt=1 << 31)
    batch_id: Id | None = None

    @model_validator(mode="after")
    def _has_its_subject(self) -> Self:
        if self.mode == "claim":
            is_valid = self.issue is not None and self.batch_id is None
        else:
            is_valid = self.batch_id is not None and self.issue is None
        if not is_valid:
            raise ValueError("a claim takes an issue, a batch takes a batch_id, and neither both")
        return self


def project(catalog: Any, context: OperatorContext) -> dict[str, list[dict[str, Any]]]:
    """Only the keys that are meant for operators, whatever else the catalog gives."""
    projected = {}
    for kind, (method, keys) in _SHOWN.items():
        rows = list(getattr(catalog, method)(context))
        if len(rows) > _MAX_ROWS:
            raise Unavailable(f"the catalog has over {_MAX_ROWS} {kind}")
        projected[kind] = [{key: row.get(key) for key in (*keys, "display_name")} for row in rows]
    return projected


def resolve(catalog: Any, launch: Launch, context: OperatorContext) -> Intent:
    ids = [getattr(launch, name) for name in _SELECTION]
    chosen = _ask(catalog.resolve_talon_selection, *ids, launch_mode=launch.mode, context=context)
    target, policy = chosen.target, chosen.preset.policy
    if (target.tenant_id, target.boundary_id) != (context.tenant_id, launch.boundary_id) or (
        f"talon.{launch.mode}" not in target.capabilities
    ):
        raise RunNotFoundError("the catalog permits no such selection")
    request = Request(
        launch.mode, repo_name(chosen.repository.github), backend=policy.backend, model=policy.model
    )
    if launch.mode == "batch":
        batch = _ask(catalog.resolve_talon_batch, launch.batch_id, *ids, context=context)
        if not batch.prd_file_is_unchanged():
            raise RunConflictError("the batch's file has changed since it was approved")
        request = replace(request, prd=str(batch.prd_path))
    else:
        request = replace(
            request,
            issue=launch.issue,
            worktree=policy.use_worktree,
            self_review="claude-review" in policy.required_gates or None,
            demo_check="demo" in policy.required_gates,
            eye_check="eye" in policy.required_gates,
            quality_checks=tuple(policy.quality_commands),
        )
    request.check()
    return Intent(
        request=request,
        checkout=chosen.repository.path,
        prd_digest=digest_of(request.prd),
        expires_at=time.time() + LIFETIME_S,
        granted_until=context.expires_at.timestamp(),
    )


def describe(catalog: Any, launch: Launch, context: OperatorContext) -> Subject:
    """With the names as they are now, since the catalog may later drop an entry."""

    def name(kind: str, key: str) -> str | None:
        wanted: str | None = getattr(launch, key)
        if wanted is None or not context.allows_action("catalog.read"):
            return wanted
        with contextlib.suppress(OperatorAuthorizationError):
            for row in getattr(catalog, _SHOWN[kind][0])(context):
                is_within = row.get("boundary_id") in (launch.boundary_id, None)
                if is_within and row.get(key) == wanted:
                    return str(row.get("display_name") or wanted)
        return wanted

    return Subject(
        issue=launch.issue,
        batch_id=launch.batch_id,
        batch_name=name("batches", "batch_id"),
        repository_id=launch.repository_id,
        repository_name=name("repositories", "repository_id"),
        preset_id=launch.preset_id,
        preset_name=name("presets", "preset_id"),
    )


def _ask(resolver: Callable[..., Any], *ids: Any, **named: Any) -> Any:
    try:
        return resolver(*ids, **named)
    except (LookupError, PermissionError, ValueError):
        # One answer for unknown and for forbidden, so that ids cannot be probed.
        raise RunNotFoundError("the catalog permits no such selection") from None
