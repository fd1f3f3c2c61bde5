"""The registration of the signal `talon.trigger_fired`."""

from pathlib import Path
from typing import Any

from kestrel_sdk.features.contributions import WorkflowRegistration
from kestrel_sdk.signals import (
    RateLimit,
    RedactionPolicy,
    SignalMode,
    SourceRegistration,
    Trust,
)

from talon_reference.signal_names import TRIGGER_SOURCE
from talon_reference.waking import shown_in_chat

Payload = dict[str, Any]
_KEYS = ("trigger_id", "name", "status", "lines", "exit_code", "note", "missed", "text")


def workflow(owner: str) -> WorkflowRegistration:
    source = SourceRegistration(
        name=TRIGGER_SOURCE,
        schema=_checked,
        default_mode=SignalMode.COGNITION,
        allowed_modes=frozenset({SignalMode.COGNITION}),
        prompt_template=Path(__file__).with_name("wake.md"),
        trust=Trust.UNTRUSTED,
        sanitizer=lambda payload: {key: payload[key] for key in _KEYS if key in payload},
        # A wake over the limit is refused, and so is tried again later.
        rate_limit=RateLimit(60, 600),
        log_redaction=RedactionPolicy(
            lambda payload: f"{TRIGGER_SOURCE} {payload.get('trigger_id')} {payload.get('status')}"
        ),
        result_summary=shown_in_chat,
        retention_days=14,
    )
    return WorkflowRegistration(owner, "talon.triggers", _checked, (source,))


def _checked(payload: Payload) -> Payload:
    for key in ("trigger_id", "status", "text"):
        if not isinstance(payload.get(key), str):
            raise ValueError(f"the payload lacks {key}")
    return payload
