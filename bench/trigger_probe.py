"""Measures a feature's triggers on a bare stand-in for its agent. Run under its interpreter."""

import asyncio
import contextlib
import json
import re
import sys
import time
from collections.abc import AsyncIterator
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil
from kestrel_sdk.signals import Status

from talon_simulator._host.network.guard import EgressGuard

_ROUNDS, _ROUND_S = 1000, 60


class Agent:
    """It takes each turn at once."""

    agent_name, did = "Kite", "did:web:bench.invalid"

    def __init__(self, root: Path) -> None:
        self.storage_path = str(root / "state" / "agent.db")
        self.talon_config = {"config_path": str(root / "talon.toml")}
        self.dispatcher = self
        self.session = "bench"
        self.wakes: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

    def get_turn_bound_session_id(self) -> str:
        return self.session

    async def enqueue_signal(self, signal: Any, **_: Any) -> Any:
        self.wakes.put_nowait(signal.payload)
        return SimpleNamespace(wait=lambda: asyncio.sleep(0, SimpleNamespace(status=Status.OK)))


@contextlib.asynccontextmanager
async def _feature_of(agent: Agent) -> AsyncIterator[Any]:
    (entry,) = entry_points(group="kestrel_sovereign.features", name="TalonCoordinatorFeature")
    feature = entry.load()(agent)
    await feature.initialize()
    try:
        yield feature
    finally:
        await feature.shutdown()  # which ends its triggers


async def _create(feature: Any, name: str, script: str) -> str:
    created = await feature.talon_trigger_create(name=name, language="bash", script=script)
    return str(created.data.get("trigger_id") or sys.exit(f"no trigger: {created.error}"))


def _peak_mb(pid: int | str = "self") -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


async def _flood(root: Path, script: str, lines: int) -> dict[str, float]:
    async with _feature_of(agent := Agent(root)) as feature:
        await _create(feature, "warm-up", "exit")
        await agent.wakes.get()
        before_mb, began, relay_mb = _peak_mb(), time.monotonic(), 0.0
        trigger_id = await _create(feature, "flood", f"{script}; sleep 1")
        wakes: list[dict[str, Any]] = []
        while not wakes or wakes[-1]["status"] == "signalled":
            with contextlib.suppress(TimeoutError):
                wakes.append(await asyncio.wait_for(agent.wakes.get(), 0.2))
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(OSError, IndexError):  # it has just ended
                    relay_mb = max(relay_mb, _peak_mb(process.pid))
        await feature.talon_trigger_logs(trigger_id=trigger_id)
        await feature.talon_trigger_list()
    assert (wakes[-1]["status"], sum(wake["lines"] for wake in wakes)) == ("fired", lines)
    return {
        "added_mb": _peak_mb() - before_mb,
        "relay_mb": relay_mb,
        "stored_mb": sum(path.stat().st_size for path in (root / "state").rglob("*")) / 1e6,
        "wakes": len(wakes),
        "seconds": time.monotonic() - began,
    }


async def gigabyte(root: Path) -> dict[str, float]:
    return await _flood(root, "yes 'Still waiting for it.' | head -c 1000000000", 0)


async def million(root: Path) -> dict[str, float]:
    return await _flood(root, "seq -f 'TALON_FIRE: line %.0f' 1000000", 10**6)


async def idle(root: Path) -> dict[str, float]:
    """The agent's processor time for a minute in which the host polls once, and nothing happens.

    The loop's clock jumps a minute for each round, so any timer of the triggers' is counted too.
    """
    loop, skipped_s = asyncio.get_running_loop(), 0
    loop.time = lambda: time.monotonic() + skipped_s  # type: ignore[method-assign]

    async def round_ms(provider: Any) -> float:
        nonlocal skipped_s
        began = time.process_time()
        for _ in range(_ROUNDS):
            skipped_s += _ROUND_S
            for handle in await provider.active_handles():
                await provider.poll(handle)
        return 1000 * (time.process_time() - began) / _ROUNDS

    async with _feature_of(agent := Agent(root)) as feature:
        provider = feature.get_wait_provider_registrations()[0].provider
        await round_ms(provider)  # to warm up
        none_ms = await round_ms(provider)
        for number in range(100):
            agent.session = f"session-{number // 5}"
            await _create(feature, f"idle-{number}", "sleep 600")
        await asyncio.sleep(1)
        hundred_ms = await round_ms(provider)
        assert agent.wakes.empty(), "each trigger is still running"
    return {"none_ms": none_ms, "hundred_ms": hundred_ms}


if __name__ == "__main__":
    EgressGuard().install()
    probes = {probe.__name__: probe for probe in (gigabyte, million, idle)}
    print(json.dumps(asyncio.run(probes[sys.argv[1]](Path(sys.argv[2])))))
