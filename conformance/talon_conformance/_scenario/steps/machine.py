"""Steps on the agent's machine: its files, its faults and its clock."""

import contextlib
import signal
from typing import Annotated, Literal

from pydantic import Field

from talon_conformance._invariants.facts import as_dict
from talon_conformance._invariants.story_events import Recovered, RegistryDamaged
from talon_conformance._scenario.keys import FIRST_AGENT, Draw, Duration, seconds_of
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps import ci_states
from talon_conformance._scenario.steps.agents import Boot
from talon_conformance._scenario.steps.base import OfAgent, Step
from talon_conformance._triggering import LONGEST_BACKOFF_S, SETTLED_S
from talon_conformance.vocabulary import ENDED_RUN, POLL_BUDGET_S, Run
from talon_simulator import calls
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import Booted, Returned
from talon_simulator.world import World

SignalName = Literal["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"]


class Advance(Step, verb="advance", weight=2):
    """Let the time `by` pass, in jumps of `stride` (by default a hundredth of `by`). A timer that
    falls due during a jump fires at its end."""

    needs_agent = False
    by: Annotated[Duration, Draw("1m", "4m", "4m", "4m", "35m", "3h", "11h")]
    stride: Annotated[Duration | None, Draw("1m", "5m", "30m")] = None

    def play(self, stage: Stage) -> None:
        seconds = seconds_of(self.by)
        stride = seconds_of(self.stride) if self.stride else seconds // 100
        stage.world.advance(seconds, stride=stride)


class Suspend(Step, verb="suspend", weight=1):
    """Stop the machine for the time `by`. Every clock jumps, and due timers fire together."""

    needs_agent = False
    by: Annotated[Duration, Draw("1d")]

    def play(self, stage: Stage) -> None:
        stage.narrate(f"The machine is suspended for {self.by}.")
        stage.world.suspend(seconds_of(self.by))


class StepClock(Step, verb="step-clock", weight=1):
    """Set the date forwards `by` that much, or `back`. No time passes."""

    needs_agent = False
    by: Annotated[Duration, Draw("2m", "3h")]
    back: Annotated[bool, Draw()] = False

    def play(self, stage: Stage) -> None:
        stage.narrate(f"The date is set {'back' if self.back else 'forwards'} by {self.by}.")
        stage.world.step_clock(seconds_of(self.by) * (-1 if self.back else 1))


class HoldLocks(OfAgent, verb="hold-locks", weight=1):
    """Have another process lock the agent's state files, from now until `during` has passed."""

    needs_agent = False
    during: Annotated[Duration, Draw("3s", "2m")] = "3s"

    def play(self, stage: Stage) -> None:
        # A lock on a job's own files would say that the job still runs.
        held = contextlib.ExitStack()
        held.enter_context(stage.talon.agent.locks_held(sparing=stage.checker.facts.jobs))
        stage.world.clock.after(seconds_of(self.during), held.close)
        stage.held_locks.push(held)
        stage.narrate(f"Another process holds the agent's locks for {self.during}.")


class FailSync(OfAgent, verb="fail-sync", weight=1):
    """Make the agent's `at`-th `fsync` from now fail; with `lasting`, each later one too. It ends
    with a restart, another fault or `recover`."""

    at: Annotated[int, Field(ge=1), Draw(1, 2, 3)] = 1
    lasting: Annotated[bool, Draw(False, False, True)] = False

    def play(self, stage: Stage) -> None:
        fault = "syncs_fail" if self.lasting else "sync_fails"
        stage.talon.agent.ask(calls.Arm(fault, at=self.at))
        stage.armed_syncs += 1
        later = ", and each later one" if self.lasting else ""
        stage.narrate(f"The disk will fail fsync {self.at} from now{later}.")


class CountResources(OfAgent, verb="count-resources"):
    """Count the agent's descriptors, tasks, threads, children and temporary files, for a later
    `expect = "no-leak"`. Play the steps under test a few times first, so that caches are full."""

    def play(self, stage: Stage) -> None:
        stage.talon.agent.ask(calls.Resources())


class InheritSignals(OfAgent, verb="inherit-signals", weight=1):
    """Restart the agent with these signals `ignored` and `blocked`, as at every later boot."""

    needs_agent = False
    ignored: Annotated[list[SignalName], Draw(["SIGTERM"])] = Field(default_factory=list)
    blocked: Annotated[list[SignalName], Draw(["SIGINT"])] = Field(default_factory=list)

    def play(self, stage: Stage) -> None:
        agent = stage.talon.agent
        agent.ignored_signals = {signal.Signals[name] for name in self.ignored}
        agent.blocked_signals = {signal.Signals[name] for name in self.blocked}
        stage.boot()
        ignored, blocked = (", ".join(it) or "no signal" for it in (self.ignored, self.blocked))
        stage.narrate(f"{stage.who} boots with {ignored} ignored and {blocked} blocked.")


