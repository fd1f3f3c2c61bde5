"""What triggers cost the reference's agent, in real time on a real disk."""

import contextlib
import statistics
from collections.abc import Iterator

from bench.feature import Machine, machine
from bench.figures import figure

_PROBES = "trigger_probe.py"


@contextlib.contextmanager
def _allowing_triggers() -> Iterator[Machine]:
    with machine("reference") as box:
        with (box.root / "talon.toml").open("a") as settings:
            settings.write("\n[talon.policy]\nallow_triggers = true\n")
        yield box


def floods_and_idleness() -> None:
    for probe, what in (("gigabyte", "a trigger's 1 GB"), ("million", "a million firing lines")):
        with _allowing_triggers() as box:
            found = box.probe(probe, _PROBES)
        figure(f"{what}: memory added to the agent", found["added_mb"], "MB", at_most=50)
        figure(f"{what}: the relay's memory", found["relay_mb"], "MB")
        figure(f"{what}: stored", found["stored_mb"], "MB")
        # The first line, the rest for each minute that it lasts, and the ending.
        figure(f"{what}: wakes", found["wakes"], "", at_most=3 + found["seconds"] // 60)
    runs = []
    for _ in range(3):
        with _allowing_triggers() as box:
            runs.append(box.probe("idle", _PROBES))
    for key, name in (("none_ms", "no trigger"), ("hundred_ms", "100 idle triggers")):
        figure(f"idle round, {name}", statistics.median(run[key] for run in runs), "ms")
    ratio = statistics.median(run["hundred_ms"] / run["none_ms"] for run in runs)
    figure("idle round, 100 triggers over none", ratio, "times", at_most=2)
