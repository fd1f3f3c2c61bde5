"""The workflow `fleet_coding_pipeline`, as plain data."""

import hashlib
import json
from typing import Any

from talon_reference.config.model import PipelineMode
from talon_reference.workflows import PIPELINE

NAME = PIPELINE
VERSION = 3
CONSENT_SCOPE = "fleet_coding_pipeline_dispatch"
DEADLINE_S = 10 * 60 * 60
_TERMINAL = ["cancelled", "complete", "failed", "finished_unknown", "reject"]
_FLAGS = ("self_review", "skip_clarification", "demo_check", "eye_check")

Document = dict[str, Any]


def _stage(name: str, source: str, **overrides: Any) -> Document:
    return {
        "name": name,
        "signal_source": source,
        "signal_mode": "action",
        "params": {},
        "gate": {"type": "signal_status_ok", "params": {}},
        "compensate": "noop_idempotent",
        "forbidden_modules": [],
        "irreversible": False,
        "non_deterministic": False,
        "read_only": True,
    } | overrides


def _stages() -> list[Document]:
    scope = {"scope": CONSENT_SCOPE}
    own_job = {"op": "eq", "path": "/job_id", "value": {"context": "/job_id"}}
    wait = {
        "source": "talon.job_settled",
        "timeout_seconds": DEADLINE_S,
        "matcher_version": 1,
        "correlation_scope": "run",
        "predicate": {"all": [own_job, {"op": "in", "path": "/status", "values": _TERMINAL}]},
        "context": {key: f"/{key}" for key in ("job_id", "status", "disposition")},
    }
    consent = {"type": "consent_collect", "params": scope}
    return [
        _stage(
            "approve_dispatch", "fleet_coding_approval", params=scope, gate=consent, read_only=False
        ),
        _stage(
            "talon_run",
            "talon_pipeline_dispatch",
            params={"wait": False},
            compensate="compensate_record_only",
            irreversible=True,
            read_only=False,
            output_projection={f"/{key}": key for key in ("job_id", "log_path", "wait_ref")},
        ),
        _stage("await_talon_job", "talon_job_watch", gate={"type": "await_signal", "params": wait}),
        _stage("verify_ci", "fleet_ci_probe"),
        _stage("talon_job_timeout", "talon_job_timeout"),
    ]


def build(mode: PipelineMode, version: int = VERSION) -> Document:
    edges = [
        {"kind": "sequential", "from_stage": "approve_dispatch", "to_stage": "talon_run"},
        {"kind": "sequential", "from_stage": "talon_run", "to_stage": "await_talon_job"},
        {
            "kind": "branch",
            "from_stage": "await_talon_job",
            "condition": "gate.passed",
            "true_stage": "verify_ci",
            "false_stage": "talon_job_timeout",
        },
    ]
    first = 0 if mode == "consent" else 1
    properties = {
        "repo": {"type": "string"},
        **{key: {"type": "integer", "minimum": 1} for key in ("issue", "pr")},
        "mode": {"type": "string", "enum": ["claim", "iterate"]},
        **{flag: {"type": "boolean"} for flag in _FLAGS},
    }
    return {
        "name": NAME,
        "version": version,
        "stages": _stages()[first:],
        "edges": edges[first:],
        "triggers": [{"kind": "manual"}],
        "params_schema": {
            "type": "object",
            "required": ["repo"],
            "properties": properties,
            "additionalProperties": True,
        },
        "retention_days": 30,
        **dict.fromkeys(("author_did", "author_sig", "spec_hash"), ""),
    }


def hash_of(mode: PipelineMode, version: int, author: str) -> str:
    """As Workflows works it out. A listing tells the two variants apart by nothing else."""
    signed = build(mode, version) | {"author_did": author}
    del signed["author_sig"], signed["spec_hash"]
    return hashlib.sha256(
        json.dumps(signed, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()
