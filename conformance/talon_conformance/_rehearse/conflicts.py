"""Claims in the files that cannot all hold. Each fails every agent that makes it."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from talon_conformance._project.project import ROSTER, SETTING_KEYS, AgentFiles, Project
from talon_conformance._rehearse.findings import Finding
from talon_conformance.errors import BadInput, unknown

_MOST_NAMED = 5
_DEFAULTS = {
    "allowed_backends": ["claude", "codex", "opencode"],
    "allow_api_billing": False,
    "pass_variables": [],
    **dict.fromkeys(
        ("allow_background_jobs", "require_worktree", "require_sandboxed_workspace"), True
    ),
}


def conflicts(project: Project) -> dict[str, list[Finding]]:
    found, readable = defaultdict(list), []
    for agent in project.agents:
        with contextlib.suppress(BadInput):  # its own answer says so
            if agent.paths is not None:
                readable.append(agent)
    for owner, finding in (
        *_of_the_roster(project),
        *_of_lanes(readable),
        *_of_dispatchers(project, readable),
    ):
        found[owner.name].append(finding)
    return found


def _sharing(
    agents: list[AgentFiles], claim: Callable[[AgentFiles], Hashable]
) -> list[list[AgentFiles]]:
    owners = defaultdict(list)
    for agent in agents:
        owners[claim(agent)].append(agent)
    return [group for claimed, group in owners.items() if claimed and len(group) > 1]


def _names(group: list[AgentFiles]) -> str:
    more = f" and {len(group) - _MOST_NAMED} more" if len(group) > _MOST_NAMED else ""
    return ", ".join(agent.name for agent in group[:_MOST_NAMED]) + more


def _of_the_roster(project: Project) -> Iterator[tuple[AgentFiles, Finding]]:
    claims: dict[str, Callable[[AgentFiles], Hashable]] = {
        "name": lambda agent: agent.name.casefold(),
        "data_dir": lambda agent: os.path.realpath(agent.directory),
        "port": lambda agent: str(agent.entry.get("port", "")),
    }
    for key, claim in claims.items():
        for group in _sharing(project.agents, claim):
            said = f"{_names(group)} have the same {key}; give each its own"
            for agent in group:
                where = f"agents.{agent.name}" + ("" if key == "name" else f".{key}")
                yield agent, Finding(project.roster_path, where, said)


def _of_lanes(agents: list[AgentFiles]) -> Iterator[tuple[AgentFiles, Finding]]:
    for group in _sharing(agents, lambda it: it.lane_path and os.path.realpath(it.lane_path)):
        values = [_lane_settings(agent) for agent in group]
        for key in values[0]:
            if any(other[key] != values[0][key] for other in values):
                said = (
                    f"{_names(group)} have one project_parent and so share one lane, but differ in "
                    "this setting; make it the same, or give each its own project_parent"
                )
                yield from (
                    (it, Finding(it.settings_path or it.config_file, key, said)) for it in group
                )


def _lane_settings(agent: AgentFiles) -> dict[str, object]:
    policy = {
        f"talon.policy.{key}": agent.policy.get(key, _DEFAULTS.get(key))
        for key in SETTING_KEYS["policy"]
    }
    if isinstance(backends := policy["talon.policy.allowed_backends"], list):
        policy["talon.policy.allowed_backends"] = set(map(str, backends))
    return policy | {"talon.runtime.engine_executable": agent.paths.get("engine_executable")}


def _of_dispatchers(
    project: Project, agents: list[AgentFiles]
) -> Iterator[tuple[AgentFiles, Finding]]:
    for agent in agents:
        named = agent.policy.get("dispatcher")
        if named is not None and str(named).strip() not in project.entries:
            said = f"{unknown('agent', named, project.entries)}; name one of {ROSTER}"
            yield agent, Finding(agent.settings_path, "talon.policy.dispatcher", said)
