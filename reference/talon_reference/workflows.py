"""Calls to the host's Workflows feature, which stores the definitions of the pipeline."""

from typing import Any

from pydantic import BaseModel

from talon_reference.errors import Refusal
from talon_reference.host import Host

PIPELINE = "fleet_coding_pipeline"


class StoredDefinition(BaseModel):
    version: int
    deleted_at: Any = None
    spec_hash: str | None = None
    author_did: str | None = None


async def stored_definitions(host: Host) -> list[StoredDefinition]:
    """Those of the pipeline, oldest first. Revoked ones are included."""
    rows = (await _call(host, "workflow_list_definitions"))["definitions"]
    found = [StoredDefinition.model_validate(row) for row in rows if row["name"] == PIPELINE]
    return sorted(found, key=lambda stored: stored.version)


def newest_live(definitions: list[StoredDefinition]) -> StoredDefinition | None:
    return next((stored for stored in reversed(definitions) if not stored.deleted_at), None)


async def define(host: Host, spec: dict[str, Any]) -> None:
    await _call(host, "workflow_define", spec=spec)


async def _call(host: Host, tool: str, **arguments: Any) -> dict[str, Any]:
    result = await host.agent.execute_named_tool(
        tool, arguments, session_id="feature-lifecycle", source="talon"
    )
    answer = result if isinstance(result, dict) else result.to_dict()
    if answer.get("status") != "ok":
        raise Refusal(f"{tool}: {answer.get('error')}")
    return dict(answer.get("data") or {})