class Damage(OfAgent, verb="damage", weight=1):
    """Corrupt `jobs.json`, if there is one."""

    needs_agent = False
    followed_by = ("", "* repair", "claim status repair", "boot * * repair", "mornings repair")
    how: Annotated[Literal["cut-short", "emptied", "zeroed"], Draw()] = "cut-short"

    def play(self, stage: Stage) -> None:
        agent = stage.talon.agent
        if not (paths := list(agent.directory.rglob("jobs.json"))):
            stage.miss("There is no jobs.json to damage, so a step does nothing.")
        for path in paths:
            whole = path.read_bytes()
            if stage.actor.damage and stage.actor.damage[2] == whole:
                return
            damaged = {
                "cut-short": whole.rstrip()[:-1],
                "emptied": b"",
                "zeroed": bytes(len(whole)),
            }
            path.write_bytes(damaged[self.how])
            stage.actor.damage = (path, whole, damaged[self.how])
            stage.world.trace.record(RegistryDamaged(agent=agent.name))
            stage.narrate(f"jobs.json is {self.how.replace('-', ' ')}.")


class Repair(OfAgent, verb="repair"):
    """Mend the damaged `jobs.json`, unless the feature has written over it."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        if stage.actor.damage:
            (path, whole, damaged), stage.actor.damage = stage.actor.damage, None
            if path.exists() and path.read_bytes() == damaged:
                path.write_bytes(whole)
                stage.narrate("The operator mends jobs.json.")
            else:
                stage.narrate("The damaged jobs.json is gone, so nothing is left to mend.")


class Recover(Step, verb="recover"):
    """Stop faults, kill engines, let CI pass, retry partial cancels, and wait for all to end."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        world = stage.world
        stage.narrate("The faults stop, and the engines are killed.")
        stage.held_locks.close()
        # An agent that was never meant to run in this story stays down.
        booted = {it.agent for it in world.trace.of(Booted)} or {FIRST_AGENT}
        actors = [actor for name, actor in stage.actors.items() if name in booted]
        for stage.actor in actors:
            Repair().play(stage)
            if stage.talon.agent.running:
                stage.talon.agent.ask(calls.Disarm())
        for fault in world.github.faults:
            fault.clear()
        for repo in stage.repos:
            world.git.accept_pushes(repo)
        kill_engines(world)
        for subject in sorted(stage.undecided_ci):
            for pull in (it for it in stage.pulls(*subject) if it.state == "open"):
                ci_states.push(pull, "success")
        stage.undecided_ci.clear()
        for stage.actor in actors:
            if not stage.talon.agent.running:
                Boot().play(stage)
            _retry_partial_cancels(stage)
            _deliver_trigger_wakes(stage)
        _wait_for(world, [run for actor in actors for run in actor.runs])
        for actor in actors:
            actor.talon.tool("talon_status")
        for actor in actors:
            world.trace.record(Recovered(agent=actor.talon.agent.name))


def _retry_partial_cancels(stage: Stage) -> None:
    """The contract lets such a job wait for its caller's retry."""
    for answer in stage.world.trace.of(
        Returned, agent=stage.talon.agent.name, method="talon_cancel"
    ):
        if as_dict(answer.value).get("status") == "partial":
            stage.talon.tool("talon_cancel", **stage.checker.facts.arguments_of(answer))


def _deliver_trigger_wakes(stage: Stage) -> None:
    """Give each wake its chance: a model that answers, no pause, and the longest backoff."""
    stage.talon.agent.ask(calls.FailWakes(0))
    if stage.actor.named_triggers:
        stage.talon.tool("talon_resume")
        stage.world.advance(LONGEST_BACKOFF_S, stride=MINUTE)
        stage.world.advance(SETTLED_S)
        stage.actor.triggers.call("list")


def kill_engines(world: World) -> bool:
    """Whether there were any."""
    living = [engine for engine in world.engine.runs if engine.alive]
    for engine in living:
        engine.kill()
    return bool(living)


def _wait_for(world: World, runs: list[Run]) -> None:
    world.advance(POLL_BUDGET_S)
    # Only as long as it takes: the window for CI, the deadline for a job, then CI again.
    for seconds in (35 * MINUTE, 10 * HOUR, 35 * MINUTE, 0):
        if kill_engines(world):  # of launches that a fault had held back
            world.advance(POLL_BUDGET_S)
        if not [run for run in runs if run.status not in (*ENDED_RUN, "cancelled")]:
            break
        world.advance(seconds, stride=seconds // 20)


class Repeat(Step, verb="repeat"):
    """Play the steps under `step` several `times`, at most 1,000."""

    needs_agent = False
    times: Annotated[int, Field(ge=1, le=1000)]
    step: list[Step]

    def play(self, stage: Stage) -> None:
        for _ in range(self.times):
            for step in self.step:
                step.perform(stage)
