"""Makes sure at ready time that the pipeline is defined. It only ever adds."""

import asyncio
import logging
from typing import get_args

from talon_reference.config.model import PipelineMode
from talon_reference.coordinator import Coordinator
from talon_reference.pipeline import spec
from talon_reference.workflows import StoredDefinition, define, newest_live, stored_definitions

_TIMEOUT_S = 300
logger = logging.getLogger(__name__)


async def ensure_defined(talon: Coordinator) -> None:
    live = None
    try:
        config = await asyncio.to_thread(talon.configuration.feature)
        if (mode := config.pipeline_mode) is None:
            return
        async with asyncio.timeout(_TIMEOUT_S):
            definitions = await stored_definitions(talon.host)
            live = newest_live(definitions)
            if live and live.version >= spec.VERSION:
                _report_mismatch(live, mode)
                return
            # A revoked definition keeps its number for good.
            version = max([spec.VERSION, *(stored.version + 1 for stored in definitions)])
            await define(talon.host, spec.build(mode, version))
        logger.info("defined %s v%d (%s)", spec.NAME, version, mode)
    except Exception as error:
        effect = f"new runs will get v{live.version}" if live else "dispatch will not work"
        logger.error("%s could not be defined, so %s: %r", spec.NAME, effect, error)


def _report_mismatch(live: StoredDefinition, wanted: PipelineMode) -> None:
    if (found := _mode_of(live)) != wanted:
        # A definition that someone else wrote may well ask nobody, and its stages are not listed.
        logger.log(
            logging.ERROR if wanted == "consent" else logging.WARNING,
            "pipeline_mode is %s, but the live %s v%d is %s. Revoke it and restart to switch.",
            *(wanted, spec.NAME, live.version, found or "one that this feature did not write"),
        )


def _mode_of(stored: StoredDefinition) -> PipelineMode | None:
    """The mode whose spec has the stored hash. None if someone else wrote the definition."""
    modes: tuple[PipelineMode, ...] = get_args(PipelineMode)
    for mode in modes:
        if spec.hash_of(mode, stored.version, stored.author_did or "") == stored.spec_hash:
            return mode
    return None
