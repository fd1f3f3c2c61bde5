"""Which workflow specs Workflows accepts. tests/releases/test_specs.py holds these rules to it."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from talon_simulator.clock import DAY

Rule = Callable[[Any], object]
Fields = dict[str, Rule]
"""By key. A key that ends in `?` may be left out."""


class Refusal(Exception):
    """Workflows answers the call with this error."""


def _text(pattern: str) -> Rule:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value, re.DOTALL)


def _one_of(*words: str) -> Rule:
    return lambda value: isinstance(value, str) and value in words


def _typed(kind: type) -> Rule:
    return lambda value: type(value) is kind


def _count(most: float = math.inf) -> Rule:
    return lambda value: type(value) is int and 1 <= value <= most


def _list(item: Rule, fewest: int = 0, most: float = math.inf) -> Rule:
    return lambda it: isinstance(it, list) and fewest <= len(it) <= most and all(map(item, it))


def _table(key: Rule, value: Rule) -> Rule:
    return lambda it: (
        isinstance(it, dict) and len(it) <= 16 and all(key(k) and value(v) for k, v in it.items())
    )


def _pointer(value: Any) -> bool:
    return bool(_text("(/([^~/]|~[01])*){0,32}")(value)) and len(value) <= 256


def _operand(value: Any) -> bool:
    if isinstance(value, dict):
        return value.keys() == {"context"} and _pointer(value["context"])
    return len(value) <= 1024 if isinstance(value, str) else not isinstance(value, list)


_NAME, _SOURCE = _text(r"[a-zA-Z_][a-zA-Z0-9_.-]*\n?"), _text(r"(?a)\w[\w.:@~+%/=-]*\n?")
_OBJECT, _FLAG, _WORDS = _typed(dict), _typed(bool), _text(r"\s*\S.*")
_TRIMMED, _DID = _text(r"\S([^\r\n]*\S)?"), _text(r"did:[a-z0-9]+:\S+")
_RESERVED_PARAM = "workflow_(execution|run_id|stage_name|attempt_number|idempotency_key)"
_NORMALIZE = _one_of("none", "trim_casefold")
_TERMS: dict[str, Fields] = {
    "exists": {"path": _pointer},
    "eq": {"path": _pointer, "normalize?": _NORMALIZE, "value": _operand},
    "in": {"path": _pointer, "normalize?": _NORMALIZE, "values": _list(_operand, 1, 32)},
}
_GATES: dict[str, Fields] = {
    "signal_status_ok": {},
    "constitution_echo_verified": {},
    "consent_collect": {"scope": _TRIMMED},
    "await_signal": {
        "source": _SOURCE,
        "timeout_seconds": _count(31 * DAY),
        "matcher_version": _count(1),
        "predicate": _OBJECT,
        "correlation_scope?": _one_of("run", "agent"),
        "context?": _table(_NAME, _pointer),
    },
    # Of these, which no run here can pass, only what they require is checked.
    "tests_pass": {"suite": _WORDS},
    "lint_clean": {"scopes": _list(_WORDS, 1)},
    "ci_green": {"repo": _text(r"(?a)[\w.-]+/[\w.-]+"), "branch": _WORDS},
    "signature_collected": {"did": _DID},
    "council_approve": {"quorum": _count(), "timeout": _count()},
    "constitutional_boundary_clean": {"forbidden_modules": _list(_typed(str), 1)},
    "red_team_clear": {"prompt_pack_constraint": _WORDS, "reviewer_pool": _list(_TRIMMED, 2)},
    "script": {
        "language": _one_of("bash", "python"),
        "src_hash": _text("sha256:[0-9a-f]{64}"),
        "signing_did": _DID,
        **dict.fromkeys(("signature", "sandbox"), _WORDS),
    },
}
_STAGE: Fields = {
    "name": _NAME,
    "signal_source": _SOURCE,
    "signal_mode": _one_of("action", "artifact", "cognition"),
    "compensate": _SOURCE,
    **dict.fromkeys(("params?", "gate?"), _OBJECT),
    "forbidden_modules?": _list(_typed(str)),
    **dict.fromkeys(("irreversible?", "non_deterministic?", "read_only?"), _FLAG),
    "include_execution_context?": _FLAG,
    "output_projection?": _table(_pointer, lambda it: _NAME(it) and not _text(_RESERVED_PARAM)(it)),
}
_EDGES: dict[str, Fields] = {
    "sequential": {"to_stage": _NAME},
    "branch": {"condition": _WORDS, "true_stage": _NAME, "false_stage": _NAME},
    "parallel": {
        "stages": _list(_NAME, 2),
        "join_strategy": _one_of("all", "any", "first_success"),
    },
    "subworkflow": {"subworkflow_name": _NAME, "subworkflow_version": _count()},
}
_SPEC: Fields = {
    "name": _NAME,
    "version": _count(),
    "stages": _list(_OBJECT, 1),
    **dict.fromkeys(("edges?", "triggers?"), _list(_OBJECT)),
    "params_schema?": _OBJECT,
    "retention_days?": lambda it: it is None or _count()(it),
    **dict.fromkeys(("author_did?", "author_sig?", "spec_hash?"), _typed(str)),
}


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Refusal(otherwise)


def _check(value: dict[str, Any], fields: Fields, what: str, *, is_open: bool = False) -> None:
    for spelling, rule in fields.items():
        if (key := spelling.removesuffix("?")) in value:
            _require(rule(value[key]), f"{what} cannot have the {key} {value[key]!r:.200}")
        else:
            _require(key != spelling, f"{what} lacks {key}")
    if not is_open and (others := value.keys() - {key.removesuffix("?") for key in fields}):
        raise Refusal(f"{what} has the unknown key {min(others)!r}")


def _check_kind(value: dict[str, Any], key: str, kinds: dict[str, Fields], shared: Fields) -> None:
    _check(value, {key: _one_of(*kinds)}, "an edge or a predicate", is_open=True)
    _check(value, {key: _WORDS, **shared, **kinds[value[key]]}, f"the {value[key]!r} one")


def validate(spec: dict[str, Any]) -> None:
    _check(spec, _SPEC, "the spec")
    gates = {}
    for stage in spec["stages"]:
        _check(stage, _STAGE, "a stage")
        _require(stage["name"] not in gates, f"two stages are called {stage['name']}")
        gates[stage["name"]] = _gate_of(stage)
        _validate_effects(stage, gates[stage["name"]])
    for edge in spec.get("edges", []):
        _check_kind(edge, "kind", _EDGES, {"from_stage": _NAME, "params?": _OBJECT})
        for name in [
            *(v for k, v in edge.items() if k.endswith("_stage")),
            *edge.get("stages", []),
        ]:
            _require(name in gates, f"an edge names the unknown stage {name!r}")
        if edge["kind"] == "branch":
            _require(
                (edge["condition"] == "gate.passed")
                == (gates[edge["from_stage"]] == "await_signal"),
                "a branch has the condition gate.passed exactly if its stage awaits a signal",
            )
    for trigger in spec.get("triggers", []):
        # Whether Workflows takes another kind depends on the agent's scheduler and sources.
        _check(trigger, {"kind": _one_of("manual"), "params?": _OBJECT}, "a simulated trigger")


def _gate_of(stage: dict[str, Any]) -> str:
    gate = stage.get("gate", {"type": "signal_status_ok"})
    _check(gate, {"type": _one_of(*_GATES), "params?": _OBJECT}, "a gate")
    kind, params = str(gate["type"]), gate.get("params", {})
    _check(params, _GATES[kind], f"the gate {kind}", is_open=kind != "await_signal")
    if kind == "await_signal":
        _require(len(list(_terms(params["predicate"]))) <= 32, "a predicate has over 32 parts")
    return kind


def _terms(predicate: dict[str, Any], depth: int = 1) -> Iterator[dict[str, Any]]:
    _require(depth <= 4, "a predicate is nested more than 4 deep")
    yield predicate
    if list(predicate) in (["all"], ["any"]):
        _check(predicate, dict.fromkeys(predicate, _list(_OBJECT, 1)), "a predicate")
        for term in next(iter(predicate.values())):
            yield from _terms(term, depth + 1)
    else:
        _check_kind(predicate, "op", _TERMS, {})


def _validate_effects(stage: dict[str, Any], gate: str) -> None:
    about = f"the stage {stage['name']}"
    if stage["compensate"] == "noop_idempotent" and gate != "consent_collect":
        is_harmless = stage["signal_mode"] == "action" and stage.get("read_only")
        _require(is_harmless, f"{about} is noop_idempotent, so it must be a read-only action")
    _require(
        stage.get("irreversible", False) == (stage["compensate"] == "compensate_record_only"),
        f"{about} must be irreversible exactly if it is compensate_record_only",
    )
    params = list(stage.get("output_projection", {}).values())
    _require(len(set(params)) == len(params), f"{about} projects into one param twice")
    waits = gate in ("await_signal", "consent_collect", "council_approve")
    _require(not (params and waits), f"{about} waits at its gate, so it can project nothing")
