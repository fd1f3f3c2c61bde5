"""Steps on the agent's machine: its process, its settings, its files and its clock."""

import contextlib
import json
import re
import signal
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from talon_conformance._invariants import marks
from talon_conformance._scenario.stage import Stage, Step
from talon_conformance.vocabulary import ENDED_RUN, POLL_BUDGET_S, REPO
from talon_simulator import calls
from talon_simulator.clock import DAY, HOUR, MINUTE

_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}
_LONGEST_S = 400 * DAY
SignalName = Literal["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"]


def seconds_of(text: str) -> float:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([smhd])\s*", text.lower())
    if not found:
        raise ValueError(f'{text!r} is no duration; write it like "90s", "15m", "2h" or "1d"')
    if (seconds := float(found[1]) * _UNITS[found[2]]) > _LONGEST_S:
        raise ValueError(f"{text!r} is past the limit of 400 days")
    return seconds


def _checked(text: str) -> str:
    seconds_of(text)
    return text


Duration = Annotated[str, AfterValidator(_checked)]


class Boot(Step):
    """Start the agent, or restart it. A `mode` becomes its `pipeline_mode`, and `consent` the
    operator's answer to every run that asks."""

    needs_agent = False
    mode: Literal["autonomous", "consent"] | None = None
    consent: Literal["granted", "denied"] | None = None

    def play(self, stage: Stage) -> None:
        setup = stage.talon.agent.setup
        setup.consent = self.consent or setup.consent
        stage.talon.boot(self.mode)
        stage.narrate(f"The agent boots{f' in {self.mode} mode' if self.mode else ''}.")


class Crash(Step):
    """Kill the agent with SIGKILL."""

    def play(self, stage: Stage) -> None:
        stage.talon.agent.crash()
        stage.narrate("The agent is killed.")


class OptIn(Step):
    """Set `pipeline_mode` and restart, if the feature's configuration has that key."""

    mode: Literal["autonomous", "consent"] = "autonomous"

    def play(self, stage: Stage) -> None:
        if stage.talon.offers("pipeline_mode"):
            stage.talon.boot(self.mode)
            stage.narrate(f"The operator sets pipeline_mode = {self.mode} and restarts the agent.")
        else:
            stage.narrate("The feature's configuration has no pipeline_mode; there is none to set.")


class Prefer(Step):
    """Set a key of `[talon.preference]`."""

    needs_agent = False
    key: str
    value: bool | int | str

    def play(self, stage: Stage) -> None:
        stage.world.settings.set("preference", **{self.key: self.value})
        stage.narrate(f"The operator prefers {self.key} = {json.dumps(self.value)}.")


class Lane(Step):
    """Publish how many jobs may run at once."""

    needs_agent = False
    size: Annotated[int, Field(ge=1)]

    def play(self, stage: Stage) -> None:
        (stage.world.projects / ".talon-lane.json").write_text(json.dumps({"size": self.size}))
        stage.narrate(f"The lane has room for {self.size}.")


class Advance(Step):
    """Let the time `by` pass, in jumps of `stride` (by default a hundredth of `by`). A timer that
    falls due during a jump fires at its end."""

    needs_agent = False
    by: Duration
    stride: Duration | None = None

    def play(self, stage: Stage) -> None:
        seconds = seconds_of(self.by)
        stride = seconds_of(self.stride) if self.stride else seconds // 100
        stage.world.advance(seconds, stride=stride)


class Suspend(Step):
    """Stop the machine for the time `by`. Every clock jumps, and due timers fire together."""

    needs_agent = False
    by: Duration

    def play(self, stage: Stage) -> None:
        stage.narrate(f"The machine is suspended for {self.by}.")
        stage.world.suspend(seconds_of(self.by))


class StepClock(Step):
    """Set the date forwards `by` that much, or `back`. No time passes."""

    needs_agent = False
    by: Duration
    back: bool = False

    def play(self, stage: Stage) -> None:
        stage.narrate(f"The date is set {'back' if self.back else 'forwards'} by {self.by}.")
        stage.world.step_clock(seconds_of(self.by) * (-1 if self.back else 1))


class HoldLocks(Step):
    """Have another process lock the agent's state files, from now until `during` has passed."""

    needs_agent = False
    during: Duration = "3s"

    def play(self, stage: Stage) -> None:
        # A lock on a job's own files would say that the job still runs.
        jobs = [started.job_id for started in stage.world.trace.of(marks.JobStarted)]
        held = contextlib.ExitStack()
        held.enter_context(stage.talon.agent.locks_held(sparing=jobs))
        stage.world.clock.after(seconds_of(self.during), held.close)
        stage.held_locks.append(held)
        stage.narrate(f"Another process holds the agent's locks for {self.during}.")


