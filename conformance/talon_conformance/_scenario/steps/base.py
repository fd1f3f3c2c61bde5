"""What every step is."""

import functools
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict

from talon_conformance._scenario.keys import FIRST_AGENT, AgentName, Draw, RepoName
from talon_conformance._scenario.stage import Stage
from talon_conformance.errors import BadInput
from talon_conformance.vocabulary import REPO

VERBS: dict[str, dict[str, type["Step"]]] = {"do": {}, "expect": {}}
ANY_STEP = "*"


class Step(BaseModel):
    """`class Crash(OfAgent, verb="crash", weight=2)` is all that it takes to add one.

    Its fields are its keys in a scenario file, and its docstring is its entry in the manual. With
    a `weight`, `explore` plays it too, that many times as often as a step of weight 1, and gives
    each field that has a `Draw` one of those values.

    A step never depends on an earlier one having worked: what it cannot find, it skips. So one
    file plays on any target, and a shrinker may drop any step. See `Stage.skip`.
    """

    model_config = ConfigDict(extra="forbid", strict=True)
    kind: ClassVar[str] = "do"
    verb: ClassVar[str]
    weight: ClassVar[int]
    extension: ClassVar[str | None] = None
    followed_by: ClassVar[tuple[str, ...]] = ("",)
    """The sequences of verbs of which `explore` plays one next, on the same subject. `*` is any
    other step. If its own verb comes again, that has the default of every other key."""
    needs_agent: ClassVar[bool] = True
    asks_for_an_engine: ClassVar[bool] = False

    def __init_subclass__(cls, verb: str = "", weight: int = 0, **config: Any) -> None:
        super().__init_subclass__(**config)
        cls.verb, cls.weight = verb, weight
        if verb:
            VERBS[cls.kind][verb] = cls

    @classmethod
    @functools.cache
    def draws(cls) -> dict[str, tuple[Any, ...]]:
        return {
            key: draw.values_for(field.annotation)
            for key, field in cls.model_fields.items()
            for draw in field.metadata
            if isinstance(draw, Draw)
        }

    @property
    def agent_and_repo(self) -> tuple[str, str]:
        agent = self.agent if isinstance(self, OfAgent) else FIRST_AGENT
        return agent, self.repo if isinstance(self, OfRepo) else REPO

    def play(self, stage: Stage) -> None:
        raise NotImplementedError

    def precondition(self, stage: Stage) -> "Step | None":
        """The step that `explore` plays first, if this one would find nothing to act on."""
        return None

    def idle_keys(self) -> dict[str, str]:
        """The keys that would have no effect beside its other values, each with the reason."""
        return {}

    def perform(self, stage: Stage) -> None:
        """Play it, and check the invariants."""
        agent, stage.repo = self.agent_and_repo
        if agent not in stage.actors or stage.repo not in stage.repos:
            raise BadInput("it names an agent or a repository that no earlier step has added")
        stage.actor = stage.actors[agent]
        if self.needs_agent and not stage.talon.agent.running:
            raise BadInput('it needs a running agent; add { do = "boot" } before it')
        engines_before = len(stage.world.engine.runs)
        self.play(stage)
        if self.asks_for_an_engine and len(stage.world.engine.runs) == engines_before:
            stage.has_diverged = True
        stage.check_invariants()


class OfAgent(Step):
    agent: Annotated[AgentName, Draw(*[FIRST_AGENT] * 11, "Gull")] = FIRST_AGENT


class OfRepo(Step):
    repo: Annotated[RepoName, Draw(*[REPO] * 11, "acme/sail")] = REPO
