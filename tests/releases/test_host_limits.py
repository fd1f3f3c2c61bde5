"""The limits and controls of Workflows and of the wait poller are the same on both hosts."""

import contextlib
from dataclasses import replace

import pytest

from mutants.judge import PACKAGE, edited_copy
from talon_conformance.targets.resolve import resolve
from talon_conformance.vocabulary import REPO, Run, Talon, succeeded
from talon_simulator import calls
from talon_simulator.clock import MINUTE
from talon_simulator.events import StageLeft
from talon_simulator.simulator import Simulator

pytestmark = pytest.mark.releases
APPROVAL = '        return {"scope": spec.CONSENT_SCOPE}\n'
# A stage that does what its params say.
OBEYS = """        from kestrel_sdk.signals import Signal, SignalMode
        host = self._talon.host
        await asyncio.sleep(payload.get("sleeps", 0))
        if payload.get("publishes"):
            event = dict.fromkeys(("job_id", "status", "disposition", "repo"), "x" * payload["publishes"])
            run = host.workflow_stage().run_id
            signal = Signal("talon.job_settled", "event", SignalMode.ARTIFACT, event, host.did, session_id=run)
            await (await host.get("dispatcher").enqueue_signal(signal)).wait_for_durable_admission()
        if payload.get("audits"):
            await host.feature("SecurityFeature").permission_store.log_decision("a", "b", "c", "d")
        return {"empty": None}
"""  # noqa: E501
WAIT = {
    "source": "talon.job_settled",
    "timeout_seconds": 60,
    "matcher_version": 1,
    "correlation_scope": "run",
    "predicate": {"op": "exists", "path": "/job_id"},
    "context": {key: f"/{key}" for key in ("job_id", "status", "disposition", "absent")},
}
WRITING = {"read_only": False, "irreversible": True, "compensate": "compensate_record_only"}


def run_stage(talon, version=1, **keys):
    stage = {"name": "only", "signal_source": "fleet_coding_approval", "signal_mode": "action"}
    stage |= {"compensate": "noop_idempotent", "read_only": True}
    spec = {"name": "own", "version": version, "stages": [stage | keys], "edges": []}
    if "gate" in keys:
        spec["stages"] += [stage | {"name": "then"}, stage | {"name": "else"}]
        ends = {"true_stage": "then", "false_stage": "else", "condition": "gate.passed"}
        spec["edges"] = [{"kind": "branch", "from_stage": "only", **ends}]
    succeeded(talon.tool("workflow_define", spec=spec), "the definition")
    return Run(talon, succeeded(talon.tool("workflow_run", name="own"), "the run")["run_id"], 0)


def ending(run):
    run.talon.world.advance(2 * MINUTE)
    params = run.state["params"]
    # The names of the tables that a read-only stage wrote are the host's own.
    reason = run.reason.partition(":durable_")[0]
    context = params.get("await_signal", {}).get("only", {}).get("payload")
    return run.status, reason, run.stages, params.get("kept", "unset"), context and sorted(context)


def stage_with(**keys):
    return lambda talon: ending(run_stage(talon, **keys))


def awaiting(length):
    gate = {"type": "await_signal", "params": WAIT}
    return stage_with(params={"publishes": length}, gate=gate, **WRITING)


def third_stage_in_an_hour(talon):
    return [ending(run_stage(talon, version)) for version in (1, 2, 3)]


def deliveries(job):
    keys = ("retry", "previous_status")
    return [[wake.payload[f"delivery_{key}"] for key in keys] for wake in job.wakes]


def two_wakes_at_once(talon):
    jobs = [talon.claim(issue) for issue in (1, 2)]
    for job in jobs:
        job.engine.finish()
    talon.world.advance(10 * MINUTE)
    return sorted(deliveries(job) for job in jobs)


def failing_wakes(times):
    def play(talon):
        job = talon.claim()
        talon.agent.ask(calls.FailWakes(times))
        job.engine.finish()
        talon.world.advance(25 * MINUTE)
        return deliveries(job)

    return play


def cancelled_while(**keys):
    def play(talon):
        run = run_stage(talon, **keys)
        talon.world.advance(5)
        answer = talon.tool("workflow_cancel", run_id=run.id)
        left = ending(run)[0], len(talon.world.trace.of(StageLeft))
        return answer.status, left, talon.tool("workflow_cancel", run_id=run.id).status

    return play


def retried(**keys):
    def play(talon):
        run = run_stage(talon, params={"sleeps": 9, "timeout_seconds": 5}, **keys)
        ending(run)
        answer = talon.tool("workflow_remediate", run_id=run.id, stage="only", action="retry")
        return answer.status, ending(run)

    return play


SITUATIONS = {
    "timeout": stage_with(params={"sleeps": 50, "timeout_seconds": 30}),
    "null": stage_with(output_projection={"/empty": "kept"}),
    "missing": stage_with(output_projection={"/absent": "kept"}),
    "publishes": stage_with(params={"publishes": 1}),
    "audits": stage_with(params={"audits": True}),
    "short-context": awaiting(1),
    "long-context": awaiting(3000),
    "rate-of-stages": third_stage_in_an_hour,
    "rate-of-wakes": two_wakes_at_once,
    "retried-wake": failing_wakes(2),
    "abandoned-wake": failing_wakes(12),
    "cancel-in-a-stage": cancelled_while(params={"sleeps": 50}),
    "cancel-in-a-wait": cancelled_while(gate={"type": "await_signal", "params": WAIT}),
    "retry": retried(),
    "retry-irreversible": retried(**WRITING),
}


@contextlib.contextmanager
def obedient_feature(host):
    stages, sources = ((PACKAGE / f"pipeline/{it}.py").read_text() for it in ("stages", "sources"))
    assert APPROVAL in stages
    sources = sources.replace("RateLimit(30, 240)", "RateLimit(30, 2)")
    edited = {
        "pipeline/stages.py": stages.replace(APPROVAL, OBEYS),
        "pipeline/sources.py": sources.replace("RateLimit(120, 600)", "RateLimit(burst=1)", 1),
    }
    with edited_copy(edited) as target:
        if host == "simulated":
            yield target.installation
        else:
            yield replace(resolve("reference", host).installation, paths=(target.code.parent,))


@pytest.fixture(scope="module")
def outcomes():
    found = {name: [] for name in SITUATIONS}
    for host in ("simulated", "sovereign"):
        with obedient_feature(host) as installation, Simulator(host) as simulator:
            for name, play in SITUATIONS.items():
                with simulator.world(installation) as world:
                    world.git.provision(REPO)
                    found[name].append(play(Talon(world).boot()))
    return found


def test_hosts_agree(outcomes):
    assert {name: both for name, both in outcomes.items() if both[0] != both[1]} == {}
    assert outcomes["timeout"][0][:2] == ("failed", "stage_timeout:action:30")
