"""Steps on what an operator configures."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from talon_conformance._invariants.story_events import PathsVaried
from talon_conformance._scenario.keys import Draw, RepoName, Text, VariableName
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.base import OfAgent, Step

# The others keep a world sealed, or would let a shared file run a program of its choice.
_FREE_PREFIXES = ("GH_", "GITHUB_", "KESTREL_OBSERVABILITY_", "ANTHROPIC_", "CLAUDE", "OPENAI_")


def _is_free(name: str) -> str:
    if not name.startswith(_FREE_PREFIXES):
        raise ValueError(
            f"a scenario may set only names that begin with {', '.join(_FREE_PREFIXES)}"
        )
    return name


def _refuse_paths(is_given: bool) -> None:
    if is_given:
        raise ValueError("a path would lead out of the world, so it can only be removed")


def _said(key: str, value: JsonValue) -> str:
    return f"removes {key}" if value is None else f"sets {key} = {json.dumps(value)}"


class Prefer(Step, verb="prefer"):
    """Set a key of `[talon.preference]`."""

    needs_agent = False
    key: str
    value: bool | int | str

    def play(self, stage: Stage) -> None:
        stage.world.settings.set("preference", **{self.key: self.value})
        stage.narrate(f"The operator prefers {self.key} = {json.dumps(self.value)}.")


class Lane(Step, verb="lane"):
    """Publish how many jobs may run at once."""

    needs_agent = False
    size: Annotated[int, Field(ge=1)]

    def play(self, stage: Stage) -> None:
        (stage.world.projects / ".talon-lane.json").write_text(json.dumps({"size": self.size}))
        stage.narrate(f"The lane has room for {self.size}.")


class SetSetting(Step, verb="set", weight=1):
    """Set a `key` in a `table` of Talon's settings. With no `value`, remove it."""

    needs_agent = False
    followed_by = ("run set", "run set", "mornings set")
    table: Annotated[Literal["policy", "preference", "runtime"], Draw("policy")]
    key: Annotated[Text, Draw("dispatcher", "allow_background_jobs")]
    value: Annotated[JsonValue, Draw("Gull", False)] = None

    @model_validator(mode="after")
    def _names_no_path(self) -> Self:
        _refuse_paths(self.table == "runtime" and self.value is not None)
        return self

    def play(self, stage: Stage) -> None:
        values: dict[str, Any] = {self.key: self.value}
        stage.world.settings.set(self.table, **values)
        stage.narrate(f"In [talon.{self.table}], the operator {_said(self.key, self.value)}.")


class VaryPaths(OfAgent, verb="vary-paths", weight=1):
    """Restart the agent with another name for the same files: a `project_parent` that is a link
    with a space and a quote in its name, or a relative `storage_path`."""

    needs_agent = False
    how: Annotated[Literal["linked-projects", "relative-storage"], Draw()] = "linked-projects"

    def play(self, stage: Stage) -> None:
        world, agent = stage.world, stage.talon.agent
        if self.how == "relative-storage":
            agent.setup.storage = "relative"
            change = "a relative storage_path"
        else:
            if not (link := world.root / "Zoë's projects").is_symlink():
                link.symlink_to(world.projects)
            world.settings.set("runtime", project_parent=str(link))
            change = "a link as its project_parent"
        world.trace.record(PathsVaried(text=f"{stage.who} is restarted with {change}."))
        stage.boot()


class Configure(OfAgent, verb="configure"):
    """Set a `key` of `[features.talon.config]` for the next boot. With no `value`, remove it."""

    needs_agent = False
    key: Text
    value: JsonValue = None

    @model_validator(mode="after")
    def _names_no_path(self) -> Self:
        _refuse_paths(self.key in ("config_path", "runtime") and self.value is not None)
        return self

    def play(self, stage: Stage) -> None:
        agent = stage.talon.agent
        merged = (agent.config or {}) | {self.key: self.value}
        agent.config = {key: value for key, value in merged.items() if value is not None}
        stage.narrate(f"In kestrel.toml, the operator {_said(self.key, self.value)}.")


class SetVariable(OfAgent, verb="variable"):
    """Set a variable for the agent's next boot. `{token}` in the `value` stands for the GitHub
    token. With no `value`, remove it."""

    needs_agent = False
    name: Annotated[VariableName, AfterValidator(_is_free)]
    value: Annotated[str, Field(pattern=r"^[^\x00]*$")] | None = None

    def play(self, stage: Stage) -> None:
        environment = stage.talon.agent.environment
        if self.value is None:
            environment.pop(self.name, None)
        else:
            environment[self.name] = self.value.replace("{token}", stage.world.github.token)
        stage.narrate(f"In the environment, the operator {_said(self.name, self.value)}.")


class Grant(OfAgent, verb="grant"):
    """From the next boot on, `allow` only these tools, and `deny` those. `*` matches any text."""

    needs_agent = False
    allow: list[Text] = Field(default_factory=lambda: ["*"])
    deny: list[Text] = Field(default_factory=list)

    def play(self, stage: Stage) -> None:
        setup = stage.talon.agent.setup
        setup.grants, setup.denials = self.allow, self.deny
        allowed, denied = (", ".join(it) or "nothing" for it in (self.allow, self.deny))
        stage.narrate(f"The operator allows {allowed}, and denies {denied}.")


class SetUpHost(OfAgent, verb="host"):
    """Change the host for the next boot. [`AgentSetup`](api.md) explains the keys."""

    needs_agent = False
    asks_for_an_engine = True  # through the daily dispatch
    scan_repos: list[RepoName] | None = None
    dispatches_daily: bool | None = None
    define: Literal["allowed", "refused", "queued", "broken"] | None = None
    shell: Literal["allowed", "asks", "absent"] | None = None
    approvals: bool | None = None

    def play(self, stage: Stage) -> None:
        for key, value in self.model_dump(exclude_none=True, exclude={"agent"}).items():
            setattr(stage.talon.agent.setup, key, value)
            stage.narrate(f"On the host, the operator {_said(key, value)}.")
