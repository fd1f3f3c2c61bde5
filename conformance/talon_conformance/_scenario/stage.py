"""What the steps of one replay share, and what every step is."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from talon_conformance._invariants import ci, marks
from talon_conformance._scenario.keys import FIRST_AGENT, AgentName, RepoName
from talon_conformance._scenario.triggers import StagedTriggers
from talon_conformance._scenario.watch import Watch
from talon_conformance._scenario.work import Work
from talon_conformance.errors import BadInput, NotStaged
from talon_conformance.operating import Operator, OperatorRun
from talon_conformance.vocabulary import LAUNCH_BUDGET_S, REPO, Job, Run, Talon
from talon_simulator import calls
from talon_simulator.agent import Result
from talon_simulator.console import Response
from talon_simulator.engine.run import EngineRun
from talon_simulator.errors import TargetFault
from talon_simulator.events import Booted
from talon_simulator.git import Checkout
from talon_simulator.github.model import Pull
from talon_simulator.world import World

# A target that dies, hangs or cannot boot no longer lists its jobs.
_AVAILABILITY_CLAUSE = "job.status"
Subject = tuple[str, int]
"""A repository and an issue."""


class Step(BaseModel):
    """A step never depends on an earlier one having worked: what it cannot find, it skips.

    So one file plays on any target, and a shrinker may drop any step. See `Stage.skip`.
    """

    model_config = ConfigDict(extra="forbid", strict=True)
    needs_agent: ClassVar[bool] = True
    asks_for_an_engine: ClassVar[bool] = False

    def play(self, stage: "Stage") -> None:
        raise NotImplementedError

    def idle_keys(self) -> dict[str, str]:
        """The keys that would have no effect beside its other values, each with the reason."""
        return {}


class OfAgent(Step):
    agent: AgentName = FIRST_AGENT


class OfRepo(Step):
    repo: RepoName = REPO


@dataclass
class Actor:
    """An agent, and what the story has had it do."""

    talon: Talon
    jobs: dict[Subject, Job] = field(default_factory=dict)
    refusals: dict[Subject, str] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    dispatch: Result | None = None
    result: Result | None = None
    """Of its latest tool call."""
    partly_cancelled: list[Job] = field(default_factory=list)
    has_armed_fault: bool = False
    damage: tuple[Path, bytes, bytes] | None = None
    """The registry, its whole content and its damaged content."""

    @cached_property
    def triggers(self) -> StagedTriggers:
        return StagedTriggers(self.talon)


class Stage:
    def __init__(self, world: World, clause: str = "") -> None:
        """`clause` is the one that a failed expectation counts against."""
        world.git.provision(REPO)
        world.agent.setup.scan_repos = [REPO]
        self.world = world
        self.clause = clause
        self.actors = {FIRST_AGENT: Actor(Talon(world))}
        self.actor = self.actors[FIRST_AGENT]
        """The one that the step in play names."""
        self.repos = [REPO]
        self.repo = REPO
        """The one that the step in play names."""
        self.operator: Operator | None = None
        self.operator_runs: list[OperatorRun] = []
        self.response: Response | None = None
        self.violations: list[marks.Violation] = []
        self.lack: str | None = None
        """Why a step could not be played on this target. No later expectation can be judged."""
        self.unplayed: list[str] = []
        """Why each step did nothing that would do nothing on any target."""
        self._has_diverged = False
        """Whether the target has gone another way than the story may have expected."""
        self.unfired: list[str] = []
        """What was said of each fault that hit nothing."""
        self.armed_syncs = 0
        self.worktrees: dict[int, Checkout] = {}
        self.work = Work(world)
        self.left_untidy: set[int] = set()
        """The engines whose checkout is in a state that another commit would spoil."""
        self.wedged: set[int] = set()
        self.pulls: dict[Subject, list[Pull]] = defaultdict(list)
        self.unsettled_ci: set[Subject] = set()
        self.held_locks: list[ExitStack] = []
        self.watch = Watch(world)

    @property
    def talon(self) -> Talon:
        return self.actor.talon

    def perform(self, step: Step) -> None:
        agent = step.agent if isinstance(step, OfAgent) else FIRST_AGENT
        self.repo = step.repo if isinstance(step, OfRepo) else REPO
        if agent not in self.actors or self.repo not in self.repos:
            raise BadInput("it names an agent or a repository that no earlier step has added")
        self.actor = self.actors[agent]
        if step.needs_agent and not self.talon.agent.running:
            raise BadInput('it needs a running agent; add { do = "boot" } before it')
        engines_before = len(self.world.engine.runs)
        step.play(self)
        if step.asks_for_an_engine and len(self.world.engine.runs) == engines_before:
            self._has_diverged = True
        self.work.survey()
        self.world.trace.raise_problems()
        for violation in self.watch.violations(agent if isinstance(step, OfAgent) else None):
            self.violate(violation)

    def survives(self, action: Callable[[], object]) -> bool:
        """False if the target broke so badly that the story cannot go on."""
        try:
            action()
        except TargetFault as fault:
            sides: dict[str, Any] = {"expected": fault.expected, "observed": fault.observed}
            self.violate(
                marks.Violation(
                    clause=_AVAILABILITY_CLAUSE, invariant="answers", stacks=fault.details, **sides
                )
            )
            return False
        return True

    def violate(self, violation: marks.Violation) -> None:
        self.violations.append(violation)
        self.world.trace.record(violation)

    def narrate(self, text: str) -> None:
        self.world.trace.record(marks.Narrated(text=text))

    def miss(self, text: str) -> None:
        """Say that a fault hit nothing."""
        self.unfired.append(text)
        self.narrate(text)

    def skip(self, why: str, *, was_made: bool = False, is_fault: bool = False) -> None:
        """Say that a step has nothing to act on.

        That is harmless if the target may be the cause: it has declined some work, or the thing
        `was_made` and has since ended. Otherwise the story is wrong, and proves nothing.
        """
        say = self.miss if is_fault else self.narrate
        say(f"{why[0].upper()}{why[1:]}, so a step does nothing.")
        self._has_diverged |= was_made
        if not self._has_diverged:
            self.unplayed.append(why)

    def has_had_engine(self, issue: int | None) -> bool:
        return any(issue in (None, run.subject) for run in self.world.engine.runs)

    @property
    def who(self) -> str:
        """The agent, to begin a sentence."""
        return self.talon.agent.name if len(self.actors) > 1 else "The agent"

    def about(self, issue: int, repo: str | None = None) -> str:
        return f"issue {issue} of {repo or self.repo}" if len(self.repos) > 1 else f"issue {issue}"

    def boot(self, mode: str | None = None) -> None:
        """Start or restart the agent. Only what its stored state keeps from booting is blamed."""
        agent, world = self.talon.agent, self.world
        is_first = not world.trace.of(Booted, agent=agent.name)
        try:
            self.talon.boot(mode)
        except TargetFault as fault:
            if is_first or not self._boots_without_state():
                why = f"the feature does not boot as configured: {fault.observed}"
                raise NotStaged(f"{why}\n{fault.details}".strip()) from None
            raise

    def _boots_without_state(self) -> bool:
        agent, twin = self.talon.agent, self.world.add_agent("fresh.agent")
        twin.config, twin.setup, twin.environment = agent.config, agent.setup, agent.environment
        try:
            twin.boot(agent.installation)
        except TargetFault:
            return False
        return True

    def tool(self, name: str, /, **arguments: Any) -> Result:
        return self.heard(name, self.talon.agent.tool(name, **arguments))

    def heard(self, tool: str, result: Result) -> Result:
        self.actor.result, agent = result, self.talon.agent
        is_doubtful = result.status in ("error", "raised") and tool.startswith("talon_")
        if is_doubtful and agent.running and tool not in agent.ask(calls.Contributions())["tools"]:
            self.lack = self.lack or f"the feature has no tool {tool}"
        return result

    def engines(self, issue: int | None, repo: str | None = None) -> list[EngineRun]:
        """Those that are still at work."""
        return [
            run
            for run in self.world.engine.runs
            if run.alive and run.pid not in self.wedged
            if issue in (None, run.subject) and repo in (None, self.repo_of(run))
        ]

    def repo_of(self, engine: EngineRun) -> str:
        """A batch names none, and counts as one of the first repository."""
        named = str(engine.options.repo).lower()
        return next((repo for repo in self.repos if repo.lower() == named), REPO)

    def engine_after(self, launches_before: int) -> EngineRun | None:
        runs = self.world.engine.runs
        self.world.advance(LAUNCH_BUDGET_S, until=lambda: len(runs) > launches_before)
        if len(runs) == launches_before:
            return None
        return self.talon.await_engine(launches_before)  # which fails for a bad command line

    def add_job(self, job_id: str, engine: EngineRun) -> None:
        self.actor.jobs[self.repo_of(engine), engine.subject] = Job(self.talon, job_id, engine)
        process = {"pid": engine.pid, "pgid": engine.pgid}
        agent = self.talon.agent.name
        self.world.trace.record(
            marks.JobStarted(job_id=job_id, issue=engine.subject, agent=agent, **process)
        )

    def job(self, issue: int) -> Job:
        if (self.repo, issue) not in self.actor.jobs:
            why = self.actor.refusals.get((self.repo, issue), "no step has claimed it")
            raise TargetFault(f"a job for {self.about(issue)}", f"no job: {why}")
        return self.actor.jobs[self.repo, issue]

    def open_pull(self, engine: EngineRun, state: str) -> Pull:
        pull, subject = engine.open_pull(), (self.repo_of(engine), engine.subject)
        self.pulls[subject].append(pull)
        self.world.trace.record(marks.PullOpened(pull=pull.number, pid=engine.pid, repo=subject[0]))
        self.set_ci(subject, state, only=[pull], is_new=True)
        return pull

    def set_ci(
        self, subject: Subject, state: str, only: list[Pull] | None = None, *, is_new: bool = False
    ) -> None:
        """On the issue's open pull requests, or `only` on these."""
        if only is None:
            self.unsettled_ci.discard(subject)
            only = [pull for pull in self.pulls[subject] if pull.state == "open"]
        for pull in only:
            ci.push(pull, state, is_new=is_new)
            # A draft, a test merge and being behind mean nothing once a pull request has ended.
            is_moot = pull.state != "open" and ci.STATES[state].green_after
            self.mark_ci(subject, pull, marks.RAW if is_moot else state)
        if ci.STATES[state].is_undecided:
            self.unsettled_ci.add(subject)

    def mark_ci(self, subject: Subject, pull: Pull, state: str) -> None:
        repo, issue = subject
        self.world.trace.record(
            marks.CiChanged(issue=issue, state=state, pull=pull.number, repo=repo)
        )
