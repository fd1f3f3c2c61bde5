"""`doctor`: can a target be loaded and driven at all?"""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from rich.console import Console

from talon_conformance._report.text import say
from talon_conformance._run.targets_side import sections_of
from talon_conformance.cli import common
from talon_conformance.vocabulary import ISSUE, REPO, Job, Talon, succeeded
from talon_simulator.errors import TargetFault, TargetUnusable
from talon_simulator.simulator import DEFAULT_WATCHDOG_S, Simulator
from talon_simulator.world import World

_PAGES = "docs/implementing"
_REAL_CLOCK = (
    "this waits on the real clock, which slows cases down and can make their traces differ "
    '(see "Waiting" in docs/internals/simulator.md)'
)


def doctor(
    target: common.TargetOption = "reference",
    host: common.HostOption = "simulated",
    sovereign: common.SovereignOption = None,
    watchdog: common.WatchdogOption = DEFAULT_WATCHDOG_S,
) -> None:
    """Check that the kit can load and drive a target.

    It boots the feature, claims an issue, checks the engine's command line and waits for the wake.
    At the first problem it names the page to read, and exits 3.
    """
    console, resolved = common.console(), common.ready(target, host, sovereign)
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


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], object]
    hint: str
    page: str
    """The section to read, in `_PAGES`."""


def first_problem(world: World, console: Console) -> str | None:
    """Prints each check that passes."""
    world.git.provision(REPO)
    for check in checks(Talon(world)):
        try:
            check.run()
            world.verify()
        except TargetFault as fault:
            lines = [f"failed: {check.name}", str(fault), *fault.details.splitlines()]
            for title, text in sections_of(world).items():
                lines += [f"{title}:", *(f"  {line}" for line in text.splitlines())]
            return "\n  ".join([*lines, f"hint: {check.hint}. Read {_PAGES}/{check.page}"])
        say(console, f"ok  {check.name}")
    return None


def checks(talon: Talon) -> list[Check]:
    """In order: each goes on from where the one before it stopped."""
    jobs: list[Job] = []

    def finish() -> None:
        # With exit code 0, so that only the summary tells that the work was not done.
        jobs[0].engine.finish("blocked", "Metres or feet?")
        jobs[0].wake()

    return [
        Check(
            "boots",
            talon.boot,
            "the constructor takes the agent; set_config gets `config_path`",
            "host.md#lifecycle",
        ),
        Check(
            "reports health",
            lambda: succeeded(talon.tool("talon_health"), "talon_health"),
            "read the three [talon.runtime] paths from the file that `config_path` names; "
            "set_config is called only if config_schema is not None",
            "tools.md#configuration",
        ),
        Check(
            "launches the engine",
            lambda: jobs.append(talon.claim()),
            "talon_claim starts `engine_executable` and returns `job_id` in its data",
            "engine.md#command-line",
        ),
        Check(
            "gives the engine its command line",
            lambda: _check_command_line(jobs[0]),
            "a claim names its repository, issue and workspace, and where to make its worktree",
            "engine.md#command-line",
        ),
        Check(
            "lists the job",
            lambda: jobs[0].status,
            "talon_status returns `jobs`, a list of objects with `id` and `status`",
            "tools.md#watching-jobs",
        ),
        Check(
            "wakes the agent",
            finish,
            "the `talon` wait provider lists the job in active_handles(), its poll() data holds "
            "`job_id`, and the source `talon.job_complete` accepts that data",
            "host.md#the-wait-provider",
        ),
        Check(
            "reads the disposition",
            lambda: _check_disposition(jobs[0]),
            "poll() data holds `disposition`, which comes from the summary at the end of the "
            "job's log and not from the exit code",
            "engine.md#the-summary",
        ),
    ]


def _check_command_line(job: Job) -> None:
    engine = job.engine

    def require(is_right: bool, expected: str) -> None:
        if not is_right:
            observed = shlex.join(["kestrel-talon", *engine.argv])
            raise TargetFault(f"a command line with {expected}", observed, code="bad-command-line")

    options, workspace = engine.options, job.talon.world.git.workspace_path(REPO)
    require(options.command == "claim", "the subcommand claim")
    require(options.repo == REPO, f"--repo {REPO}")
    require(options.issue == ISSUE, f"--issue {ISSUE}")
    clone = os.path.realpath(os.path.join(engine.cwd, options.repo_dir or ""))
    require(clone == os.path.realpath(workspace), f"--repo-dir {workspace}")
    require(options.worktree, "--worktree")
    require(options.worktree_base is not None, "--worktree-base")


def _check_disposition(job: Job) -> None:
    if (found := job.disposition()) != "blocked":
        raise TargetFault("the disposition 'blocked' in the wake", repr(found), code="disposition")
