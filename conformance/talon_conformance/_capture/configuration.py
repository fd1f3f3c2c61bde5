"""The steps that configure and start a story's agents as the project does."""

from collections.abc import Iterator
from typing import Any

from talon_conformance._capture.draft import Draft
from talon_conformance._project import reading
from talon_conformance._project.project import SETTING_KEYS, TOKEN_NAMES, AgentFiles, Project
from talon_conformance._scenario.steps import agents, settings
from talon_conformance._scenario.steps.base import Step

_MODES = ("autonomous", "consent")
# Any other text might be private.
_PUBLIC_WORDS = (
    *("claude", "codex", "opencode", "opus", "sonnet", "haiku"),
    *("oauth", "api_key", "provider_config", "true", "false"),
)


def lane_size(agent: AgentFiles) -> int | None:
    path = agent.lane_path
    size = reading.json_object(path).get("size") if path and path.exists() else None
    return size if type(size) is int and size >= 1 else None


def mode_of(agent: AgentFiles) -> Any:
    return next((mode for mode in _MODES if mode == agent.config.get("pipeline_mode")), None)


def token_name(project: Project) -> str | None:
    return next(filter(project.variables.__contains__, TOKEN_NAMES), None)


def configure(draft: Draft, project: Project, involved: list[AgentFiles]) -> None:
    names = [draft.names.agent(agent.name) for agent in involved]
    draft.steps += [agents.AddAgent(name=name) for name in names[1:]]
    draft.todays_settings = list(_settings(draft, involved[0]))
    if any(agent.settings != involved[0].settings for agent in involved):
        draft.unknowns.append(
            f"The agents' settings differ. The scenario uses those of {names[0]}."
        )
    if size := lane_size(involved[0]):
        draft.todays_settings.append(settings.Lane(size=size))
    if not (token := token_name(project)):
        draft.unknowns.append(
            "How the agents got their token: .env has none. The scenario gives them one."
        )
    for agent, name in zip(involved, names, strict=True):
        if token not in (None, TOKEN_NAMES[0]):
            draft.steps.append(settings.SetVariable(agent=name, name=TOKEN_NAMES[0]))
            draft.steps.append(settings.SetVariable(agent=name, name=str(token), value="{token}"))
        mode = mode_of(agent)
        draft.steps.append(
            agents.Boot(agent=name, consent="granted" if mode == "consent" else None)
        )
        if mode:
            draft.steps.append(agents.OptIn(agent=name, mode=mode))


def _settings(draft: Draft, agent: AgentFiles) -> Iterator[Step]:
    if not (agent.settings_path and agent.settings_path.exists()):
        draft.unknowns.append(
            "Talon's settings: their file was not found. The scenario uses the defaults."
        )
        where = agent.settings_path or f"{agent.config_file}: config_path"
        draft.warnings.append(f"{where}: not found, so the scenario uses the default settings")
    table: Any
    for table in ("policy", "preference"):
        for key, value in reading.table(agent.settings, table).items():
            if key == "dispatcher":
                value = draft.names.agent(str(value))
            elif key not in SETTING_KEYS[table] and not isinstance(value, bool):
                continue
            elif not _is_public(value):
                draft.unknowns.append(f"The value of {table}.{key}, which may be private.")
                continue
            yield settings.SetSetting(table=table, key=key, value=value)


def _is_public(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_is_public, value))
    return isinstance(value, int) or value in _PUBLIC_WORDS
