"""What the steps of one replay share, and what every step is."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from talon_conformance._invariants import ci, invariants, marks
from talon_conformance._scenario.work import Work
from talon_conformance.errors import BadInput
from talon_conformance.vocabulary import LAUNCH_BUDGET_S, REPO, Job, Run, Talon
from talon_simulator.agent import Result
from talon_simulator.engine.run import EngineRun
from talon_simulator.errors import TargetFault
from talon_simulator.git import Checkout
from talon_simulator.github.model import Pull
from talon_simulator.world import World

IssueNumber = Annotated[int, Field(ge=1, le=10**9)]
# A target that dies, hangs or cannot boot no longer lists its jobs.
_AVAILABILITY_CLAUSE = "job.status"


class Step(BaseModel):
    """A step never depends on an earlier one having worked: what it cannot find, it skips.

    So one file plays on any target, and a shrinker may drop any step.
    """

    model_config = ConfigDict(extra="forbid", strict=True)
    needs_agent: ClassVar[bool] = True

    def play(self, stage: "Stage") -> None:
        raise NotImplementedError


class Stage:
    def __init__(self, world: World, clause: str = "") -> None:
        """`clause` is the one that a failed expectation counts against."""
        world.git.provision(REPO)
        world.agent.setup.scan_repos = [REPO]
        self.world = world
        self.talon = Talon(world)
        self.clause = clause
        self.violations: list[marks.Violation] = []
        self.jobs: dict[int, Job] = {}
        self.refusals: dict[int, str] = {}
        self.runs: list[Run] = []
        self.dispatch: Result | None = None
        self.worktrees: dict[int, Checkout] = {}
        self.work = Work(world)
        self.left_untidy: set[int] = set()
        """The engines whose checkout is in a state that another commit would spoil."""
        self.wedged: set[int] = set()
        self.pulls: dict[int, list[Pull]] = defaultdict(list)
        self.unsettled_ci: set[int] = set()
        self.partly_cancelled: list[Job] = []
        self.held_locks: list[ExitStack] = []
        self.has_armed_fault = False
        self.damage: tuple[Path, bytes, bytes] | None = None
        """The registry, its whole content and its damaged content."""
        self._invariants = invariants.fresh(world.github.token)
        self._checked = 0

    def perform(self, step: Step) -> None:
        if step.needs_agent and not self.talon.agent.running:
            raise BadInput('it needs a running agent; add { do = "boot" } before it')
        step.play(self)
        self.work.survey()
        self.world.trace.raise_problems()
        for number, event in enumerate(self.world.trace.since(self._checked), self._checked + 1):
            for invariant in self._invariants:
                if found := invariant.see(event):
                    found.invariant, found.broken_by = invariant.name, number
                    self.violate(found)
        self._checked = len(self.world.trace)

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

    def engines(self, issue: int | None) -> list[EngineRun]:
        """Those that are still at work."""
        return [
            run
            for run in self.world.engine.runs
            if run.alive and run.pid not in self.wedged and issue in (None, run.subject)
        ]

    def engine_after(self, launches_before: int) -> EngineRun | None:
        runs = self.world.engine.runs
        self.world.advance(LAUNCH_BUDGET_S, until=lambda: len(runs) > launches_before)
        if len(runs) == launches_before:
            return None
        return self.talon.await_engine(launches_before)  # which fails for a bad command line

    def add_job(self, job_id: str, engine: EngineRun) -> None:
        self.jobs[engine.subject] = Job(self.talon, job_id, engine)
        self.world.trace.record(
            marks.JobStarted(job_id=job_id, issue=engine.subject, pid=engine.pid, pgid=engine.pgid)
        )

    def job(self, issue: int) -> Job:
        if issue not in self.jobs:
            why = self.refusals.get(issue, "no step has claimed it")
            raise TargetFault(f"a job for issue {issue}", f"no job: {why}")
        return self.jobs[issue]

    def set_ci(self, issue: int, state: str, only: list[Pull] | None = None) -> None:
        """Push to the issue's open pull requests, or `only` to these."""
        if only is None:
            self.unsettled_ci.discard(issue)
        for pull in self.pulls[issue] if only is None else only:
            if pull.state == "open":
                ci.push(pull, state)
                self.world.trace.record(marks.CiChanged(issue=issue, state=state, pull=pull.number))
        if ci.STATES[state].is_undecided:
            self.unsettled_ci.add(issue)
