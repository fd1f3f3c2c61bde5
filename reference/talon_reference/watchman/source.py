"""The registration of the signal `talon.alert`."""

from pathlib import Path
from typing import Any

from kestrel_sdk.features.contributions import WorkflowRegistration
from kestrel_sdk.signals import RateLimit, RedactionPolicy, SignalMode, SourceRegistration, Trust

from talon_reference.signal_names import ALERT_SOURCE
from talon_reference.waking import shown_in_chat


def workflow(owner: str) -> WorkflowRegistration:
    source = SourceRegistration(
        name=ALERT_SOURCE,
        schema=_checked,
        default_mode=SignalMode.COGNITION,
        allowed_modes=frozenset({SignalMode.COGNITION}),
        prompt_template=Path(__file__).with_name("wake.md"),
        trust=Trust.UNTRUSTED,
        sanitizer=_checked,
        # Alerts over the limit are refused, and so go together in a later wake.
        rate_limit=RateLimit(10, 60),
        log_redaction=RedactionPolicy(lambda _: ALERT_SOURCE),
        result_summary=shown_in_chat,
        retention_days=14,
    )
    return WorkflowRegistration(owner, "talon.alerts", _checked, (source,))


def _checked(payload: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(alerts := payload.get("alerts"), list):
        raise ValueError("the payload lacks alerts")
    return {"alerts": [str(alert) for alert in alerts]}
