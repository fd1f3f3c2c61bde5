"""The simulated host defines exactly those workflow specs that real Workflows does."""

import copy
import json
import random

import pytest

from checkout import ROOT
from support import world_of

pytestmark = pytest.mark.releases
STORED = [json.loads(it.read_bytes()) for it in sorted((ROOT / "fixtures/workflows").iterdir())]
VALUES = [
    *(None, True, False, 0, 1, 2, -1, 1.5, 10**7, [], {}, ["x"], [{}], {"x": 1}),
    *("", " ", "x", "two words", "1st", "a.b-c", "é", "x" * 300, "/x", "/a/~2", "did:web:x"),
    *("action", "artifact", "cognition", "noop_idempotent", "compensate_record_only"),
    *("signal_status_ok", "await_signal", "consent_collect", "ci_green", "tests_pass"),
    *("sequential", "branch", "parallel", "gate.passed", "talon_run", "verify_ci"),
    *("run", "agent", "eq", "in", "exists", "trim_casefold", "workflow_run_id"),
    {"op": "exists", "path": "/x"},
    {"any": [{"op": "in", "path": "/x", "values": [1, {"context": "/y"}]}]},
    {"type": "tests_pass", "params": {"suite": "unit"}},
    {"type": "ci_green", "params": {"repo": "acme/kite", "branch": "main"}},
    {"type": "consent_collect", "params": {"scope": "x"}},
    {"kind": "parallel", "from_stage": "talon_run", "stages": ["verify_ci", "talon_run"]},
    {"kind": "manual"},
]
KEYS = [
    *("stranger", "params", "gate", "context", "normalize", "retention_days", "read_only"),
    *("irreversible", "output_projection", "include_execution_context", "correlation_scope"),
]


def places_in(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def generated(number):
    """A spec that a release has stored, with one or two parts dropped, replaced or added."""
    chance = random.Random(number)
    spec = copy.deepcopy(chance.choice(STORED)) | {"name": f"spec_{number}"}
    for _ in range(chance.choice([1, 1, 1, 2])):
        holder, key = chance.choice(list(places_in(spec)))
        value = copy.deepcopy(chance.choice(VALUES))
        match chance.choice(["drop", "replace", "replace", "add"]):
            case "drop":
                del holder[key]
            case "replace":
                holder[key] = value
            case "add" if isinstance(holder, dict):
                holder[chance.choice(KEYS)] = value
            case "add":
                holder.append(chance.choice([value, copy.deepcopy(holder[key])]))
    return spec


def test_both_hosts_accept_the_same_of_500_specs():
    specs, answers = [generated(number) for number in range(500)], []
    for host in ("simulated", "sovereign"):
        with world_of("reference", host) as world:
            world.agent.boot()
            answers.append([world.agent.tool("workflow_define", spec=spec) for spec in specs])
    different = [
        f"{number}: {ours.error or 'accepted'} / {theirs.error or 'accepted'}"
        for number, (ours, theirs) in enumerate(zip(*answers, strict=True))
        if (ours.status == "ok") != (theirs.status == "ok")
    ]
    assert not different, "\n".join(different)
    assert 100 <= sum(answer.status == "ok" for answer in answers[1]) <= 400
