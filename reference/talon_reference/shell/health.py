"""`talon-reference health`, which is the tool `talon_health` for each agent that uses Talon."""

import argparse
import asyncio
from typing import Any

from talon_reference.config.document import read_toml
from talon_reference.config.model import FeatureConfig
from talon_reference.config.source import STORED_NAME, validated
from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.shell import output
from talon_reference.shell.owners import NotFound, Owner
from talon_reference.tools.daily_dispatch import ASKED_OF_THE_HOST
from talon_reference.tools.health import HealthTools


def run(owners: list[Owner], options: argparse.Namespace) -> int:
    if not (agents := [owner for owner in owners if owner.agent_directory]):
        raise NotFound("only an agent has a health check")
    reports = [_report(agent) for agent in list(filter(_uses_talon, agents)) or agents]
    # Of several agents, one is the dispatcher. That the others are not is no fault.
    reports = [it for it in reports if it.get("status") != "not_dispatcher"] or reports
    if options.json:
        output.write_json({"agents": reports, "not_checked": ASKED_OF_THE_HOST})
    else:
        for report in reports:
            output.write(f"{report['agent']}: {report['message']}\n")
        output.write(f"Only talon_health, in chat, checks the {', '.join(ASKED_OF_THE_HOST)}.\n")
    if not all(report["healthy"] for report in reports):
        return 1
    return 3 if any(report["warnings"] for report in reports) else 0


def _declared(agent: Owner) -> FeatureConfig | None:
    """What the host gives the feature at each start."""
    match read_toml(path := agent.state / "kestrel.toml")[1]:
        case {"features": {"talon": {"config": dict(values)}}}:
            return validated(FeatureConfig, values, path, "features.talon.config")
    return None


def _uses_talon(agent: Owner) -> bool:
    try:
        return (agent.state / STORED_NAME).exists() or _declared(agent) is not None
    except Refusal:  # which its report will show
        return True


def _report(agent: Owner) -> dict[str, Any]:
    try:
        declared = _declared(agent)
    except Refusal as refusal:
        failure = {"healthy": False, "status": "configuration_error", "error": str(refusal)}
        return {"agent": agent.name, "message": str(refusal), **failure}
    # An agent keeps what it was last given, and goes by that until it restarts.
    has_started = (agent.state / STORED_NAME).exists()
    tools = HealthTools()
    tools.talon = Coordinator(agent.as_agent(None if has_started else declared))
    result = asyncio.run(tools.talon_health())
    said = result.error or result.confirmation
    report: dict[str, Any] = {"agent": agent.name, "message": said, **(result.data or {})}
    if has_started and declared and _differs(declared, tools.talon):
        note = "The agent's kestrel.toml has other values, which apply from its next start."
        report["message"] = f"{report['message']} {note}"
        report["warnings"] = [*report.get("warnings", []), note]
    return report


def _differs(declared: FeatureConfig, talon: Coordinator) -> bool:
    try:
        return declared.model_dump() != talon.configuration.feature().model_dump()
    except Refusal:
        return True
