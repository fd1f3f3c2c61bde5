"""`claws.catalog`: turns the opaque ids that an operator picks into repositories and policy.

Its contents are lists of rows under `repositories`, `boundaries`, `targets`, `presets` and
`batches`. A row's `private` mapping is never projected.
"""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from kestrel_sdk.operator import (
    ExecutionTargetDescriptor,
    OperatorAuthorizationError,
    OperatorContext,
)

from talon_simulator.setup import OPERATOR_HEADER

Row = dict[str, Any]
REVOKED: set[str] = set()
"""The logins that may only read."""


def context_of(request: Any, **overrides: Any) -> OperatorContext:
    if OPERATOR_HEADER not in request.headers:
        raise OperatorAuthorizationError("nobody is logged in")
    login = json.loads(request.headers[OPERATOR_HEADER]) | overrides
    if login["name"] in REVOKED:
        login["actions"] = [action for action in login["actions"] if action.endswith(".read")]
    # Workflows 0.7.1 reads its clock in whole seconds, and refuses a login from the future.
    issued = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=login["age_s"])
    return OperatorContext(
        login["name"],
        login["tenant"],
        frozenset(login["actions"]),
        frozenset(login["capabilities"]),
        frozenset(login["boundaries"]),
        correlation_id="request",
        issued_at=issued,
        expires_at=issued + timedelta(minutes=30),
    )


class Catalog:
    def __init__(self, contents: dict[str, list[Row]]) -> None:
        self._contents = contents
        batches = (Path(row["private"]["prd"]) for row in contents.get("batches", []))
        self._approved = {path: path.read_bytes() for path in batches}

    def project_repositories(self, context: OperatorContext) -> list[Row]:
        return self._project("repositories", context)

    def project_boundaries(self, context: OperatorContext) -> list[Row]:
        return self._project("boundaries", context)

    def project_execution_targets(self, context: OperatorContext) -> list[Row]:
        return self._project("targets", context)

    def project_talon_presets(self, context: OperatorContext) -> list[Row]:
        return self._project("presets", context)

    def project_talon_batches(self, context: OperatorContext) -> list[Row]:
        return self._project("batches", context)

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
        within = {"boundary_id": boundary_id}
        repository = self._find("repositories", context, repository_id=repository_id, **within)
        target = self._find("targets", context, target_id=target_id, **within)
        preset = self._find("presets", context, preset_id=preset_id)
        if launch_mode not in preset["permitted_launch_modes"]:
            raise OperatorAuthorizationError("the preset does not permit this mode")
        place = repository["private"]
        policy = {"use_worktree": True, "required_gates": (), "quality_commands": ()}
        return SimpleNamespace(
            repository=SimpleNamespace(github=place["github"], path=Path(place["path"])),
            target=ExecutionTargetDescriptor(
                target_id,
                target["target_kind"],
                target["display_name"],
                target["private"]["tenant"],
                boundary_id,
                frozenset({"talon.claim", "talon.batch"}),
            ),
            preset=SimpleNamespace(policy=SimpleNamespace(**policy | preset["private"])),
        )

    def resolve_talon_batch(
        self,
        batch_id: str,
        repository_id: str,
        boundary_id: str,
        target_id: str,
        preset_id: str,
        *,
        context: OperatorContext,
    ) -> Any:
        batch = self._find(
            "batches",
            context,
            batch_id=batch_id,
            repository_id=repository_id,
            boundary_id=boundary_id,
            target_id=target_id,
            preset_id=preset_id,
        )
        path = Path(batch["private"]["prd"])
        return SimpleNamespace(
            prd_path=path,
            prd_file_is_unchanged=lambda: (
                path.is_file() and path.read_bytes() == self._approved[path]
            ),
        )

    def _visible(self, kind: str, context: OperatorContext) -> list[Row]:
        return [
            row
            for row in self._contents.get(kind, [])
            if "boundary_id" not in row or context.allows_boundary(row["boundary_id"])
        ]

    def _project(self, kind: str, context: OperatorContext) -> list[Row]:
        rows = self._visible(kind, context)
        return [{key: value for key, value in row.items() if key != "private"} for row in rows]

    def _find(self, kind: str, context: OperatorContext, **ids: str) -> Row:
        for row in self._visible(kind, context):
            if ids.items() <= {key: row[key] for key in ids}.items():
                return row
        raise OperatorAuthorizationError(f"no such entry among the {kind}")


class PolicyCatalog(Catalog):
    """From 1.3.0 the catalog also says what a request may do."""

    async def resolve_operator_context(self, request: Any) -> OperatorContext:
        return context_of(request)
