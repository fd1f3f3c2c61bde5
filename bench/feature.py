"""The reference in real time, on a real disk; beside 0.3.1 where there is a ratio to meet."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tomlkit

import talon_simulator
from bench.figures import figure
from bench.kits import LINEAR, NO_WORSE, RELEASE, released
from talon_conformance.targets.resolve import in_place, resolve
from talon_simulator._kernel.zygote import SEALED_ENVIRONMENT
from talon_simulator.engine.summary import Outcome, summary
from talon_simulator.git import run_git
from talon_simulator.installation import Installation

_PUBLISHED = "kestrel-feature-talon==0.3.1"
_ENGINE = """#!/bin/sh
date +%s.%N > {root}/started
[ -e {root}/talkative ] && yes 'Still working on it.' | head -c 1000000000
sed "s/#0/#$5/" {root}/summary
"""


class Machine:
    def __init__(self, installation: Installation, root: Path) -> None:
        self.root, self._installation = root, installation
        for name in ("state", "source", "projects/.talon-workspaces"):
            (root / name).mkdir(parents=True)
        run_git(root, "init", clone := "projects/.talon-workspaces/acme__kite")
        run_git(root / clone, "commit", "--allow-empty", "-m", "Begin")
        run_git(root / clone, "update-ref", "refs/remotes/origin/main", "HEAD")  # as in any clone
        (root / "summary").write_text(summary(Outcome(0)))
        (engine := root / "kestrel-talon").write_text(_ENGINE.format(root=root))
        engine.chmod(0o755)
        paths = {"engine_executable": engine, "project_parent": root / "projects"}
        paths["running_agent_source_root"] = root / "source"
        runtime = {name: str(path) for name, path in paths.items()}
        (root / "talon.toml").write_text(tomlkit.dumps({"talon": {"runtime": runtime}}))

    def probe(self, name: str, program: str = "probe.py") -> dict[str, float]:
        search = [*self._installation.paths, Path(talon_simulator.__file__).parents[1]]
        environment = SEALED_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, search))}
        environment |= {"PATH": os.defpath, "HOME": str(self.root), "GITHUB_TOKEN": "bench"}
        argv = [
            self._installation.python,
            "-P",
            Path(__file__).with_name(program),
            name,
            self.root,
        ]
        done = subprocess.run(list(map(str, argv)), env=environment, capture_output=True, text=True)
        return (
            dict(json.loads(done.stdout.splitlines()[-1])) if done.stdout else sys.exit(done.stderr)
        )

    def fill(self, count: int, **changes: str) -> None:
        """Copy a finished job, with its files, until the registry holds this many."""
        (registry,) = self.root.rglob("jobs.json")
        records = json.loads(registry.read_bytes())
        model = next(iter(records))
        record, own = json.dumps(records[model] | changes), list(registry.parent.glob(f"*{model}*"))
        contents = {str(path): path.read_bytes() for path in own}
        for number in range(len(records), count):
            job_id = f"{number:032x}"
            records[job_id] = json.loads(record.replace(model, job_id))
            for path, content in contents.items():
                copy = Path(path.replace(model, job_id))
                copy.touch(0o600)
                copy.write_bytes(content.replace(model.encode(), job_id.encode()))
        registry.write_text(json.dumps(records))


@contextlib.contextmanager
def machine(spec: str) -> Iterator[Machine]:
    """`spec` names a target, or the commit of the released reference."""
    is_released = spec == RELEASE
    installation = (
        in_place(released().root / "reference") if is_released else resolve(spec).installation
    )
    with tempfile.TemporaryDirectory(prefix="talon-bench-") as root:
        yield Machine(installation, Path(root))


def against_published() -> None:
    found = {}
    for spec in (_PUBLISHED, "reference"):
        with machine(spec) as box:
            found[spec] = box.probe("claims")
            box.fill(1000)
            found[spec] |= box.probe("status")
            assert found[spec]["jobs"] == 1000
    for key, name, ratio in (
        ("start_ms", "claim to engine start", 10),
        ("status_ms", "status of 1,000 jobs", 5),
    ):
        for spec, figures in found.items():
            figure(f"{name}, {spec}", figures[key], "ms")
        figure(
            f"{name}, sooner by",
            found[_PUBLISHED][key] / found["reference"][key],
            "times",
            at_least=ratio,
        )


def many_jobs() -> None:
    found = {}
    with machine("reference") as box:
        box.probe("claims")
        for count in (1000, 10_000, 100_000):
            box.fill(count)
            found[count] = box.probe("idle") | box.probe("claims")
    with machine(RELEASE) as box:
        box.probe("claims")
        box.fill(10_000)
        before = box.probe("idle") | box.probe("claims")
    measures = {
        "claim_ms": ("claim", "ms"),
        "round_ms": ("idle round", "ms"),
        "first_ms": ("first round after a boot", "ms"),
        "peak_mb": ("memory", "MB"),
    }
    for key, (name, unit) in measures.items():
        for count, figures in found.items():
            figure(f"{name}, {count:,} jobs", figures[key], unit)
        ratio = found[10_000][key] / before[key]
        most = 0.25 if key == "first_ms" else NO_WORSE
        figure(f"{name}, 10,000 jobs, over {RELEASE}", ratio, "times", at_most=most)
        for fewer, more in itertools.pairwise(found):
            ratio = found[more][key] / found[fewer][key]
            figure(f"{name}, {more:,} over {fewer:,}", ratio, "times", at_most=LINEAR)


def retention() -> None:
    claim_ms = {}
    for count in (1000, 100_000):
        with machine("reference") as box:
            box.probe("claims")
            box.fill(count, completed_at="2020-01-01T00:00:00+00:00")
            with (box.root / "talon.toml").open("a") as settings:
                settings.write("\n[talon.policy]\narchive_after_days = 30\n")
            archived = box.probe("retention")
            assert archived["reported"] == count
            claim_ms[count] = box.probe("claims")["claim_ms"]
        figure(f"archiving {count:,} jobs", archived["archiving_s"], "s")
        figure(f"claim, {count:,} archived jobs", claim_ms[count], "ms")
    figure("claim, 100,000 over 1,000", claim_ms[100_000] / claim_ms[1000], "times", at_most=3)


def large_log() -> None:
    with machine("reference") as box:
        figure("memory that a 1 GB log adds", box.probe("large_log")["added_mb"], "MB", at_most=50)
