"""Workflow specs. Whatever the simulated runner does not model is refused, never ignored."""

import graphlib
import hashlib
import json
from collections.abc import Iterable
from typing import Any

from talon_simulator._shapes import Shape, check
from talon_simulator.clock import DAY

Spec = dict[str, Any]

_SPEC_KEYS = {"name", "version", "stages", "edges", "triggers", "params_schema", "retention_days"}
_SIGNED_KEYS = {"author_did", "author_sig", "spec_hash"}
_STAGE_KEYS = {"name", "signal_source", "signal_mode", "params", "gate", "compensate"}
_STAGE_KEYS |= {"forbidden_modules", "irreversible", "non_deterministic", "read_only"}
_JSON_TYPES = {"string": str, "integer": int, "boolean": bool, "object": dict, "array": list}
_GATE_PARAMS: dict[str, Shape] = {
    "signal_status_ok": object,
    "consent_collect": {"scope": str},
    "await_signal": {
        "source": str,
        "timeout_seconds": int | float,
        "correlation_scope": str,
        "predicate": dict,
        "context": dict,
    },
}
_STAGE: Shape = {
    **dict.fromkeys(("name", "signal_source", "signal_mode", "compensate"), str),
    "params?": dict,
    "gate": {"type": str},
    "output_projection?": dict,
}
_SPEC: Shape = {
    "name": str,
    "version": int,
    "stages": [_STAGE],
    "edges": [{"kind": str, "from_stage": str}],
    "triggers?": [{"kind": str}],
    "params_schema?": {"required?": [str], "properties?": dict},
}
_PARAM_RULE: Shape = {"type?": str, "enum?": list, "minimum?": int | float}
_LONGEST_WAIT_S = 3650 * DAY
_EDGE_ENDS = ("to_stage", "true_stage", "false_stage")


class Refusal(Exception):
    """Workflows answers the call with this error."""


class Unsupported(Refusal):
    def __init__(self, what: str) -> None:
        super().__init__(f"the simulated host does not model {what}; try --host sovereign")


def _only(found: Iterable[Any], known: Iterable[str], what: str) -> None:
    if unknown := sorted(set(map(str, found)) - set(known)):
        raise Unsupported(f"the {what} {unknown[0]!r}")


def validate(spec: Spec) -> None:
    """The runner relies on everything in a spec that has passed."""
    _only(spec, _SPEC_KEYS | _SIGNED_KEYS, "spec key")
    check(spec, _SPEC, "the spec")
    _only((trigger["kind"] for trigger in spec.get("triggers") or []), ["manual"], "trigger")
    for name, rule in _param_rules(spec).items():
        check(rule, _PARAM_RULE, f"the rule for the param {name!r}")
    if not spec["stages"]:
        raise Refusal("the spec has no stages")
    for stage in spec["stages"]:
        _validate_stage(stage)
    _validate_edges(spec["edges"], [stage["name"] for stage in spec["stages"]])


def _validate_stage(stage: dict[str, Any]) -> None:
    _only(stage, {*_STAGE_KEYS, "output_projection"}, "stage key")
    _only([stage["signal_mode"]], ["action"], "signal mode")
    _only([stage["compensate"]], ["noop_idempotent", "compensate_record_only"], "compensation")
    check(list((stage.get("output_projection") or {}).values()), [str], "an output projection")
    kind, params = stage["gate"]["type"], stage["gate"].get("params")
    _only([kind], _GATE_PARAMS, "gate")
    check(params, _GATE_PARAMS[kind], f"the params of the gate {kind}")
    if kind == "await_signal":
        _only([params["correlation_scope"]], ["run"], "correlation scope")
        if abs(params["timeout_seconds"]) > _LONGEST_WAIT_S:
            raise Unsupported("a wait of more than ten years")
        check(list(params["context"].values()), [str], "the context of a gate")
        _validate_predicate(params["predicate"])


def _validate_predicate(predicate: dict[str, Any]) -> None:
    if "all" in predicate:
        check(predicate, {"all": [dict]}, "a predicate")
        for term in predicate["all"]:
            _validate_predicate(term)
        return
    _only([predicate.get("op")], ["eq", "in"], "predicate operator")
    operand: dict[str, Shape] = {"values": list} if predicate["op"] == "in" else {"value": object}
    check(predicate, {"path": str, **operand}, "a predicate")
    if isinstance(predicate.get("value"), dict):
        check(predicate["value"], {"context": str}, "the value of a predicate")


def _validate_edges(edges: list[dict[str, Any]], names: list[str]) -> None:
    for edge in edges:
        _only([edge["kind"]], ["sequential", "branch"], "edge")
        _only([edge.get("condition", "gate.passed")], ["gate.passed"], "branch condition")
        if strangers := [v for k, v in edge.items() if k.endswith("_stage") and v not in names]:
            raise Refusal(f"an edge names the unknown stage {strangers[0]!r}")
    followers = {edge["from_stage"]: _ends_of(edge) for edge in edges}
    if len(followers) < len(edges):
        raise Unsupported("two edges from one stage")
    try:
        graphlib.TopologicalSorter(followers).prepare()
    except graphlib.CycleError:
        raise Unsupported("edges that form a circle") from None


def _ends_of(edge: dict[str, Any]) -> list[str]:
    return [edge[key] for key in _EDGE_ENDS if key in edge]


def _param_rules(spec: Spec) -> dict[str, Any]:
    return (spec.get("params_schema") or {}).get("properties") or {}


def digest(spec: Spec) -> str:
    signed = {key: value for key, value in spec.items() if key not in ("author_sig", "spec_hash")}
    text = json.dumps(signed, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def check_params(spec: Spec, params: dict[str, Any]) -> None:
    """The part of JSON Schema that a pipeline uses. A target's environment may lack jsonschema."""
    schema = spec.get("params_schema") or {}
    if missing := [name for name in schema.get("required") or [] if name not in params]:
        raise Refusal(f"run params lack {missing[0]!r}")
    for name, rule in _param_rules(spec).items():
        if name in params and not _obeys(params[name], rule):
            raise Refusal(f"run param {name!r} does not match {rule}")


def _obeys(value: Any, rule: dict[str, Any]) -> bool:
    if type(value) is not _JSON_TYPES.get(rule.get("type") or "", type(value)):
        return False
    if rule.get("enum") is not None and value not in rule["enum"]:
        return False
    has_minimum = rule.get("minimum") is not None and isinstance(value, int | float)
    return not has_minimum or value >= rule["minimum"]


def first_stage(spec: Spec) -> str:
    targets = {name for edge in spec["edges"] for name in _ends_of(edge)}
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
        return all(matches(term, payload, params) for term in predicate["all"])
    found = point(payload, predicate["path"])
    if predicate["op"] == "in":
        return found in predicate["values"]
    wanted = predicate["value"]
    return bool(found == (point(params, wanted["context"]) if isinstance(wanted, dict) else wanted))
