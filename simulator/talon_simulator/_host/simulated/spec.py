"""Workflow specs. Whatever the simulated runner does not model is refused, never ignored."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

Spec = dict[str, Any]

_SPEC_KEYS = {"name", "version", "stages", "edges", "triggers", "params_schema", "retention_days"}
_SIGNED_KEYS = {"author_did", "author_sig", "spec_hash"}
_STAGE_KEYS = {"name", "signal_source", "signal_mode", "params", "gate", "compensate"}
_STAGE_KEYS |= {"forbidden_modules", "irreversible", "non_deterministic", "read_only"}
_JSON_TYPES = {"string": str, "integer": int, "boolean": bool, "object": dict, "array": list}


class Unsupported(ValueError):
    def __init__(self, what: str) -> None:
        super().__init__(f"the simulated host does not model {what}; try --host sovereign")


def _only(found: Iterable[Any], known: Iterable[Any], what: str) -> None:
    if unknown := sorted(map(str, set(found) - set(known))):
        raise Unsupported(f"the {what} {unknown[0]!r}")


def validate(spec: Spec) -> None:
    _only(spec, _SPEC_KEYS | _SIGNED_KEYS, "spec key")
    _only((trigger["kind"] for trigger in spec.get("triggers", [])), ["manual"], "trigger")
    names = [stage["name"] for stage in spec["stages"]]
    for stage in spec["stages"]:
        _only(stage, {*_STAGE_KEYS, "output_projection"}, "stage key")
        _only([stage["signal_mode"]], ["action"], "signal mode")
        _only([stage["compensate"]], ["noop_idempotent", "compensate_record_only"], "compensation")
        gate = stage["gate"]
        _only([gate["type"]], ["signal_status_ok", "consent_collect", "await_signal"], "gate")
        if gate["type"] == "await_signal":
            _only([gate["params"]["correlation_scope"]], ["run"], "correlation scope")
            matches(gate["params"]["predicate"], {}, {})
    for edge in spec["edges"]:
        _only([edge["kind"]], ["sequential", "branch"], "edge")
        _only([edge.get("condition", "gate.passed")], ["gate.passed"], "branch condition")
        if strangers := [v for k, v in edge.items() if k.endswith("_stage") and v not in names]:
            raise ValueError(f"an edge names the unknown stage {strangers[0]!r}")
    if len({edge["from_stage"] for edge in spec["edges"]}) < len(spec["edges"]):
        raise Unsupported("two edges from one stage")


def digest(spec: Spec) -> str:
    signed = {key: value for key, value in spec.items() if key not in ("author_sig", "spec_hash")}
    text = json.dumps(signed, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def check_params(spec: Spec, params: dict[str, Any]) -> None:
    """The part of JSON Schema that a pipeline uses. A target's environment may lack jsonschema."""
    schema = spec.get("params_schema") or {}
    if missing := [name for name in schema.get("required", []) if name not in params]:
        raise ValueError(f"run params lack {missing[0]!r}")
    for name, rule in schema.get("properties", {}).items():
        if name not in params:
            continue
        value = params[name]
        if (
            type(value) is not _JSON_TYPES.get(rule.get("type"), type(value))
            or value not in rule.get("enum", [value])
            or value < rule.get("minimum", value)
        ):
            raise ValueError(f"run param {name!r} does not match {rule}")


def first_stage(spec: Spec) -> str:
    targets = {edge.get(key) for edge in spec["edges"] for key in edge if key != "from_stage"}
    return next(str(stage["name"]) for stage in spec["stages"] if stage["name"] not in targets)


def next_stage(spec: Spec, name: str, passed: bool) -> str | None:
    edge: dict[str, str] = next((e for e in spec["edges"] if e["from_stage"] == name), {})
    return edge.get("to_stage") or edge.get("true_stage") if passed else edge.get("false_stage")


def point(document: Any, pointer: str) -> Any:
    """Follow a JSON pointer; None where it leads nowhere."""
    for part in pointer.split("/")[1:]:
        document = document.get(part) if isinstance(document, dict) else None
    return document


def matches(predicate: dict[str, Any], payload: dict[str, Any], params: dict[str, Any]) -> bool:
    if "all" in predicate:
        # Every term is evaluated, so that `validate` meets each operator.
        verdicts = [matches(term, payload, params) for term in predicate["all"]]
        return all(verdicts)
    _only([predicate.get("op")], ["eq", "in"], "predicate operator")
    found = point(payload, predicate["path"])
    if predicate["op"] == "in":
        return found in predicate["values"]
    wanted = predicate["value"]
    return bool(found == (point(params, wanted["context"]) if isinstance(wanted, dict) else wanted))
