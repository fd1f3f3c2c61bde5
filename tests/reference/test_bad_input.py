import pytest

from talon_conformance.suite.staging import tree_of
from talon_conformance.vocabulary import REPO

VALID = {
    "talon_claim": {"repo": REPO, "issue": 7},
    "talon_batch": {"repo": REPO, "prd": "/etc/passwd"},
    "talon_file_and_claim": {"repo": REPO, "title": "t", "body": "b"},
    "talon_workspace_status": {"repo": REPO},
    "talon_setup_workspace": {"repo": REPO},
    "talon_verify": {"repo": REPO, "commands": "pytest"},
    "talon_github_write": {"repo": REPO, "operation": "reopen_issue", "issue": 7},
    "talon_scan_stale_work": {"repo": REPO, "stale_days": 1},
    "talon_status": {"source": "all"},
    "talon_progress": {"job_id": "j"},
    "talon_job_log": {"job_id": "j", "lines": 1},
    "talon_cancel": {"job_id": "j"},
    "talon_set_config": {"max_turns": 9, "self_review": True},
    "talon_schedule_work_rescue": {"stale_days": 1},
}
BAD_REPOSITORIES = ["kite", "a/b/c", "../kite", "acme/..", "-x/kite", "a b/c", "a/$(x)", "a/b\0"]
WRONG_VALUES = [
    ("talon_claim", {"repo": " "}, "repo"),
    ("talon_claim", {"issue": 0}, "issue"),
    ("talon_claim", {"max_turns": 0}, "max_turns"),
    ("talon_claim", {"backend": "gemini"}, "gemini"),
    ("talon_claim", {"model": "gpt"}, "gpt"),
    ("talon_claim", {"backend": "codex", "model": "--help"}, "--help"),
    ("talon_claim", {"auth_lane": "api_key"}, "allow_api_billing"),
    ("talon_claim", {"auth_lane": "provider_config"}, "auth_lane"),
    ("talon_claim", {"worktree": False}, "require_worktree"),
    ("talon_claim", {"resume": True, "resume_branch": "--force"}, "--force"),
    ("talon_batch", {"prd": "relative.json"}, "prd"),
    ("talon_file_and_claim", {"title": " "}, "title"),
    ("talon_status", {"source": "elsewhere"}, "source"),
    ("talon_job_log", {"lines": 0}, "lines"),
    ("talon_set_config", {"default_backend": "gemini"}, "default_backend"),
    ("talon_set_config", {"max_turns": -1}, "max_turns"),
    ("talon_scan_stale_work", {"stale_days": -1}, "stale_days"),
    ("talon_scan_stale_work", {"repo_prefix": "kite"}, "owner"),
    ("talon_scan_stale_work", {"org": "a b"}, "organisation"),
    ("talon_verify", {"commands": " "}, "commands"),
    ("talon_verify", {"cwd": "missing"}, "cwd"),
    ("talon_github_write", {"operation": "delete"}, "operation"),
    *((tool, {}, "no job 'j'") for tool in ("talon_progress", "talon_job_log", "talon_cancel")),
]


@pytest.fixture
def refusal(talon, world):
    def state():
        return tree_of(world.projects), talon.agent.state_files(), world.settings.path.read_bytes()

    def of(tool, **changes):
        before = state()
        result = talon.tool(tool, **VALID.get(tool, {}) | changes)
        assert (result.status, state(), world.engine.runs) == ("error", before, []), result
        return result.error

    return of


@pytest.mark.parametrize("tool", VALID)
def test_wrong_type_names_the_argument(refusal, tool):
    for name in VALID[tool]:
        assert name in refusal(tool, **{name: ["a", "list"]})


@pytest.mark.parametrize("tool", [tool for tool in VALID if "repo" in VALID[tool]])
def test_malformed_repository(refusal, tool):
    for name in BAD_REPOSITORIES:
        assert "repo" in refusal(tool, repo=name)


@pytest.mark.parametrize(("tool", "changes", "cause"), WRONG_VALUES)
def test_wrong_value(refusal, tool, changes, cause):
    assert cause in refusal(tool, **changes)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"[talon", "not valid TOML"), (b"\xff\xfe", "not UTF-8")]
)
def test_broken_settings_name_the_file(refusal, world, content, cause):
    world.settings.path.write_bytes(content)
    for tool in (*list(VALID)[:6], "talon_set_config", "talon_get_config", "talon_health"):
        assert f"talon.toml is {cause}" in refusal(tool)


def test_odd_text_reaches_programs_as_plain_arguments(talon, world):
    odd = "$(touch pwned); `touch pwned` 'a\" --label x"
    assert talon.claim(resume=True, resume_branch=odd).engine.options.resume_branch == odd
    filed = talon.tool("talon_file_and_claim", repo=REPO, title=odd, body=odd)
    issue = world.github.repository(REPO).issues[filed.data["issue_number"]]
    assert (issue.title, issue.body, issue.labels) == (odd, odd, [])
    assert list(world.root.rglob("pwned")) == []


def test_registry_past_its_limit_is_refused_unread(talon):
    talon.claim()
    (registry,) = talon.agent.directory.rglob("jobs.json")
    with registry.open("ab") as file:
        file.truncate(513 << 20)
    assert "limit of 512 MiB" in talon.tool("talon_status").error
