"""Makes sure at ready time that the pipeline is defined. It only ever adds."""

import asyncio
import logging
from typing import Any, get_args

from pydantic import BaseModel

from talon_reference.config.model import PipelineMode
from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.host import Host
from talon_reference.pipeline import spec

_PATIENCE_S = 300
logger = logging.getLogger(__name__)


class Stored(BaseModel):
    version: int
    deleted_at: Any = None
    spec_hash: str | None = None
    author_did: str | None = None

    @property
    def mode(self) -> PipelineMode | None:
        for mode in get_args(PipelineMode):
            if spec.hash_of(mode, self.version, self.author_did or "") == self.spec_hash:
                return mode  # type: ignore[no-any-return]
        return None


async def stored_definitions(host: Host) -> list[Stored]:
    rows = (await _call(host, "workflow_list_definitions"))["definitions"]
    found = [Stored.model_validate(row) for row in rows if row["name"] == spec.NAME]
    return sorted(found, key=lambda stored: stored.version)


def newest_live(definitions: list[Stored]) -> Stored | None:
    return next((stored for stored in reversed(definitions) if not stored.deleted_at), None)


async def ensure_defined(talon: Coordinator) -> None:
    live = None
    try:
        if (mode := talon.configuration.feature().pipeline_mode) is None:
            return
        async with asyncio.timeout(_PATIENCE_S):
            definitions = await stored_definitions(talon.host)
            live = newest_live(definitions)
            if live and live.version >= spec.VERSION:
                _report_mismatch(live, mode)
                return
            # A revoked definition keeps its number for good.
            version = max([spec.VERSION, *(stored.version + 1 for stored in definitions)])
            await _call(talon.host, "workflow_define", spec=spec.build(mode, version))
        logger.info("defined %s v%d (%s)", spec.NAME, version, mode)
    except Exception as error:
        effect = f"new runs will get v{live.version}" if live else "dispatch will not work"
        logger.error("%s could not be defined, so %s: %r", spec.NAME, effect, error)


def _report_mismatch(live: Stored, wanted: PipelineMode) -> None:
    if (found := live.mode) != wanted:
        logger.log(
            logging.ERROR if (wanted, found) == ("consent", "autonomous") else logging.WARNING,
            "pipeline_mode is %s, but the live %s v%d is %s. Revoke it and restart to switch.",
            *(wanted, spec.NAME, live.version, found or "one that this feature did not write"),
        )


async def _call(host: Host, tool: str, **arguments: Any) -> dict[str, Any]:
    result = await host.agent.execute_named_tool(
        tool, arguments, session_id="feature-lifecycle", source="talon"
    )
    answer = result if isinstance(result, dict) else result.to_dict()
    if answer.get("status") != "ok":
        raise Refusal(f"{tool}: {answer.get('error')}")
    return dict(answer.get("data") or {})
