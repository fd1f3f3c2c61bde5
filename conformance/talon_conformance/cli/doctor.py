"""`doctor`: can a target be loaded and driven at all?"""

from collections.abc import Callable

from rich.console import Console

from talon_conformance._report.text import say
from talon_conformance.cli import common
from talon_conformance.vocabulary import REPO, Job, Talon, succeeded
from talon_simulator.errors import TargetFault, TargetUnusable
from talon_simulator.simulator import DEFAULT_WATCHDOG_S, Simulator
from talon_simulator.world import World

_REAL_CLOCK = (
    "this waits on the real clock, which slows cases down and can make their traces differ "
    '(see "Waiting" in docs/simulator.md)'
)


def doctor(
    target: common.TargetOption = "reference",
    host: common.HostOption = "simulated",
    watchdog: common.WatchdogOption = DEFAULT_WATCHDOG_S,
) -> None:
    """Check that a target can be loaded and driven. Stops at the first problem, with a hint."""
    console, resolved = common.console(), common.ready(target, host)
    say(console, f"ok  found {resolved.identity.name} {resolved.identity.version}")
    with Simulator(host, watchdog_s=watchdog) as simulator:
        simulator.warm_up(resolved.installation)
        say(console, "ok  imports")
        with simulator.world(resolved.installation) as world:
            problem = first_problem(world, console)
        for command in sorted(simulator.sleepers.commands):
            say(console, f"note: {_REAL_CLOCK}: {command}", "yellow")
    if problem:
        raise TargetUnusable(problem)


def first_problem(world: World, console: Console) -> str | None:
    """Prints each check that passes."""
    world.git.provision(REPO)
    for name, check, hint in _checks(Talon(world)):
        try:
            check()
            world.verify()
        except TargetFault as fault:
            lines = [f"failed: {name}", str(fault), *fault.details.splitlines(), f"hint: {hint}"]
            return "\n  ".join(lines)
        say(console, f"ok  {name}")
    return None


def _checks(talon: Talon) -> list[tuple[str, Callable[[], object], str]]:
    jobs: list[Job] = []

    def finish() -> None:
        jobs[0].engine.finish()
        jobs[0].wake()

    return [
        ("boots", talon.boot, "the constructor takes the agent; set_config gets `config_path`"),
        (
            "reports health",
            lambda: succeeded(talon.tool("talon_health"), "talon_health"),
            "read the three [talon.runtime] paths from the file that `config_path` names",
        ),
        (
            "launches the engine",
            lambda: jobs.append(talon.claim()),
            "talon_claim starts `engine_executable` and returns `job_id` in its data",
        ),
        (
            "lists the job",
            lambda: jobs[0].status,
            "talon_status returns `jobs`, a list of objects with `id` and `status`",
        ),
        (
            "wakes the agent",
            finish,
            "the `talon` wait provider lists the job in active_handles(), its poll() data holds "
            "`job_id`, and the source `talon.job_complete` accepts that data",
        ),
    ]
