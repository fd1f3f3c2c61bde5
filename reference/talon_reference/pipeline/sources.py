"""The signal sources that the feature contributes, grouped by workflow."""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

from kestrel_sdk.features.contributions import WorkflowRegistration
from kestrel_sdk.signals import RateLimit, RedactionPolicy, SignalMode, SourceRegistration, Trust

from talon_reference.errors import Refusal
from talon_reference.pipeline import spec
from talon_reference.pipeline.stages import Handler, Payload, Stages
from talon_reference.signal_names import COMPLETE_SOURCE, SETTLED_SOURCE
from talon_reference.text import redact
from talon_reference.waking import shown_in_chat

_SETTLED_KEYS = ("job_id", "status", "disposition")


def workflows(owner: str, stages: Stages) -> tuple[WorkflowRegistration, ...]:
    wake = _source(
        COMPLETE_SOURCE,
        SignalMode.COGNITION,
        RateLimit(120, 600),
        schema=_having("job_id", "status"),
        prompt_template=Path(__file__).with_name("wake.md"),
        coalescing_window=timedelta(seconds=60),
        result_summary=shown_in_chat,
        retention_days=14,
    )
    settled = _source(
        SETTLED_SOURCE,
        SignalMode.ARTIFACT,
        RateLimit(120, 600),
        schema=_having(*_SETTLED_KEYS),
        artifact_handler=_acknowledge,
        trust=Trust.UNTRUSTED,
        sanitizer=lambda payload: {key: payload.get(key) for key in _SETTLED_KEYS},
    )
    dispatch = _stage("talon_pipeline_dispatch", RateLimit(10, 60), stages, stages.dispatch)
    handlers = {
        "fleet_coding_approval": stages.approval,
        "talon_job_watch": stages.watch,
        "fleet_ci_probe": stages.verify_ci,
        "talon_job_timeout": stages.timeout,
    }
    fleet = tuple(_stage(name, RateLimit(30, 240), stages, it) for name, it in handlers.items())
    return (
        WorkflowRegistration(owner, "talon.job_completion", _acknowledge, (wake, settled)),
        WorkflowRegistration(owner, "talon.pipeline", stages.dispatch, (dispatch,)),
        WorkflowRegistration(owner, spec.NAME, spec.build, fleet),
    )


def _stage(name: str, limit: RateLimit, stages: Stages, handler: Handler) -> SourceRegistration:
    async def masked(payload: Payload) -> Payload:
        try:
            return dict(redact(await stages.watched(handler, payload)))
        except Exception as error:  # its text becomes the run's reason
            if (shown := redact(str(error))) != str(error):
                raise Refusal(shown) from None
            raise

    return _source(name, SignalMode.ACTION, limit, handler=masked)


def _source(name: str, mode: SignalMode, limit: RateLimit, **details: Any) -> SourceRegistration:
    def summarize(payload: Payload) -> str:
        shown = ("repo", "issue", "pr", "job_id", "status")
        return " ".join([name, *(f"{key}={payload[key]}" for key in shown if key in payload)])

    return SourceRegistration(
        name=name,
        default_mode=mode,
        allowed_modes=frozenset({mode}),
        rate_limit=limit,
        log_redaction=RedactionPolicy(summarize),
        **{"schema": dict, **details},
    )


def _having(*keys: str) -> Callable[[Payload], Payload]:
    def check(payload: Payload) -> Payload:
        if missing := [key for key in keys if not isinstance(payload.get(key), str)]:
            raise ValueError(f"the payload lacks {', '.join(missing)}")
        return payload

    return check


async def _acknowledge(signal: Any) -> Payload:
    """The event matters only to the run that waits for it."""
    return dict(signal.payload)
