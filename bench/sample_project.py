"""A Sovereign project on disk, configured as docs/deploying/deploy.md says."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import tomli_w

from talon_simulator.engine.summary import Outcome, summary

SECRET = "ghp_" + "N0tAT0ken" * 4
REPO = "initech/billing"
BEGINNING = datetime(2026, 3, 1, 8, 5, tzinfo=UTC)


class Project:
    def __init__(self, place: Path, names: Sequence[str] = ("Emma",)) -> None:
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

    def agent(self, name: str = "Emma") -> Path:
        return self.root / "agent_data" / name

    def toml(self, name: str = "Emma") -> Path:
        return self.agent(name) / "kestrel.toml"

    def files(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.root.parent.rglob("*") if path.is_file()}

    def store(self, jobs: list[dict[str, Any]], name: str = "Emma") -> None:
        """Each job is the keys in which its record differs, and perhaps its `log`."""
        directory = self.agent(name) / "talon_jobs"
        records: dict[str, Any] = {}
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


def append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)
