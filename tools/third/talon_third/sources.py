"""The signal sources that the feature registers with the host."""

from pathlib import Path
from typing import Any

from kestrel_sdk.signals import (
    RateLimit,
    RedactionPolicy,
    Signal,
    SignalMode,
    SourceRegistration,
    Trust,
)

from . import settled
from .stages import Stages

# A payload may quote an issue, so the host's log gets only the job's id.
REDACTION = RedactionPolicy(lambda payload: f"job {payload.get('job_id')}")

WAKE = SourceRegistration(
    name="talon.job_complete",
    schema=dict,
    default_mode=SignalMode.COGNITION,
    allowed_modes=frozenset({SignalMode.COGNITION}),
    prompt_template=Path(__file__).with_name("wake.md"),
    rate_limit=RateLimit(120, 600),
    log_redaction=REDACTION,
)


async def accept(signal: Signal) -> None:
    """The event only has to be admitted: the waiting run's gate reads it."""


def only_settled_keys(payload: dict[str, Any]) -> dict[str, Any]:
    return {key: payload[key] for key in ("job_id", "status", "disposition") if key in payload}


SETTLED = SourceRegistration(
    name=settled.SOURCE,
    schema=dict,
    default_mode=SignalMode.ARTIFACT,
    allowed_modes=frozenset({SignalMode.ARTIFACT}),
    artifact_handler=accept,
    trust=Trust.UNTRUSTED,
    sanitizer=only_settled_keys,
    rate_limit=RateLimit(120, 600),
    log_redaction=REDACTION,
)


def build(stages: Stages) -> tuple[SourceRegistration, ...]:
    handlers = {
        "fleet_coding_approval": stages.approve,
        "talon_pipeline_dispatch": stages.dispatch,
        "talon_job_watch": stages.arm,
        "fleet_ci_probe": stages.verify_ci,
        "talon_job_timeout": stages.time_out,
    }
    actions = (
        SourceRegistration(
            name=name,
            schema=dict,
            default_mode=SignalMode.ACTION,
            allowed_modes=frozenset({SignalMode.ACTION}),
            handler=handler,
            log_redaction=REDACTION,
        )
        for name, handler in handlers.items()
    )
    return (WAKE, SETTLED, *actions)
