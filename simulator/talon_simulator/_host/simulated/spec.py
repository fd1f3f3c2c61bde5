"""Reads stored specs. What the simulated runner does not model is refused, never ignored."""

import graphlib
import hashlib
import json
from collections.abc import Iterable
from typing import Any

from talon_simulator._host.simulated.spec_rules import Refusal
from talon_simulator._shapes import Shape, check

Spec = dict[str, Any]

_JSON_TYPES = {"string": str, "integer": int, "boolean": bool, "object": dict, "array": list}
_SCHEMA: Shape = {"required?": [str], "properties?": dict}
_PARAM_RULE: Shape = {"type?": str, "enum?": list, "minimum?": int | float}
_EDGE_ENDS = ("to_stage", "true_stage", "false_stage")


class Unsupported(Refusal):
    def __init__(self, what: str) -> None:
        super().__init__(f"the simulated host does not model {what}; try --host sovereign")


def _only(found: Iterable[Any], known: Iterable[str], what: str) -> None:
    if unknown := sorted(set(map(str, found)) - set(known)):
        raise Unsupported(f"the {what} {unknown[0]!r}")


def with_defaults(spec: Spec) -> Spec:
    """Of a valid spec: what it leaves out is filled in, as the runner expects."""
    stages = [{"gate": {"type": "signal_status_ok"}} | stage for stage in spec["stages"]]
    for stage in stages:
        if stage["gate"]["type"] == "await_signal":
            params = {"correlation_scope": "run", "context": {}} | stage["gate"]["params"]
            stage["gate"] = stage["gate"] | {"params": params}
    return {"edges": []} | spec | {"stages": stages}


def refuse_if_not_modelled(spec: Spec) -> None:
    """The runner relies on everything in a spec that has passed."""
    check(spec.get("params_schema", {}), _SCHEMA, "the params_schema")
    for name, rule in _param_rules(spec).items():
        check(rule, _PARAM_RULE, f"the rule for the param {name!r}")
    for stage in spec["stages"]:
        gate = stage["gate"]
        _only([stage["signal_mode"]], ["action"], "signal mode")
        _only([stage["compensate"]], ["noop_idempotent", "compensate_record_only"], "compensation")
        _only([gate["type"]], ["signal_status_ok", "consent_collect", "await_signal"], "gate")
        if stage.get("include_execution_context"):
            raise Unsupported("include_execution_context")
        if gate["type"] == "await_signal":
            _only([gate["params"]["correlation_scope"]], ["run"], "correlation scope")
    _refuse_other_edges(spec["edges"])


def _refuse_other_edges(edges: list[dict[str, Any]]) -> None:
    for edge in edges:
        _only([edge["kind"]], ["sequential", "branch"], "edge")
        _only([edge.get("condition", "gate.passed")], ["gate.passed"], "branch condition")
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


def point(document: Any, pointer: str, nowhere: Any = None) -> Any:
    """Follow a JSON pointer."""
    for part in pointer.split("/")[1:]:
        if not (isinstance(document, dict) and part in document):
            return nowhere
        document = document[part]
    return document


def matches(predicate: dict[str, Any], payload: dict[str, Any], params: dict[str, Any]) -> bool:
    for key, combine in (("all", all), ("any", any)):
        if key in predicate:
            return combine(matches(term, payload, params) for term in predicate[key])
    found = point(payload, predicate["path"])
    if predicate["op"] == "exists":
        return found is not None

    def normal(value: Any) -> Any:
        is_folded = predicate.get("normalize") == "trim_casefold" and isinstance(value, str)
        return value.strip().casefold() if is_folded else value

    operands = predicate["values"] if predicate["op"] == "in" else [predicate["value"]]
    wanted = [point(params, it["context"]) if isinstance(it, dict) else it for it in operands]
    return normal(found) in map(normal, wanted)
