"""What the steps of one replay share. What has happened is not here, but in the trace."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from talon_conformance._invariants.checker import Checker
from talon_conformance._invariants.story_events import Narrated, Violation
from talon_conformance._scenario.keys import FIRST_AGENT
from talon_conformance._triggering import Directed, Triggers
from talon_conformance.errors import NotStaged
from talon_conformance.operating import Operator, OperatorRun
from talon_conformance.vocabulary import LAUNCH_BUDGET_S, REPO, Job, Run, Talon
from talon_simulator import calls
from talon_simulator.agent import Agent, Result
from talon_simulator.console import Response
from talon_simulator.engine.run import EngineRun
from talon_simulator.errors import TargetFault
from talon_simulator.events import Booted, PullOpened
from talon_simulator.github.model import Pull
from talon_simulator.world import World

# A target that dies, hangs or cannot boot no longer lists its jobs.
_AVAILABILITY_CLAUSE = "job.status"
Subject = tuple[str, int]
"""A repository and an issue."""


@dataclass
class Actor:
    """An agent, with the answers and handles that later steps refer to."""

    talon: Talon
    triggers: Triggers
    named_triggers: dict[str, Directed] = field(default_factory=dict)
    refusals: dict[Subject | str, str] = field(default_factory=dict)
    """By a launch's subject, or by a trigger's name."""
    runs: list[Run] = field(default_factory=list)
    dispatch: Result | None = None
    result: Result | None = None
    """Of its latest tool call."""
    damage: tuple[Path, bytes, bytes] | None = None
    """The registry, its whole content and its damaged content."""


class Stage:
    def __init__(self, world: World, clause: str = "") -> None:
        """`clause` is the one that a failed expectation counts against."""
        world.git.provision(REPO)
        self.world = world
        self.clause = clause
        self.checker = Checker(world.trace, world.github.token)
        self.actors: dict[str, Actor] = {}
        self.add_actor(world.agent)
        self.actor = self.actors[FIRST_AGENT]
        """The one that the step in play names."""
        self.repos = [REPO]
        self.repo = REPO
        """The one that the step in play names."""
        self.operator: Operator | None = None
        self.operator_runs: list[OperatorRun] = []
        self.response: Response | None = None
        self.obstacles: list[str] = []
        """Why steps could not be played on this target. After one, no expectation can be judged."""
        self.unplayed: list[str] = []
        """Why each step did nothing that would do nothing on any target."""
        self.has_diverged = False
        """Whether the target has gone another way than the story may have expected."""
        self.unfired: list[str] = []
        """What was said of each fault that hit nothing."""
        self.armed_syncs = 0
        self.left_untidy: set[int] = set()
        """The engines whose checkout is in a state that another commit would spoil."""
        self.undecided_ci: set[Subject] = set()
        self.held_locks = ExitStack()

    @property
    def talon(self) -> Talon:
        return self.actor.talon

    @property
    def violations(self) -> list[Violation]:
        return self.world.trace.of(Violation)

    def add_actor(self, agent: Agent) -> None:
        agent.setup.scan_repos = [REPO]
        talon = Talon(self.world, agent)
        self.actors[agent.name] = Actor(talon, Triggers(talon))

    def check_invariants(self) -> None:
        self.world.survey()
        self.world.trace.raise_problems()
        for violation in self.checker.new_violations():
            self.world.trace.record(violation)

    def survives(self, action: Callable[[], object]) -> bool:
        """False if the target broke so badly that the story cannot go on."""
        try:
            action()
        except TargetFault as fault:
            sides: dict[str, Any] = {"expected": fault.expected, "observed": fault.observed}
            self.world.trace.record(
                Violation(
                    clause=_AVAILABILITY_CLAUSE, invariant="answers", stacks=fault.details, **sides
                )
            )
            return False
        return True

    def narrate(self, text: str) -> None:
        self.world.trace.record(Narrated(text=text))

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
        self.has_diverged |= was_made
        if not self.has_diverged:
            self.unplayed.append(why)

    @property
    def who(self) -> str:
        """The agent, to begin a sentence."""
        return self.talon.agent.name if len(self.actors) > 1 else "The agent"

    def about(self, issue: int, repo: str | None = None) -> str:
        return f"issue {issue} of {repo or self.repo}" if len(self.repos) > 1 else f"issue {issue}"

    def about_engine(self, engine: EngineRun) -> str:
        return self.about(engine.subject, self.repo_of(engine))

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
            self.obstacles.append(f"the feature has no tool {tool}")
        return result

    def engines(self, issue: int | None = None, repo: str | None = None) -> list[EngineRun]:
        """Each one that has started on that subject, oldest first."""
        runs = self.world.engine.runs
        return [
            it for it in runs if issue in (None, it.subject) and repo in (None, self.repo_of(it))
        ]

    def is_at_work(self, engine: EngineRun) -> bool:
        summary = self.checker.facts.engines[engine.pid].summary
        return engine.alive and not (summary and summary.hangs)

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

    def find_job(self, issue: int) -> Job | None:
        """The agent's latest for the issue."""
        own = self.checker.facts.jobs_of(self.talon.agent.name)
        ids = {job.engine.start.pid: job.id for job in own if job.engine}
        engines = [it for it in self.engines(issue, self.repo) if it.pid in ids]
        return Job(self.talon, ids[engines[-1].pid], engines[-1]) if engines else None

    def job(self, issue: int) -> Job:
        if job := self.find_job(issue):
            return job
        why = self.actor.refusals.get((self.repo, issue), "no step has claimed it")
        raise TargetFault(f"a job for {self.about(issue)}", f"no job: {why}")

    def pulls(self, repo: str, issue: int) -> list[Pull]:
        """Those that the issue's engines have opened, oldest first."""
        pids = {engine.pid for engine in self.engines(issue, repo)}
        opened = [it for it in self.world.trace.of(PullOpened) if it.pid in pids]
        return [self.world.github.repository(it.repo).pulls[it.pull] for it in opened]
