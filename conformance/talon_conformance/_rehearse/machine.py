"""What an agent's files name, and this machine lacks. It looks, and runs nothing."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from talon_conformance._project.project import AgentFiles
from talon_conformance._rehearse.findings import Finding
from talon_conformance._scenario.keys import REPO_PATTERN


def is_repository(name: str) -> bool:
    return bool(re.fullmatch(REPO_PATTERN, name, re.ASCII))


def has_engine(agent: AgentFiles) -> bool:
    return shutil.which(agent.paths.get("engine_executable", "kestrel-talon")) is not None


def workspace_of(agent: AgentFiles, repo: str) -> Path:
    return agent.paths["project_parent"] / ".talon-workspaces" / repo.replace("/", "__")


def has_workspace(agent: AgentFiles, repo: str) -> bool:
    return os.path.exists(workspace_of(agent, repo) / ".git")


def facts(agent: AgentFiles) -> Iterator[Finding]:
    named = agent.named_settings
    if named and not (os.path.exists(named) or named.is_relative_to(agent.folder.root)):
        copy = f"; {agent.settings_path} was read in its place" * (agent.settings_path != named)
        yield Finding(None, "config_path", f"there is no file {named}{copy}")
    if agent.paths and not has_engine(agent):
        path = agent.paths.get("engine_executable", "kestrel-talon on PATH")
        yield Finding(None, "engine_executable", f"there is no program {path}; install the engine")
    for key in ("project_parent", "running_agent_source_root"):
        if key in agent.paths and not os.path.isdir(agent.paths[key]):
            yield Finding(None, key, f"there is no directory {agent.paths[key]}")
    for repo in filter(is_repository, agent.scan_repos) if "project_parent" in agent.paths else ():
        if not has_workspace(agent, repo):
            said = f"it has no workspace in {workspace_of(agent, repo)}; call talon_setup_workspace"
            yield Finding(None, repo, said)
