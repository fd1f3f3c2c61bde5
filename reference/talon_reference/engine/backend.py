"""Which model provider a run uses, how it signs in, and the environment that follows."""

import os
from dataclasses import dataclass

from talon_reference import credentials
from talon_reference.config.model import Settings
from talon_reference.engine.host_keys import host_keys
from talon_reference.errors import Refusal

_LANES = {"claude": ("oauth", "api_key"), "codex": ("oauth",), "opencode": ("provider_config",)}
_CLAUDE_MODELS = ("opus", "sonnet", "haiku")
_MODEL_FLAGS = {"claude": "--model", "codex": "--codex-model", "opencode": "--opencode-model"}

# Left in place, any of these would silently turn a subscription's run into a billed one.
_BILLING = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_API_KEY"),
    *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"),
)
_CLAUDE_PREFIXES = ("CLAUDECODE", "CLAUDE_CODE_", "CLAUDE_AGENT_SDK_")


class PolicyRejected(Refusal):
    def __init__(self, message: str) -> None:
        super().__init__(message, state="talon_policy_rejected")


@dataclass(frozen=True)
class Backend:
    name: str
    model: str
    lane: str
    passed: tuple[str, ...] = ()
    """The operator's `pass_variables`."""

    def flags(self) -> list[str]:
        model = [_MODEL_FLAGS[self.name], self.model] if self.model else []
        return [*model, *(["--use-api-key"] if self.lane == "api_key" else [])]

    def withheld(self) -> list[str]:
        """The sign-in variables that this backend's run must not see."""
        names = {"oauth": _BILLING, "api_key": ("ANTHROPIC_AUTH_TOKEN",)}.get(self.lane, ())
        prefixes = () if self.name == "claude" else _CLAUDE_PREFIXES
        return sorted(key for key in os.environ if key in names or key.startswith(prefixes))

    def environment(self) -> dict[str, str]:
        if not (token := credentials.github_token()):
            raise PolicyRejected(credentials.NO_TOKEN)
        if self.lane == "api_key" and not os.environ.get("ANTHROPIC_API_KEY"):
            raise PolicyRejected("the api_key lane needs ANTHROPIC_API_KEY")
        withheld = {*self.withheld(), *host_keys(self.passed)}
        kept = {key: value for key, value in os.environ.items() if key not in withheld}
        if credentials.token_may_be_renewed():  # then what the agent started with is out of date
            kept = {key: value for key, value in kept.items() if key not in credentials.TOKEN_NAMES}
        return kept | {name: kept.get(name) or token for name in ("GH_TOKEN", "GITHUB_TOKEN")}


def choose_backend(
    settings: Settings, name: str | None = None, model: str | None = None, lane: str | None = None
) -> Backend:
    """What the caller stated, else the preference, which is only for the preferred backend."""
    preference, policy = settings.preference, settings.policy
    name = _one_of("backend", name or preference.default_backend, tuple(_LANES))
    if name == preference.default_backend:
        model, lane = model or preference.default_model, lane or preference.default_auth_lane
    lane = _one_of("auth_lane", lane or _LANES[name][0], ("oauth", "api_key", "provider_config"))
    if name not in policy.allowed_backends:
        raise PolicyRejected(f"backend {name} is not in [talon.policy] allowed_backends")
    if lane not in _LANES[name]:
        raise PolicyRejected(f"backend {name} takes auth_lane {' or '.join(_LANES[name])}")
    if lane == "api_key" and not policy.allow_api_billing:
        raise PolicyRejected("auth_lane api_key needs [talon.policy] allow_api_billing")
    model = _checked_model(name, (model or "").strip())
    return Backend(name, model, lane, tuple(policy.pass_variables))


def _one_of(key: str, given: str, known: tuple[str, ...]) -> str:
    if (word := given.strip().lower()) not in known:
        raise Refusal(
            f"{key} {given!r} is none of {', '.join(known)}", state="invalid_talon_runtime"
        )
    return word


def _checked_model(backend: str, model: str) -> str:
    if backend == "claude":
        if (model := model.lower() or "opus") not in _CLAUDE_MODELS:
            raise PolicyRejected(f"model {model!r} is none of {', '.join(_CLAUDE_MODELS)}")
    elif model.startswith("-") or not model.isprintable():
        raise PolicyRejected(f"model {model!r} is no model name")
    return model
