"""`talon-reference` beside 10,000 jobs, from its start to its exit, as pip installs it."""

import os
import resource
import socket
import statistics
import subprocess
import time

from bench.feature import machine
from bench.figures import figure
from talon_conformance.targets.resolve import resolve

_JOBS, _REPEATS = 10_000, 7


def start_up() -> None:
    # Beside a real Sovereign, which is slow to import and must stay unimported.
    installation = resolve("reference", "sovereign").installation
    program = installation.python.with_name("talon-reference")
    with machine("reference") as box, socket.socket() as deaf:
        box.probe("claims")
        box.fill(_JOBS)
        (box.root / "multi_agent.toml").write_text('[agents.Kite]\ndata_dir = "state"\n')
        config = f'[features.talon.config]\nconfig_path = "{box.root / "talon.toml"}"\n'
        (box.root / "state" / "kestrel.toml").write_text(config)
        environment = {"PATH": os.defpath, "HOME": str(box.root), "GITHUB_TOKEN": "bench"}
        # `health` tries the token. A proxy that refuses keeps that on this machine, and it exits 3.
        deaf.bind(("127.0.0.1", 0))
        environment["HTTPS_PROXY"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        job = f"{_JOBS - 1:032x}"
        for words in (["jobs"], ["log", job], ["cancel", job], ["health"]):
            times_s, cpu_s = [], []
            for _ in range(_REPEATS):
                began, used = time.perf_counter(), _cpu_of_children_s()
                done = subprocess.run(
                    [program, *words],
                    cwd=box.root,
                    env=environment,
                    stdout=subprocess.DEVNULL,
                )
                assert done.returncode == (3 if words == ["health"] else 0)
                times_s.append(time.perf_counter() - began)
                cpu_s.append(_cpu_of_children_s() - used)
            name = f"talon-reference {words[0]}, {_JOBS:,} jobs"
            figure(name, statistics.median(times_s), "s", at_most=0.5)
            figure(f"{name}, CPU time", statistics.median(cpu_s), "s")


def _cpu_of_children_s() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
