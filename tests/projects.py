"""Sovereign projects on disk, configured as docs/reference.md says, and mistakes to plant."""

import json
from datetime import UTC, datetime, timedelta

import tomli_w

from talon_simulator.engine.summary import Outcome, summary

SECRET = "ghp_" + "N0tAT0ken" * 4
REPO = "initech/billing"
BEGINNING = datetime(2026, 3, 1, 8, 5, tzinfo=UTC)


class Project:
    def __init__(self, place, names=("Emma",)):
        self.root, self.machine = place / "project", place / "srv"
        self.settings = self.root / "talon.toml"
        self.engine = self.machine / "kestrel-talon"
        self.workspace = self.machine / "projects/.talon-workspaces" / REPO.replace("/", "__")
        for directory in (self.root, self.workspace / ".git", self.machine / "kestrel"):
            directory.mkdir(parents=True, exist_ok=True)
        self.engine.write_text(f"#!/bin/sh\ntouch {place}/the-engine-ran\n")
        self.engine.chmod(0o755)
        runtime = {
            "engine_executable": str(self.engine),
            "project_parent": str(self.machine / "projects"),
            "running_agent_source_root": str(self.machine / "kestrel"),
        }
        self.settings.write_text(tomli_w.dumps({"talon": {"runtime": runtime}}))
        append(self.root / ".env", f"GITHUB_TOKEN={SECRET}\n")
        is_set_up = (self.root / "multi_agent.toml").exists()
        for port, name in enumerate(names, start=8801):
            if not is_set_up:
                entry = f'[agents.{name}]\ndata_dir = "agent_data/{name}"\nport = {port}\n'
                append(self.root / "multi_agent.toml", entry)
            self.agent(name).mkdir(parents=True, exist_ok=True)
            config = {"config_path": str(self.settings), "pipeline_mode": "autonomous"}
            append(self.toml(name), tomli_w.dumps({"features": {"talon": {"config": config}}}))
            strategy = f"morning_signal_config:\n  scan_repos: [{REPO}]\n"
            (self.agent(name) / "STRATEGY.yaml").write_text(strategy)

    def agent(self, name="Emma"):
        return self.root / "agent_data" / name

    def toml(self, name="Emma"):
        return self.agent(name) / "kestrel.toml"

    def files(self):
        return {path: path.read_bytes() for path in self.root.parent.rglob("*") if path.is_file()}

    def store(self, jobs, name="Emma"):
        """Each job is the keys in which its record differs, and perhaps its `log`."""
        directory, records = self.agent(name) / "talon_jobs", {}
        directory.mkdir(exist_ok=True)
        for number, job in enumerate(jobs):
            job_id, start = f"{number + 1:x}".ljust(32, "-"), BEGINNING + timedelta(hours=number)
            records[job_id] = {
                "repo": REPO,
                "issue": 4100 + number,
                "status": "complete",
                "returncode": 0,
                "started_at": start.isoformat(),
                "completed_at": (start + timedelta(minutes=20)).isoformat(),
                "log_path": f"/home/emma/talon_jobs/{job_id}.log",
            } | job
            record = records[job_id]
            if log := record.pop("log", summary(Outcome(record["issue"]))):
                (directory / f"{job_id}.log").write_text(log)
        (directory / "jobs.json").write_text(json.dumps(records))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def _in_jobs(project, name, text):
    (project.agent() / "talon_jobs").mkdir()
    (project.agent() / "talon_jobs" / name).write_text(text)


def _setting(table, line):
    return lambda it: append(it.settings, f"[talon.{table}]\n{line}\n")


IN_TOML = "In the files: {root}/agent_data/Emma/kestrel.toml: features.talon.config"
IN_SETTINGS = "In the files: {root}/talon.toml: talon."
PLAYED_MISTAKES = {
    "no-pipeline-mode": (
        lambda it: replace(it.toml(), 'pipeline_mode = "autonomous"', ""),
        f"{IN_TOML}.pipeline_mode",
    ),
    "unknown-mode": (
        lambda it: replace(it.toml(), '"autonomous"', '"auto"'),
        f"{IN_TOML}.pipeline_mode",
    ),
    "misspelt-key": (
        lambda it: replace(it.toml(), "config_path", "config_file"),
        f"{IN_TOML}.config_file",
    ),
    "table-under-the-class-name": (
        lambda it: replace(it.toml(), "features.talon.", "features.TalonCoordinatorFeature."),
        "does not read features.TalonCoordinatorFeature",
    ),
    "no-such-settings": (lambda it: it.settings.unlink(), f"{IN_TOML}.config_path"),
    "token-under-another-name": (
        lambda it: replace(it.root / ".env", "GITHUB_TOKEN", "GH_TOKEN"),
        "In the files: {root}/.env: GITHUB_TOKEN",
    ),
    "no-project-parent": (
        lambda it: replace(it.settings, "project_parent", "projects_parent"),
        f"{IN_SETTINGS}runtime.project_parent",
    ),
    "workspaces-in-the-source": (
        lambda it: replace(it.settings, 'srv/kestrel"', 'srv"'),
        f"{IN_SETTINGS}runtime.project_parent",
    ),
    "no-background-jobs": (
        _setting("policy", "allow_background_jobs = false"),
        f"{IN_SETTINGS}policy.allow_background_jobs",
    ),
    "backend-not-allowed": (
        _setting("policy", 'allowed_backends = ["codex"]'),
        f"{IN_SETTINGS}policy.allowed_backends",
    ),
    "billing-not-allowed": (
        _setting("preference", 'default_auth_lane = "api_key"'),
        f"{IN_SETTINGS}policy.allow_api_billing",
    ),
    "senseless-value": (
        _setting("preference", 'max_turns = "many"'),
        f"{IN_SETTINGS}preference.max_turns",
    ),
    "paused": (lambda it: _in_jobs(it, "dispatch.paused", "{}"), "call talon_resume"),
    "damaged-registry": (lambda it: _in_jobs(it, "jobs.json", "{"), "jobs.json: not valid JSON"),
    "unprovisioned": (lambda it: (it.workspace / ".git").rmdir(), f"On this machine: {REPO}"),
    "no-engine": (lambda it: it.engine.unlink(), "On this machine: engine_executable"),
}
"""How each is planted, and what a rehearsal must say of it."""
