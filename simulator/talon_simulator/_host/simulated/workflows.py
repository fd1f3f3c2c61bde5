"""The Workflows feature's tools, over the definitions store and the runner."""

import functools
import inspect
import uuid
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from kestrel_sdk.tools.result import ToolResult

from talon_simulator._host.channel import Channel
from talon_simulator._host.simulated import spec as specs
from talon_simulator._host.simulated.runner import Runner
from talon_simulator._host.simulated.signals import Dispatcher
from talon_simulator._host.simulated.spec_rules import Refusal, validate
from talon_simulator._host.simulated.store import Row, Store
from talon_simulator._host.taps.blame import host_code
from talon_simulator._protocol.wire import as_json
from talon_simulator._shapes import Shape, WrongShape, as_checked_json, check
from talon_simulator.setup import AgentSetup

Tool = Callable[..., Awaitable[Any]]
_ARGUMENTS: dict[str, Shape] = {
    "spec": dict,
    "name": str,
    "version": int,
    "reason": str,
    "params": dict | None,
    **dict.fromkeys(("run_id", "stage", "action"), str),
}


class Workflows:
    def __init__(
        self, channel: Channel, dispatcher: Dispatcher, store: Store, setup: AgentSetup, did: str
    ) -> None:
        self._channel = channel
        self.runner = Runner(channel, dispatcher, store, setup, did)
        self._dispatcher, self._store, self._setup, self._did = dispatcher, store, setup, did

    def tools(self) -> dict[str, Tool]:
        methods: list[Any] = [self.define, self.list_definitions, self.revoke_definition, self.run]
        methods += [self.status, self.history, self.pause, self.resume, self.cancel, self.remediate]
        return {f"workflow_{it.__name__}": functools.partial(self._call, it) for it in methods}

    async def _call(self, method: Callable[..., Row], /, **given: Any) -> ToolResult:
        try:
            inspect.signature(method).bind(**given)
        except TypeError as error:
            return ToolResult.failed(str(error))
        with host_code(self._channel):
            try:
                arguments = as_checked_json(given, dict, "the call", strict=True)
                check(arguments, {name: _ARGUMENTS[name] for name in arguments}, "the call")
                # A copy, so that the caller cannot reach into the store.
                return ToolResult.ok("Done.", data=as_json(method(**arguments)))
            except (Refusal, WrongShape) as error:
                return ToolResult.failed(str(error))

    def define(self, spec: specs.Spec) -> Row:
        validate(spec)
        signed = {**spec, "author_did": self._did}
        key = {"name": spec["name"], "version": spec["version"]}
        row = {**key, "spec_hash": specs.digest(signed), "author_did": self._did}
        if existing := self._definition(**key):
            raise Refusal(f"definition {spec['name']} v{existing['version']} already exists")
        self._store.definitions.append(
            {**row, "deleted_at": None, "spec": specs.with_defaults(signed)}
        )
        self._store.commit()
        return row

    def list_definitions(self) -> Row:
        rows = sorted(self._store.definitions, key=lambda row: (row["name"], -row["version"]))
        return {"definitions": [{k: v for k, v in row.items() if k != "spec"} for row in rows]}

    def revoke_definition(self, name: str, version: int, reason: str) -> Row:
        row = self._definition(name, version)
        if row is None or row["deleted_at"]:
            raise Refusal(f"definition {name} v{version} is not live")
        row["deleted_at"] = datetime.now(UTC).isoformat()
        self._store.commit()
        return {"name": name, "version": version, "reason": reason}

    def run(self, name: str, params: Row | None = None, version: int = 0) -> Row:
        live = [
            row
            for row in self._store.definitions
            if row["name"] == name and not row["deleted_at"] and version in (0, row["version"])
        ]
        if not live:
            raise Refusal(f"workflow definition not found: {name}")
        spec = max(live, key=lambda row: row["version"])["spec"]
        specs.refuse_if_not_modelled(spec)
        specs.check_params(spec, params or {})
        for stage in spec["stages"]:
            if stage["signal_source"] not in self._dispatcher.sources:
                raise Refusal(f"no feature registers the source {stage['signal_source']}")
            if stage["gate"]["type"] == "await_signal" and self._setup.missing_hooks:
                raise Refusal(f"await_signal needs the host hook {self._setup.missing_hooks[0]}")
        run_id = str(uuid.uuid4())
        self.runner.start(run_id, spec, params or {})
        return {"run_id": run_id, "status": "running"}

    def status(self, run_id: str) -> Row:
        run = self._run(run_id)
        return {key: run[key] for key in ("run_id", "status", "params", "workflow_ver")}

    def history(self, run_id: str) -> Row:
        return {"run_id": run_id, "links": self._run(run_id)["links"]}

    def pause(self, run_id: str) -> Row:
        self.runner.pause(self._run(run_id))
        return self.status(run_id)

    def resume(self, run_id: str) -> Row:
        self.runner.resume(self._run(run_id))
        return self.status(run_id)

    def cancel(self, run_id: str) -> Row:
        self.runner.cancel(self._run(run_id))
        return self.status(run_id)

    def remediate(self, run_id: str, stage: str, action: str) -> Row:
        if action != "retry":
            raise Refusal("the only action is retry")
        self.runner.retry(self._run(run_id), stage)
        return self.status(run_id)

    def _definition(self, name: str, version: int) -> Row | None:
        rows = self._store.definitions
        return next((row for row in rows if (row["name"], row["version"]) == (name, version)), None)

    def _run(self, run_id: str) -> Row:
        if run_id not in self._store.runs:
            raise Refusal(f"unknown workflow run: {run_id}")
        return self._store.runs[run_id]
