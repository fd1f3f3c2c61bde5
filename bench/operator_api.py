"""The reference's operator API in real time, with ever more runs in the simulated services."""

import asyncio
import json
import os
import statistics
import sys
import time
from types import SimpleNamespace
from typing import Any

import httpx
from fastapi import FastAPI
from kestrel_sdk.operator import ServiceDescriptor, ServiceRegistration, ServiceScope

from bench.feature import Machine, machine
from bench.figures import figure
from bench.kits import LINEAR
from talon_conformance import _files
from talon_conformance.operating import API, CLAIM, OPERATOR, catalog_for
from talon_conformance.targets.resolve import resolve
from talon_simulator._host.console.catalog import PolicyCatalog
from talon_simulator._host.console.driver import ServiceRegistry
from talon_simulator._host.console.ledger import Ledger
from talon_simulator._host.console.runs import Runs
from talon_simulator.simulator import Simulator

_FEW, _MANY, _REPEATS = 1000, 10_000, 20


def stored_runs() -> None:
    sys.path.append(str(_files.REFERENCE))
    with Simulator() as simulator, simulator.world(resolve("reference").installation) as world:
        catalog: Any = catalog_for(world) | {"batches": []}
    os.environ["GITHUB_TOKEN"] = "bench"
    found = {}
    for runs in (_FEW, _MANY):
        with machine("reference") as box:
            catalog["repositories"][0]["private"]["path"] = str(next(box.root.rglob("acme__kite")))
            box.probe("claims")
            box.fill(runs)
            found[runs] = asyncio.run(_measure(box, catalog, runs))
    for name, many_ms in found[_MANY].items():
        figure(f"operator API, {name} beside {_MANY:,} runs", many_ms, "ms")
        ratio = many_ms / found[_FEW][name]
        figure(f"operator API, {name}, {_MANY:,} over {_FEW:,}", ratio, "times", at_most=LINEAR)


async def _measure(box: Machine, catalog: Any, runs: int) -> dict[str, float]:
    from talon_reference.operator.feature import TalonHostFeature

    nowhere: Any = SimpleNamespace(send=lambda *_, **__: None)
    offered = {"claws.catalog": PolicyCatalog(catalog), "workflows.runs": Runs(Ledger(nowhere, {}))}
    registry = ServiceRegistry(
        ServiceRegistration(ServiceDescriptor(name, "1.3.0", ServiceScope.HOST), service, name)
        for name, service in offered.items()
    )
    talon = {
        "config_path": str(box.root / "talon.toml"),
        "operator_state_path": str(box.root / "state"),
    }
    feature, app = TalonHostFeature(), FastAPI()
    app.include_router(feature.get_router())
    context = SimpleNamespace(config={"talon": talon}, operator_registry=registry)
    await feature.on_host_start(context)
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(app),
        base_url=f"http://console{API}",
        headers=OPERATOR.headers(),
    ) as client:

        async def timed(method: str, path: str, key: int, body: object = None) -> tuple[float, Any]:
            began = time.perf_counter()
            answer = await client.request(
                method, path, json=body, headers={"idempotency-key": f"k{key}"}
            )
            return 1000 * (time.perf_counter() - began), json.loads(answer.raise_for_status().text)

        for number in range(runs):
            _, accepted = await timed("POST", "/runs", number, CLAIM)
            path = f"/runs/{accepted['run_id']}/controls/cancel"
            cancel = await client.post(path, json={}, headers={"idempotency-key": f"k{number}"})
            # On a busy machine the engine can end first. Its run is stored all the same.
            if cancel.status_code != httpx.codes.CONFLICT:
                cancel.raise_for_status()
        pages = [(await timed("GET", "/runs", 0))[0] for _ in range(_REPEATS)]
        launches = [(await timed("POST", "/runs", runs + n, CLAIM))[0] for n in range(_REPEATS)]
    await feature.on_host_stop(context)
    return {"a page": statistics.median(pages), "a launch": statistics.median(launches)}
