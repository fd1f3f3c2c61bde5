"""Who does the work, and who pays."""

from dataclasses import dataclass
from typing import Any

from . import arguments
from .errors import Refusal

LANES = {"claude": ("oauth", "api_key"), "codex": ("oauth",), "opencode": ("provider_config",)}
CLAUDE_MODELS = ("opus", "sonnet", "haiku")
BILLING_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_API_KEY",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
)
CLAUDE_PREFIXES = ("CLAUDECODE", "CLAUDE_CODE_", "CLAUDE_AGENT_SDK_")


@dataclass(frozen=True)
class Backend:
    name: str
    model: str | None
    lane: str

    def flags(self) -> list[str]:
        flags = ["--backend", self.name]
        if self.model:
            flags += ["--model" if self.name == "claude" else f"--{self.name}-model", self.model]
        if self.lane == "api_key":
            flags.append("--use-api-key")
        return flags

    def withholds(self, variable: str) -> bool:
        if self.name != "claude" and variable.startswith(CLAUDE_PREFIXES):
            return True
        if self.lane == "api_key":
            return variable == "ANTHROPIC_AUTH_TOKEN"
        return self.lane == "oauth" and variable in BILLING_VARIABLES


def known_backend(key: str, name: Any) -> str:
    if not isinstance(name, str) or name not in LANES:
        raise Refusal(f"{key} must be among {', '.join(LANES)}, not {name!r}")
    return name


def choose(
    policy: dict[str, Any],
    preference: dict[str, Any],
    name: str | None = None,
    model: str | None = None,
    lane: str | None = None,
) -> Backend:
    name = known_backend("backend", preference["default_backend"] if name is None else name)
    if name not in policy["allowed_backends"]:
        raise Refusal(f"the policy's allowed_backends leaves out {name}")
    if name == preference["default_backend"]:
        model = preference["default_model"] if model is None else model
        lane = preference["default_auth_lane"] if lane is None else lane
    if model is not None:
        arguments.text("model", model)
    if name == "claude":
        model = model or "opus"
        if model not in CLAUDE_MODELS:
            raise Refusal(f"claude's models are {', '.join(CLAUDE_MODELS)}, not {model!r}")
    lane = LANES[name][0] if lane is None else lane
    if lane not in LANES[name]:
        raise Refusal(f"{name}'s auth lanes are {', '.join(LANES[name])}, not {lane!r}")
    if lane == "api_key" and not policy["allow_api_billing"]:
        raise Refusal("the lane api_key needs the policy allow_api_billing")
    return Backend(name, model, lane)
