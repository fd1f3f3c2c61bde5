"""Walks a run through its stages, committing each step so that a restart can go on from it."""

import asyncio
import contextlib
import contextvars
import copy
import json
import time
from collections.abc import AsyncIterator
from typing import Any

from talon_simulator._host.channel import Channel
from talon_simulator._host.drivers.context import stage_signal
from talon_simulator._host.simulated import signals
from talon_simulator._host.simulated import spec as specs
from talon_simulator._host.simulated.spec_rules import Refusal
from talon_simulator._host.simulated.store import Row, Store
from talon_simulator._host.taps.blame import (
    TargetRaised,
    as_host_task,
    describe,
    reporting_misshapen,
    target_code,
)
from talon_simulator._host.time.loop import VirtualLoop
from talon_simulator._shapes import WrongShape, as_checked_json
from talon_simulator.setup import AgentSetup

# A dead host's runs stay its own until their lease is over.
_LEASE_S = 30
_STAGE_TIMEOUT_S = 4 * 60 * 60
_CONTEXT_BYTES = 8 * 1024
_OVER_THE_RATE = "Per-source rate limit exceeded"
_MISSING = object()

Verdict = tuple[str, str | None]
"""A gate's outcome (`pass`, `fail` or `pending`) and its reason."""


class _HostFailed(Exception):
    """Workflows itself fails a stage. Unless it `is_certain` of the effect, the run never ends."""

    def __init__(self, reason: str, *, is_certain: bool) -> None:
        super().__init__(reason)
        self.is_certain = is_certain


