"""Defines the pipeline in Workflows, unless it is live already."""

import asyncio
import hashlib
import json
import logging
from pathlib import Path
from typing import Any

from .errors import Refusal
from .feature_config import VARIANTS

log = logging.getLogger(__name__)

NAME = "fleet_coding_pipeline"
VERSION = 3
ANSWER_SECONDS = 300


def spec(variant: str, version: int) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(Path(__file__).with_name("consent.json").read_bytes())
    if variant == "autonomous":
        del document["stages"][0], document["edges"][0]
    return document | {"version": version}


async def ensure(agent: Any, variant: str) -> None:
    live = None
    try:
        listing = await call(agent, "workflow_list_definitions", {})
        rows = [row for row in listing["definitions"] if row["name"] == NAME]
        rows.sort(key=lambda row: row["version"], reverse=True)
        live = next((row for row in rows if not row.get("deleted_at")), None)
        if live and live["version"] >= VERSION:
            report_mismatch(live, variant)
            return
        # A revoked definition keeps its number.
        version = max(VERSION, rows[0]["version"] + 1 if rows else 0)
        await call(agent, "workflow_define", {"spec": spec(variant, version)})
    except Exception as error:  # nobody awaits this task, so the log is the only witness
        effect = f"new runs get version {live['version']}" if live else "dispatch will not work"
        log.error("could not define %s, so %s: %r", NAME, effect, error)


async def call(agent: Any, name: str, arguments: dict[str, Any]) -> Any:
    async with asyncio.timeout(ANSWER_SECONDS):
        answer = await agent.execute_named_tool(
            name, arguments, session_id="feature-lifecycle", source="talon"
        )
    if not isinstance(answer, dict):
        answer = answer.to_dict()
    if answer.get("status") != "ok":
        raise Refusal(f"{name} answered: {answer.get('error')}")
    return answer.get("data")


def report_mismatch(row: dict[str, Any], wanted: str) -> None:
    live = next((it for it in VARIANTS if spec_hash(it, row) == row["spec_hash"]), "unknown")
    if live != wanted:
        level = logging.ERROR if wanted == "consent" else logging.WARNING
        log.log(level, "the live variant of %s is %s, but pipeline_mode is %s", NAME, live, wanted)


def spec_hash(variant: str, row: dict[str, Any]) -> str:
    signed = spec(variant, row["version"]) | {"author_did": row["author_did"]}
    del signed["author_sig"], signed["spec_hash"]
    text = json.dumps(signed, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
