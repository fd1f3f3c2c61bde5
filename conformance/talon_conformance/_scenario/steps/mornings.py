"""Several days of the daily dispatch, as one step."""

from typing import Annotated

from pydantic import Field

from talon_conformance._invariants.story_events import WorkWaited
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.base import OfAgent
from talon_conformance._scenario.steps.calls import Dispatch
from talon_conformance.vocabulary import REPO
from talon_simulator.clock import DAY, HOUR


class Mornings(OfAgent, verb="mornings", weight=2):
    """Open an issue that is ready. Then make the daily dispatch once a day, until it starts an
    engine or `days` have passed. An agent that does not scan the repository is restarted first."""

    asks_for_an_engine = True
    days: Annotated[int, Field(ge=2, le=60)] = 2

    def play(self, stage: Stage) -> None:
        world, agent = stage.world, stage.talon.agent
        if REPO not in agent.setup.scan_repos:
            agent.setup.scan_repos = [*agent.setup.scan_repos, REPO]
            stage.boot()
        issue = world.github.repository(REPO).open_issue("Mend the kite", labels=["agent-ready"])
        stage.narrate(f"Issue {issue.number} is ready.")
        was_dispatched = any(self._one_day(stage) for _ in range(self.days))
        policy = world.settings.read()["talon"].get("policy", {})
        if not isinstance(named := policy.get("dispatcher"), str) or named.strip() == agent.name:
            world.trace.record(WorkWaited(agent=agent.name, was_dispatched=was_dispatched))

    def _one_day(self, stage: Stage) -> bool:
        world, before = stage.world, len(stage.world.engine.runs)

        def has_started() -> bool:
            return len(world.engine.runs) > before

        Dispatch(agent=self.agent).play(stage)
        if not has_started():
            world.advance(DAY, stride=HOUR / 2, until=has_started)
        return has_started()
