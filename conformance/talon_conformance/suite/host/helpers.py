"""What the cases of the daily dispatch share."""

from talon_conformance.suite.staging import require
from talon_conformance.vocabulary import REPO, Talon

DAILY_GRANTS = ["workflow_list_definitions", "workflow_define", "workflow_run", "talon_get_config"]


def for_the_daily_dispatch(cold: Talon) -> Talon:
    """Give an agent that has not booted all that its daily dispatch needs."""
    require("pipeline")
    setup = cold.agent.setup
    setup.scan_repos, setup.dispatches_daily = [REPO], True
    setup.grants = [*DAILY_GRANTS, "talon_health", "talon_pause"]
    cold.agent.config = (cold.agent.config or {}) | {"pipeline_mode": "autonomous"}
    return cold
