"""How fast the kit judges, beside the released kit."""

import re
import statistics
from collections.abc import Callable

from bench.figures import figure, memory_of_children
from bench.kits import NO_WORSE, NOW, RELEASE, WORKERS, Kit, released

_TARGET = ("--target", "kestrel-feature-talon==0.2.13")
_WARM_UP = ("--clause", "dispatch.pause")


def suite() -> None:
    seconds = {NOW: 0.0, released(): 0.0}
    peaks_mb = dict(seconds)
    for kit in seconds:
        kit.judge(*_TARGET, *_WARM_UP)
    halves: dict[int, list[str]] = {}
    # In turns, so that a machine which drifts favours neither.
    for kit, half in ((released(), 1), (NOW, 1), (released(), 2), (NOW, 2)):
        chosen = [f"--case={it}" for it in halves.get(half, ())] or [f"--shard={half}/2"]
        with memory_of_children() as memory:
            taken, cases = kit.judge(*_TARGET, *chosen)
        halves.setdefault(half, list(cases))
        seconds[kit] += taken
        peaks_mb[kit] = max(peaks_mb[kit], memory.peak_mb / WORKERS)
    for kit in seconds:
        figure(f"the cases of {RELEASE} on 0.2.13, {kit.name}", seconds[kit], "s")
        figure(f"peak memory a worker, {kit.name}", peaks_mb[kit], "MB")
    ratio = seconds[NOW] / seconds[released()]
    figure(f"those cases, over {RELEASE}", ratio, "times", at_most=NO_WORSE)
    ratio = peaks_mb[NOW] / peaks_mb[released()]
    figure(f"peak memory, over {RELEASE}", ratio, "times", at_most=NO_WORSE)


def incident() -> None:
    for target in ("reference", "kestrel-feature-talon==0.2.6"):

        def replay(kit: Kit, target: str = target) -> float:
            words = ("replay", "silent-dispatch-23-days", "--target", target)
            return statistics.median([kit.command(*words)[0] for _ in range(4)][1:])

        _beside_the_release(f"23 days on {target}", replay)


def real_host() -> None:
    """On a release, whose pins give both kits the same Sovereign."""
    clauses = ("definition.at-ready", "run.projects-job", "run.job-not-complete", "checks.failed")
    chosen = [f"--clause={each}" for each in clauses]

    def median_case(kit: Kit) -> float:
        _, cases = kit.judge(*_TARGET, "--host", "sovereign", *chosen)
        chosen[:] = [f"--case={it}" for it in cases]
        return float(statistics.median(case["seconds"] for case in cases.values()))

    _beside_the_release("median case on the real host", median_case)


def make_test() -> None:
    """The two commands of `make test`."""

    def seconds_a_test(kit: Kit) -> float:
        judging, cases = kit.judge("--strict")
        words = ("-q", f"-n{WORKERS}", "--dist=worksteal", "-m", "not releases")
        testing, said = kit.python("-m", "pytest", *words, cwd=kit.root)
        summary = said.splitlines()[-1]
        tests = sum(map(int, re.findall(r"(\d+) (?:passed|failed)", summary)))
        figure(f"{kit.name}: {len(cases)} cases on the reference", judging, "s")
        figure(f"{kit.name}: {summary.partition(' in ')[0]}", testing, "s")
        return (judging + testing) / (len(cases) + tests)

    _beside_the_release("make test, a test", seconds_a_test)


def _beside_the_release(name: str, seconds_of: Callable[[Kit], float]) -> None:
    seconds = {kit: seconds_of(kit) for kit in (released(), NOW)}
    for kit, taken in seconds.items():
        figure(f"{name}, {kit.name}", taken, "s")
    figure(f"{name}, over {RELEASE}", seconds[NOW] / seconds[released()], "times", at_most=NO_WORSE)
