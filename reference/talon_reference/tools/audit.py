"""Rows in the host's audit log. The host records that a tool was allowed, but not what it did."""

import json
import logging
from typing import Any

from kestrel_sdk.tools.result import ToolResult

from talon_reference.host import Host
from talon_reference.text import one_line, redact

_FACTS = ("operation", "repo", "issue", "issue_number", "job_id", "reason_code")
logger = logging.getLogger(__name__)


async def audit(host: Host, tool: str, arguments: dict[str, Any], result: ToolResult) -> None:
    known = arguments | (result.data or {})
    facts = {key: one_line(redact(str(known[key])), 140) for key in _FACTS if key in known}
    try:
        if store := getattr(host.feature("SecurityFeature"), "permission_store", None):
            await store.log_decision(
                feature_name="talon_feature",
                tool_name=f"{tool}.outcome",
                action="tool_outcome",
                decision=result.status.value,
                args_summary=json.dumps(facts),
            )
    except Exception as error:  # the write has happened, and the caller must hear so
        logger.warning("the outcome of %s is not in the audit log: %r", tool, error)
