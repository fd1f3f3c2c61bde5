"""The agent's keys and token, and the setup step that collects the token."""

from pathlib import Path

import pytest

from talon_conformance.vocabulary import Row, Talon
from talon_simulator import calls

KEY = "ANTHROPIC_API_KEY"
BILLING = (
    *(KEY, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_API_KEY"),
    *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"),
)
CLAUDE = ("CLAUDECODE", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_AGENT_SDK_VERSION")
BILLED, NOT_BILLED = (True, f"value of {KEY}"), (False, None)
TOKEN_NAMES = pytest.mark.parametrize("name", ["GITHUB_TOKEN", "GH_TOKEN", "GITHUB_PAT"])
TYPED, OLD = "typed-by-the-operator", "entered-last-year"
BOTH = f"OTHER=1\nGITHUB_TOKEN={OLD}\nGITHUB_HUMAN_REVIEWER=octocat\n"


def rename_token(talon: Talon, name: str) -> Talon:
    talon.agent.environment[name] = talon.agent.environment.pop("GITHUB_TOKEN")
    return talon.boot()


def set_up(
    talon: Talon, env: Path, secret: str = TYPED, reviewer: str = "", check: bool = False
) -> Row:
    return talon.agent.ask(
        calls.SetupSteps(project_dir=str(env.parent), secret=secret, text=reviewer, check=check)
    )
