"""How fast the kit judges, beside the released kit."""

import statistics
from collections.abc import Callable

from bench.figures import figure, memory_of_children
from bench.kits import NO_WORSE, NOW, RELEASE, WORKERS, Kit, released, released_cases

_TARGET = ("--target", "kestrel-feature-talon==0.2.13")
_WARM_UP = ("--clause", "dispatch.pause")


def suite() -> None:
    seconds = {NOW: 0.0, released(): 0.0}
    peaks_mb = dict(seconds)
    for kit in seconds:
        kit.judge(*_TARGET, *_WARM_UP)
    # In turns, so that a machine which drifts favours neither.
    for half in (released_cases()[::2], released_cases()[1::2]):
        for kit in (released(), NOW):
            with memory_of_children() as memory:
                seconds[kit] += kit.judge(*_TARGET, *(f"--case={it}" for it in half))[0]
            peaks_mb[kit] = max(peaks_mb[kit], memory.peak_mb / WORKERS)
    for kit in seconds:
        figure(f"the cases of {RELEASE} on 0.2.13, {kit.name}", seconds[kit], "s")
        figure(f"peak memory a worker, {kit.name}", peaks_mb[kit], "MB")
    ratio = seconds[released()] / seconds[NOW]
    figure(f"those cases, faster than {RELEASE} by", ratio, "times", at_least=1.4)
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
    """The two commands of `make test`. The first is the default run."""
    judging, whole = {}, {}
    for kit in (released(), NOW):
        judging[kit], cases = kit.judge("--strict")
        figure(f"{kit.name}: {len(cases)} cases on the reference", judging[kit], "s")
        words = ("-q", f"-n{WORKERS}", "--dist=worksteal", "-m", "not releases")
        testing, said = kit.python("-m", "pytest", *words, cwd=kit.root)
        figure(f"{kit.name}: {said.splitlines()[-1].partition(' in ')[0]}", testing, "s")
        whole[kit] = judging[kit] + testing
    for name, seconds, most in (("the default run", judging, 1.15), ("make test", whole, 0.7)):
        figure(f"{name}, over {RELEASE}", seconds[NOW] / seconds[released()], "times", at_most=most)


def _beside_the_release(name: str, seconds_of: Callable[[Kit], float]) -> None:
    seconds = {kit: seconds_of(kit) for kit in (released(), NOW)}
    for kit, taken in seconds.items():
        figure(f"{name}, {kit.name}", taken, "s")
    figure(f"{name}, over {RELEASE}", seconds[NOW] / seconds[released()], "times", at_most=NO_WORSE)
