"""The search for a leak. It is one step, since a part of it would count running jobs as leaks."""

from typing import Annotated, Literal

from talon_conformance._scenario.keys import Draw, IssueNumber
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.base import VERBS, OfRepo
from talon_conformance._scenario.steps.breakable import Breakable
from talon_conformance._scenario.steps.calls import Claim
from talon_conformance._scenario.steps.expectations import ExpectNoLeak
from talon_conformance._scenario.steps.machine import CountResources, Recover, kill_engines
from talon_conformance.vocabulary import POLL_BUDGET_S

# One more than the slack of `no-leak`.
_ROUNDS = 3


class Again(Breakable, OfRepo, verb="again", weight=1):
    """Look for a leak (`luck.no-leak`): play `recover`, then start and end six jobs. `of` names
    the call that each job gets, and that a `fault` hits. The agent's resources must not grow from
    the third job to the sixth."""

    of: Annotated[Literal["claim", "cancel", "status"], Draw()] = "claim"
    issue: IssueNumber

    def play(self, stage: Stage) -> None:
        Recover().perform(stage)
        self._play_rounds(stage)
        CountResources(agent=self.agent).perform(stage)
        self._play_rounds(stage)
        ExpectNoLeak(agent=self.agent, clause="luck.no-leak").perform(stage)

    def _play_rounds(self, stage: Stage) -> None:
        kind = VERBS["do"][self.of]
        steps = [kind(**self.model_dump(include=set(kind.model_fields)))]
        if kind is not Claim:
            steps.insert(0, Claim(agent=self.agent, repo=self.repo, issue=self.issue))
        for _ in range(_ROUNDS):
            for step in steps:
                step.perform(stage)
            kill_engines(stage.world)
            stage.world.advance(POLL_BUDGET_S)
        Recover().perform(stage)
