"""Times a feature in real time, on a bare stand-in for its agent. Run under its interpreter."""

import asyncio
import json
import re
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from talon_simulator._host.network.guard import EgressGuard

_REPEATS = 5


async def _boot(root: Path) -> Any:
    (entry,) = entry_points(group="kestrel_sovereign.features", name="TalonCoordinatorFeature")
    agent = SimpleNamespace(
        agent_name="Kite",
        did="did:web:bench.invalid",
        storage_path=str(root / "state" / "agent.db"),
        talon_config={"config_path": str(root / "talon.toml")},
    )
    feature = entry.load()(agent)
    await feature.initialize()
    return feature


async def _median_ms(work: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(_REPEATS):
        began = time.perf_counter()
        await work()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


async def _run_job(feature: Any, root: Path, issue: int) -> tuple[float, float, str]:
    """Milliseconds until the engine starts, and until the claim returns; and the job's id."""
    began = time.time()
    claimed = await feature.talon_claim(repo="acme/kite", issue=issue)
    returned = time.time()
    job_id = claimed.data.get("job_id") or sys.exit(f"the claim failed: {claimed.error}")
    while (await _provider(feature).poll(job_id)).outcome.value == "pending":
        await asyncio.sleep(0.05)
    started = float((root / "started").read_text())
    return 1000 * (started - began), 1000 * (returned - began), job_id


def _provider(feature: Any) -> Any:
    return feature.get_wait_provider_registrations()[0].provider


def _peak_mb() -> float:
    # Not getrusage, whose figure starts at that of the parent.
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


async def claims(root: Path) -> dict[str, float]:
    feature = await _boot(root)
    runs = [await _run_job(feature, root, issue) for issue in range(1, _REPEATS + 1)]
    return {
        "start_ms": statistics.median(run[0] for run in runs),
        "claim_ms": statistics.median(run[1] for run in runs),
    }


async def status(root: Path) -> dict[str, float]:
    feature = await _boot(root)
    listed = (await feature.talon_status()).data["jobs"]
    return {"jobs": len(listed), "status_ms": await _median_ms(feature.talon_status)}


async def idle(root: Path) -> dict[str, float]:
    provider = _provider(await _boot(root))

    async def one_round() -> None:
        for handle in await provider.active_handles():
            await provider.poll(handle)

    began = time.perf_counter()
    await one_round()
    first_ms = 1000 * (time.perf_counter() - began)
    return {"first_ms": first_ms, "round_ms": await _median_ms(one_round), "peak_mb": _peak_mb()}


async def each_tool(root: Path) -> dict[str, float]:
    """The first call of each that reads jobs or logs, since a second may come from a cache."""
    feature, found = await _boot(root), {}
    job = {"job_id": (await _provider(feature).active_handles())[0]}
    for call, arguments in (
        (feature.talon_status, {}),
        (feature.talon_job_log, job),
        (feature.talon_progress, job),
        (feature.talon_cancel, job),
        (_provider(feature).finished_runs, {}),
    ):
        began = time.perf_counter()
        await call(**arguments)
        found[f"{call.__name__}, ms"] = 1000 * (time.perf_counter() - began)
    return found | {"memory, MB": _peak_mb()}


async def retention(root: Path) -> dict[str, float]:
    """Poll as a host does, with an hour between rounds, until only recent jobs are offered."""
    provider, loop, hours = _provider(await _boot(root)), asyncio.get_running_loop(), 0
    loop.time = lambda: time.monotonic() + 3600 * hours  # type: ignore[method-assign]
    began = time.perf_counter()
    while len(handles := await provider.active_handles()) > 2 * _REPEATS:
        for handle in handles:
            await provider.poll(handle)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        hours += 1
        if hours > 24:
            sys.exit(f"{len(handles)} jobs are not archived after a day")
    seconds = time.perf_counter() - began
    return {"archiving_s": seconds, "reported": len((await provider.finished_runs())["runs"])}


async def large_log(root: Path) -> dict[str, float]:
    feature = await _boot(root)
    await _run_job(feature, root, 1)
    before_mb = _peak_mb()
    (root / "talkative").touch()
    *_, job_id = await _run_job(feature, root, 2)
    for tool in (feature.talon_job_log, feature.talon_progress):
        await tool(job_id=job_id)
    await feature.talon_status()
    await _provider(feature).finished_runs()
    assert max(path.stat().st_size for path in root.glob("state/*/*")) >= 10**9
    return {"added_mb": _peak_mb() - before_mb}


if __name__ == "__main__":
    EgressGuard().install()
    probes = {it.__name__: it for it in (claims, status, idle, each_tool, retention, large_log)}
    print(json.dumps(asyncio.run(probes[sys.argv[1]](Path(sys.argv[2])))))