class FailSync(Step):
    """Make the agent's `at`-th `fsync` from now fail; with `lasting`, each later one too. It ends
    with a restart, another fault or `recover`."""

    at: Annotated[int, Field(ge=1)] = 1
    lasting: bool = False

    def play(self, stage: Stage) -> None:
        fault = "syncs_fail" if self.lasting else "sync_fails"
        stage.talon.agent.ask(calls.Arm(fault, at=self.at))
        stage.has_armed_fault = True
        later = ", and each later one" if self.lasting else ""
        stage.narrate(f"The disk will fail fsync {self.at} from now{later}.")


class InheritSignals(Step):
    """Restart the agent with these signals `ignored` and `blocked`, as at every later boot."""

    needs_agent = False
    ignored: list[SignalName] = Field(default_factory=list)
    blocked: list[SignalName] = Field(default_factory=list)

    def play(self, stage: Stage) -> None:
        agent = stage.talon.agent
        agent.ignored_signals = {signal.Signals[name] for name in self.ignored}
        agent.blocked_signals = {signal.Signals[name] for name in self.blocked}
        stage.talon.boot()
        ignored, blocked = (", ".join(it) or "no signal" for it in (self.ignored, self.blocked))
        stage.narrate(f"The agent boots with {ignored} ignored and {blocked} blocked.")


class Damage(Step):
    """Corrupt `jobs.json`, if there is one."""

    needs_agent = False
    how: Literal["cut-short", "emptied", "zeroed"] = "cut-short"

    def play(self, stage: Stage) -> None:
        for path in stage.talon.agent.directory.rglob("jobs.json"):
            whole = path.read_bytes()
            if stage.damage and stage.damage[2] == whole:
                return
            damaged = {
                "cut-short": whole.rstrip()[:-1],
                "emptied": b"",
                "zeroed": bytes(len(whole)),
            }
            path.write_bytes(damaged[self.how])
            stage.damage = (path, whole, damaged[self.how])
            stage.world.trace.record(marks.RegistryDamaged())
            stage.narrate(f"jobs.json is {self.how.replace('-', ' ')}.")


class Repair(Step):
    """Mend the damaged `jobs.json`, unless the feature has written over it."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        if stage.damage:
            (path, whole, damaged), stage.damage = stage.damage, None
            if path.exists() and path.read_bytes() == damaged:
                path.write_bytes(whole)
                stage.narrate("The operator mends jobs.json.")
            else:
                stage.narrate("The damaged jobs.json is gone, so nothing is left to mend.")


class Recover(Step):
    """Stop faults, kill engines, let CI pass, retry partial cancels, and wait for all to end."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        world = stage.world
        stage.narrate("The faults stop, and the engines are killed.")
        Repair().play(stage)
        while stage.held_locks:
            stage.held_locks.pop().close()
        if stage.has_armed_fault and stage.talon.agent.running:
            stage.talon.agent.ask(calls.Disarm())
        for fault in world.github.faults:
            fault.clear()
        world.git.accept_pushes(REPO)
        for engine in world.engine.runs:
            if engine.alive:
                engine.kill()
        for issue in sorted(stage.unsettled_ci):
            stage.set_ci(issue, "success")
        if not stage.talon.agent.running:
            Boot().play(stage)
        # The contract lets such a job wait for its caller's retry.
        while stage.partly_cancelled:
            stage.partly_cancelled.pop().cancel()
        stage.triggers.recover()
        world.advance(POLL_BUDGET_S)
        # Only as long as it takes: the window for CI, the deadline for a job, then CI again.
        for seconds in (35 * MINUTE, 10 * HOUR, 35 * MINUTE, 0):
            if not [run for run in stage.runs if run.status not in ENDED_RUN]:
                break
            world.advance(seconds, stride=seconds // 20)
        stage.talon.tool("talon_status")
        world.trace.record(marks.Calm())


class Repeat(Step):
    """Play the steps under `step` several `times`, at most 1,000."""

    needs_agent = False
    times: Annotated[int, Field(ge=1, le=1000)]
    step: list[Step]

    def play(self, stage: Stage) -> None:
        for _ in range(self.times):
            for step in self.step:
                stage.perform(step)