class Runner:
    def __init__(
        self,
        channel: Channel,
        dispatcher: signals.Dispatcher,
        store: Store,
        setup: AgentSetup,
        did: str,
    ) -> None:
        self._channel = channel
        self.tasks: dict[str, asyncio.Task[None]] = {}
        self._dispatcher, self._store, self._setup, self._did = dispatcher, store, setup, did

    def start(self, run_id: str, spec: specs.Spec, params: Row) -> None:
        run = {"run_id": run_id, "spec": spec, "workflow_ver": spec["version"], "links": []}
        run |= {"params": dict(params), "stage": specs.first_stage(spec), "wait": None}
        self._store.runs[run_id] = run
        self._update(run, status="running")
        self._spawn(run)

    def pause(self, run: Row) -> None:
        if run["status"] not in ("running", "waiting"):
            raise Refusal(f"a run cannot be paused while {run['status']}")
        self._update(run, status="paused")

    def resume(self, run: Row) -> None:
        if run["status"] != "paused":
            raise Refusal(f"a run cannot be resumed while {run['status']}")
        self._update(run, status="waiting" if self._open_link(run) and run["wait"] else "running")
        self._spawn(run)

    def cancel(self, run: Row) -> None:
        if run["status"] not in ("running", "waiting", "paused"):
            raise Refusal(f"a run cannot be cancelled while {run['status']}")
        if task := self.tasks.get(run["run_id"]):
            task.cancel()
        # Nobody knows what a handler that was under way has done.
        self._update(run, status="compensating" if run["status"] == "running" else "cancelled")

    def retry(self, run: Row, stage: str) -> None:
        if (run["status"], run["stage"]) != ("failed", stage):
            raise Refusal(f"the run has not failed in {stage}")
        done = {it["stage_name"] for it in run["links"] if it["gate_outcome"] == "pass"}
        if any(it.get("irreversible") for it in run["spec"]["stages"] if it["name"] in done):
            raise Refusal("an earlier stage of the run cannot be undone")
        self._update(run, status="running")
        self._spawn(run)

    def recover(self) -> None:
        for run in self._store.runs.values():
            if run["status"] in ("running", "waiting"):
                self._spawn(run)

    def _spawn(self, run: Row) -> None:
        if run["run_id"] not in self.tasks or self.tasks[run["run_id"]].done():
            walking = as_host_task(self._channel, self._walk(run))
            task = asyncio.create_task(walking, context=contextvars.Context())
            self.tasks[run["run_id"]] = task

    def _update(self, row: Row, **changes: Any) -> None:
        row.update(changes)
        self._store.commit()

    @staticmethod
    def _open_link(run: Row) -> Row | None:
        last = run["links"][-1] if run["links"] else None
        return last if last and last["gate_outcome"] in (None, "pending") else None

    async def _walk(self, run: Row) -> None:
        while run["status"] in ("running", "waiting"):
            stage = next(each for each in run["spec"]["stages"] if each["name"] == run["stage"])
            try:
                if not await self._step(run, stage):
                    return
            except _HostFailed as failure:
                run["links"][-1] |= {"gate_outcome": "fail", "gate_reason": str(failure)}
                status = "failed" if failure.is_certain else "compensating"
                self._update(run, status=status, wait=None)

    async def _step(self, run: Row, stage: Row) -> bool:
        """False if the run awaits consent that only an operator's answer can give."""
        link = self._open_link(run)
        if link is None:
            link = {"stage_name": stage["name"], "gate_outcome": None, "gate_reason": None}
            link["effect_output_params"] = {}
            run["links"].append(link)
            self._conclude(run, link, await self._dispatch(run, stage))
        elif link["gate_outcome"] is None:
            await self._abandon(run, link)
        elif run["wait"]:
            verdict = await self._await_signal(run, stage)
            if run["status"] != "paused":
                self._conclude(run, link, verdict)
        else:
            return False
        return True

    async def _abandon(self, run: Row, link: Row) -> None:
        """The host died inside this stage's handler, so nobody knows what it did."""
        await asyncio.sleep(_LEASE_S)
        link |= {"gate_outcome": "fail", "gate_reason": "effect_status_unknown"}
        self._update(run, status="compensating")

    def _conclude(self, run: Row, link: Row, verdict: Verdict) -> None:
        link["gate_outcome"], link["gate_reason"] = outcome, _ = verdict
        paused = run["status"] == "paused"
        if outcome == "pending":
            self._update(run, status="paused" if paused else "waiting")
        elif following := specs.next_stage(run["spec"], run["stage"], outcome == "pass"):
            self._update(run, status="paused" if paused else "running", stage=following, wait=None)
        else:
            self._update(run, status="completed" if outcome == "pass" else "failed", wait=None)

    async def _dispatch(self, run: Row, stage: Row) -> Verdict:
        gate = stage["gate"]
        if gate["type"] == "await_signal":
            # The boundary is fixed before the handler runs. Older events never match.
            deadline = time.time() + gate["params"]["timeout_seconds"]
            run["wait"] = {"boundary": len(self._store.events), "deadline": deadline}
        self._store.commit()
        payload = {**(stage.get("params") or {}), **run["params"]}
        if gate["type"] == "consent_collect":
            payload |= gate["params"]
        try:
            output = await self._handle(run, stage, payload)
        except (TargetRaised, WrongShape) as error:
            return "fail", describe(error.__cause__ or error)
        for pointer, name in (stage.get("output_projection") or {}).items():
            if specs.point(output, pointer, _MISSING) is _MISSING:
                why = f"output projection pointer {pointer!r} is missing"
                return "fail", f"output_projection_invalid:{why}"
            run["params"][name] = specs.point(output, pointer)
            run["links"][-1]["effect_output_params"][name] = run["params"][name]
        if gate["type"] == "consent_collect":
            return self._consent(output, gate["params"]["scope"])
        return ("pending", "await_signal_pending") if run["wait"] else ("pass", None)

    async def _handle(self, run: Row, stage: Row, payload: Row) -> Any:
        name, workflow = stage["signal_source"], run["spec"]["name"]
        signal = stage_signal(run["run_id"], stage["name"], name, payload, self._did, workflow)
        if not self._dispatcher.is_within_its_rate(signal):
            raise _HostFailed(_OVER_THE_RATE, is_certain=False)
        signals.bind(signal)
        signals.host_writes.set(written := list[str]())
        is_read_only = bool(stage.get("read_only")) and stage["compensate"] == "noop_idempotent"
        limit_s = _timeout_of(stage)
        with reporting_misshapen(self._channel, f"the stage {stage['name']} to give its output"):
            with target_code():
                source: Any = self._dispatcher.sources[name]
                async with _giving_up_after(limit_s) as deadline:
                    # A copy, so that the handler cannot reach into the stored run.
                    output = await source.handler(source.schema(copy.deepcopy(payload)))
            if deadline.expired():
                raise _HostFailed(f"stage_timeout:action:{limit_s:g}", is_certain=is_read_only)
            if is_read_only and written:
                raise _HostFailed(f"read_only_violation:{written[0]}", is_certain=True)
            return as_checked_json(output, object, "its output")

    def _consent(self, marker: Any, scope: str) -> Verdict:
        """The handler may answer the gate itself. Otherwise the operator's policy does."""
        if not isinstance(marker, dict) or marker.get("scope") != scope:
            return "fail", "consent_collect_missing_scope"
        if marker.get("status") == "pending":
            return "pending", "consent_collect_pending"
        approved = marker.get(
            "approved", {"granted": True, "denied": False}.get(self._setup.consent)
        )
        if approved is None:
            return "fail", "consent_collect_missing_approval"
        return ("pass", None) if approved else ("fail", "consent_collect_denied:operator")

    async def _await_signal(self, run: Row, stage: Row) -> Verdict:
        gate, wait = stage["gate"]["params"], run["wait"]

        def matching() -> Row | None:
            return next(
                (
                    event
                    for event in self._store.events[wait["boundary"] :]
                    if (event["source"], event["session"]) == (gate["source"], run["run_id"])
                    and specs.matches(gate["predicate"], event["payload"], run["params"])
                ),
                None,
            )

        committed = self._dispatcher.event_committed
        loop = asyncio.get_running_loop()
        assert isinstance(loop, VirtualLoop)
        with contextlib.suppress(TimeoutError):
            async with loop.timeout_on_date(wait["deadline"]), committed:
                await committed.wait_for(matching)
        if (event := matching()) is None:
            return "fail", "await_signal_timeout"
        context = {
            name: value
            for name, at in gate["context"].items()
            if (value := specs.point(event["payload"], at, _MISSING)) is not _MISSING
        }
        if not _can_be_projected(context):
            raise _HostFailed("await_signal_timeout", is_certain=True)  # Workflows' own word
        if not isinstance(run["params"].get("await_signal"), dict):
            run["params"]["await_signal"] = {}
        run["params"]["await_signal"][stage["name"]] = {
            "event_id": event["id"],
            "source": event["source"],
            "payload": context,
        }
        return "pass", "await_signal_signal"


def _timeout_of(stage: Row) -> float:
    params = stage.get("params") or {}
    given = params.get("timeout_seconds", params.get("workflow_timeout_seconds", _STAGE_TIMEOUT_S))
    if type(given) not in (int, float) or not 0 < given <= _STAGE_TIMEOUT_S:
        raise _HostFailed(f"timeout_seconds must be at most {_STAGE_TIMEOUT_S}", is_certain=True)
    return float(given)


@contextlib.asynccontextmanager
async def _giving_up_after(seconds: float) -> AsyncIterator[asyncio.Timeout]:
    """A TimeoutError of the handler's own still comes out."""
    try:
        async with asyncio.timeout(seconds) as deadline:
            yield deadline
    except TimeoutError:
        if not deadline.expired():
            raise


def _can_be_projected(context: Row) -> bool:
    text = json.dumps(context, ensure_ascii=False, separators=(",", ":"))
    is_flat = not any(isinstance(value, dict | list) for value in context.values())
    return is_flat and len(text.encode(errors="replace")) <= _CONTEXT_BYTES
