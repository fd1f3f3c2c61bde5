"""Which file and key to change. These explain a week that failed; they do not decide it."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from talon_conformance._project import reading
from talon_conformance._project.project import CONFIG_KEYS, SETTING_KEYS, AgentFiles, Project
from talon_conformance._rehearse import machine
from talon_conformance._rehearse.findings import Finding
from talon_conformance.errors import BadInput, unknown
from talon_conformance.vocabulary import LIVE

_FEATURES = (
    "TalonCoordinatorFeature",
    "WorkflowsFeature",
    "StrategicMemoryFeature",
    "SchedulerFeature",
)
_TABLE = "features.talon.config"


def missing_parts(project: Project, agent: AgentFiles) -> Iterator[Finding]:
    """These do decide: without them Sovereign never runs the code that a week would play."""
    entry = f"agents.{agent.name}"
    if not agent.directory.is_dir():
        yield Finding(project.roster_path, f"{entry}.data_dir", f"there is no {agent.directory}")
    allowed = agent.entry.get("features")
    disabled = reading.table(project.toml, "features").get("disabled")
    for feature in _FEATURES if agent.scan_repos else ():
        if isinstance(allowed, list) and feature not in allowed:
            yield Finding(project.roster_path, f"{entry}.features", f"add {feature}")
        if isinstance(disabled, list) and feature in disabled:
            yield Finding(project.toml_path, "features.disabled", f"remove {feature}")
        if feature in project.disabled_by_env:
            yield Finding(project.env_path, "KESTREL_DISABLED_FEATURES", f"remove {feature}")


def suspects(project: Project, agent: AgentFiles, said: str) -> list[Finding]:
    """`said` is what the feature and the host gave as the reason."""
    found = [
        *_of_the_config(project, agent),
        *_of_the_settings(project, agent),
        *_of_the_state(agent),
        *of_the_strategy(agent),
    ]
    if "GITHUB_TOKEN" not in project.variables:
        others = sorted(
            it for it in project.variables if re.match("GH_|GITHUB_.*(TOKEN|PAT)", it.upper())
        )
        why = (
            f"the daily dispatch reads only this name, and ignores {others[0]}"
            if others
            else "put a GitHub token there"
        )
        found.append(Finding(project.env_path, "GITHUB_TOKEN", f"it is not set; {why}"))
    return found or list(_named_by_the_feature(agent, said))


def _of_the_config(project: Project, agent: AgentFiles) -> Iterator[Finding]:
    file, config = agent.config_file, agent.config
    prefix = f"{_TABLE}." if file == agent.toml_path else ""
    if not config:
        others = [it for it in reading.table(agent.toml, "features") if "talon" in it.lower()]
        hint = (
            f"; Sovereign does not read features.{others[0]}"
            if others and others != ["talon"]
            else ""
        )
        if reading.table(project.toml, "features", "talon"):
            hint = f"; Sovereign does not read the one in {project.toml_path}"
        yield Finding(agent.toml_path, _TABLE, f"add it, with config_path and pipeline_mode{hint}")
        return
    for key in config.keys() - set(CONFIG_KEYS):
        yield Finding(file, f"{prefix}{key}", str(unknown("key", key, CONFIG_KEYS)))
    if config.get("pipeline_mode") not in ("autonomous", "consent"):
        said = 'set it to "autonomous" or "consent"; without that no pipeline is defined'
        yield Finding(file, f"{prefix}pipeline_mode", said)
    path = agent.named_settings
    if path and path.is_relative_to(agent.folder.root) and not os.path.exists(path):
        yield Finding(file, f"{prefix}config_path", f"there is no file {path}")
    if not path and not agent.paths:
        yield Finding(file, f"{prefix}config_path", "set it to the file of Talon's settings")


def _of_the_settings(project: Project, agent: AgentFiles) -> Iterator[Finding]:
    file, policy, paths = agent.settings_path, agent.policy, agent.paths
    if file is None or not os.path.exists(file):
        return
    for key in {"project_parent", "running_agent_source_root"} - paths.keys():
        yield Finding(file, f"talon.runtime.{key}", "set it")
    parent, source = paths.get("project_parent"), paths.get("running_agent_source_root")
    if parent and source and (parent / ".talon-workspaces").is_relative_to(source):
        said = "it is inside running_agent_source_root, where jobs may not work; move it"
        yield Finding(file, "talon.runtime.project_parent", said)
    if policy.get("allow_background_jobs") is False:
        yield Finding(
            file,
            "talon.policy.allow_background_jobs",
            "it is false, so every launch is refused; set it to true",
        )
    preference = reading.table(agent.settings, "preference")
    backend, allowed = preference.get("default_backend", "claude"), policy.get("allowed_backends")
    if isinstance(allowed, list) and backend not in allowed:
        said = f"it lacks {backend}, the default_backend; add it, or change default_backend"
        yield Finding(file, "talon.policy.allowed_backends", said)
    if preference.get("default_auth_lane") == "api_key":
        if not policy.get("allow_api_billing"):
            yield Finding(
                file,
                "talon.policy.allow_api_billing",
                "set it to true, because default_auth_lane is api_key",
            )
        if "ANTHROPIC_API_KEY" not in project.variables:
            yield Finding(
                project.env_path,
                "ANTHROPIC_API_KEY",
                "set it, because default_auth_lane is api_key",
            )


def _of_the_state(agent: AgentFiles) -> Iterator[Finding]:
    if (marker := agent.jobs_directory / "dispatch.paused").exists():
        yield Finding(marker, "", "dispatch is paused; call talon_resume")
    if damage := registry_damage(agent):
        yield Finding(None, "", f"{damage}; restore it")
    if log := lost_log(agent):
        yield Finding(log, "", "this job's log is missing; restore it, or create an empty file")


def lost_log(agent: AgentFiles) -> Path | None:
    """That of a job which has ended. Only its name is taken: the project may be a copy."""
    with contextlib.suppress(BadInput, OSError):
        present = set(os.listdir(agent.jobs_directory))
        for record in map(
            reading.table, reading.json_object(agent.jobs_directory / "jobs.json").values()
        ):
            name = os.path.basename(str(record.get("log_path") or ""))
            if name and name not in present and record.get("status") not in LIVE:
                return agent.jobs_directory / name
    return None


def registry_damage(agent: AgentFiles) -> str | None:
    try:
        if (path := agent.jobs_directory / "jobs.json").exists():
            reading.json_object(path)
    except BadInput as error:
        return str(error)
    return None


def of_the_strategy(agent: AgentFiles) -> Iterator[Finding]:
    for number, repo in enumerate(agent.scan_repos, start=1):
        if not machine.is_repository(repo):  # and not quoted: an address may hold a password
            said = f"entry {number} is not written as owner/name"
            yield Finding(agent.strategy_path, "morning_signal_config.scan_repos", said)


def _named_by_the_feature(agent: AgentFiles, said: str) -> Iterator[Finding]:
    for table, keys in SETTING_KEYS.items():
        for key, value in reading.table(agent.settings, table).items():
            if key in said or (key in keys and repr(value) in said):
                yield Finding(
                    agent.settings_path, f"talon.{table}.{key}", "the feature refuses this value"
                )
    if "lane" in said and agent.lane_path and agent.lane_path.exists():
        yield Finding(agent.lane_path, "size", "it must be a number from 1 to 8")
