"""Mistakes to plant in a Sovereign project."""

from bench.sample_project import REPO, append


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
    "table-in-capitals": (
        _setting("Policy", "allow_background_jobs = false"),
        f"{IN_SETTINGS}policy.allow_background_jobs",
    ),
    "lost-log": (lambda it: it.store([{}, {"log": ""}]), "-.log: this job's log is missing"),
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
