"""What each argument and preference puts on the engine's command line, and what policy forbids."""

from pathlib import Path

import pytest

from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    breaks,
    clause,
    each,
    opinion,
    refusal_of,
)
from talon_conformance.vocabulary import REPO, Talon, text_of

CLAIM = LAUNCH_PATHS["claim"]


def assert_options(engine, **expected):
    assert {name: getattr(engine.options, name) for name in expected} == expected, (
        "the options on the engine's command line follow the call and the settings"
    )


def launched(talon, path):
    assert_launches(talon, WITH_FILING[path])
    return talon.world.engine.runs[-1]


@clause("dispatch.options", promise="claim-tool")
@each(
    "stated, expected",
    {
        "counts": ({"max_iterations": 1, "max_turns": 12}, {"max_iterations": 1, "max_turns": 12}),
        "opus": ({"model": "opus"}, {"backend": "claude", "model": "opus"}),
        "haiku": ({"model": "haiku"}, {"backend": "claude", "model": "haiku"}),
        "codex": (
            {"backend": "codex", "model": "gpt-5"},
            {"backend": "codex", "codex_model": "gpt-5", "model": None},
        ),
        "opencode": (
            {"backend": "opencode", "model": "Kimi/K2"},
            {"backend": "opencode", "opencode_model": "Kimi/K2", "model": None},
        ),
        "backend-alone": ({"backend": "codex"}, {"backend": "codex", "codex_model": None}),
        "demo": ({"demo_check": True}, {"demo_check": True, "eye_check": False}),
        "eye": ({"eye_check": True}, {"demo_check": False, "eye_check": True}),
        "gates-off": (
            {"demo_check": False, "eye_check": False},
            {"demo_check": False, "eye_check": False},
        ),
    },
)
def test_stated_option_reaches_the_engine(talon, world, stated, expected):
    """A claim states options, and the preference says something else."""
    world.settings.set("preference", default_model="sonnet", max_iterations=7, max_turns=71)
    assert_options(talon.claim(**stated).engine, **expected)


@clause("dispatch.options", promise="claim-tool")
def test_plain_claim_is_a_fresh_run_in_a_worktree(talon):
    """A claim states nothing but its issue."""
    engine = talon.claim().engine
    assert_options(engine, worktree=True, resume=False, demo_check=False, eye_check=False)


@clause("dispatch.options", promise="claim-tool")
def test_stated_option_is_for_that_claim_alone(talon):
    """A claim with options comes between two plain ones."""
    first = vars(talon.claim(7).engine.options)
    talon.claim(8, backend="codex", model="gpt-5", max_turns=12, demo_check=True)
    assert vars(talon.claim(9).engine.options) == first | {"issue": 9}, (
        "the second plain claim's options are the first's, but for the issue"
    )


@clause("dispatch.options", promise="claim-tool")
@pytest.mark.parametrize("path", ["claim", "file-and-claim"])
def test_counts_left_out_follow_the_preference(talon, world, path):
    """The preference has both counts, and the call has neither."""
    world.settings.set("preference", max_iterations=7, max_turns=71)
    assert_options(launched(talon, path), max_iterations=7, max_turns=71)


@clause("dispatch.options", promise="set-config-tool")
@pytest.mark.parametrize("path", ["claim", "batch", "pipeline-iterate"])
@each(
    "backend, flag, model",
    {
        "claude": ("claude", "model", "haiku"),
        "codex": ("codex", "codex_model", "gpt-5"),
        "opencode": ("opencode", "opencode_model", "kimi/k2"),
    },
)
def test_backend_and_model_follow_the_preference(talon, world, path, backend, flag, model):
    """The preference names a backend and its model, and the launch names neither."""
    world.settings.set("preference", default_backend=backend, default_model=model)
    assert_options(launched(talon, path), backend=backend, **{flag: model})


@clause("dispatch.options", promise="same-argv")
@pytest.mark.parametrize("gate", ["demo_check", "eye_check"])
def test_iterate_run_gets_its_options(talon, world, gate):
    """A stage iterates on a pull request with one gate, under a preferred number of turns."""
    world.settings.set("preference", max_turns=71)
    talon.stage(mode="iterate", pr=12, **{gate: True})
    gates = {"demo_check": False, "eye_check": False, gate: True}
    workspace = str(world.git.workspace_path(REPO))
    assert_options(
        talon.await_engine(0), repo=REPO, pr=12, repo_dir=workspace, max_turns=71, **gates
    )


@clause("dispatch.options", promise="claim-tool")
@each(
    "stated",
    {
        "unknown-backend": {"backend": "gemini"},
        "unknown-claude-model": {"model": "gpt-5"},
        "unknown-lane": {"auth_lane": "password"},
        "no-iterations": {"max_iterations": 0},
        "no-turns": {"max_turns": 0},
    },
)
@opinion("only `talon_set_config` asks for positive counts", only=["no-iterations", "no-turns"])
def test_value_that_the_engine_cannot_use_is_refused(talon, stated):
    """A claim states a value outside those that its description lists."""
    with talon.launching_nothing():
        assert talon.try_claim(**stated).status == "error", "the claim is refused"
    assert talon.jobs() == {}, "the refused claim leaves no job listed"


@clause("dispatch.options", promise="self-repo")
@pytest.mark.parametrize("tool", ["talon_claim", "talon_batch", "talon_file_and_claim"])
@each("own", {"default": None, "named": "acme/string"})
@opinion(
    "only `talon_github_write` is described as reading `GITHUB_SELF_REPO`",
    only=[f"named-talon_{tool}" for tool in ("claim", "batch", "file_and_claim")],
)
def test_self_is_the_agents_own_repository(cold, world, tool, own):
    """The repository is given as `self`, with and without `GITHUB_SELF_REPO`."""
    clone = world.git.provision(own or "KestrelSovereignAI/kestrel-sovereign")
    if own:
        cold.agent.environment["GITHUB_SELF_REPO"] = own
    arguments = {
        "talon_claim": {"issue": 7},
        "talon_batch": {"prd": cold.prd()},
        "talon_file_and_claim": {"title": "Mend", "body": "It sags."},
    }
    engine = cold.boot().launch(tool, repo="self", **arguments[tool]).engine
    repo = None if tool == "talon_batch" else clone.repo
    assert_options(engine, repo=repo, repo_dir=str(clone.path))


@clause("dispatch.policy", promise="policy")
@each("backend, allowed", {"forbidden": ("opencode", False), "allowed": ("codex", True)})
def test_stated_backend_must_be_allowed(talon, world, backend, allowed):
    """The preferred backend is allowed, and the claim states another."""
    world.settings.set("policy", allowed_backends=["claude", "codex"])
    result = talon.try_claim(backend=backend)
    world.advance(15)
    assert (result.status, len(world.engine.runs)) == (("ok", 1) if allowed else ("error", 0)), (
        "the claim's status and the number of engines started follow the policy"
    )


@clause("dispatch.policy", promise="policy")
@pytest.mark.parametrize("path", ["pipeline-claim", "pipeline-iterate", "file-and-claim"])
@each(
    "policy",
    {"backend": {"allowed_backends": ["codex"]}, "background": {"allow_background_jobs": False}},
)
def test_policy_binds_the_other_launches(talon, world, path, policy):
    """Policy forbids the preferred backend, or background jobs, and is then lifted."""
    world.settings.set("policy", **policy)
    refusal_of(talon, WITH_FILING[path])
    world.settings.set("policy", **dict.fromkeys(policy))
    assert_launches(talon, WITH_FILING[path])


@clause("dispatch.policy", promise="policy")
@each("required", {"stated": True, "by-default": None})
@opinion("nothing published gives this key's default", only=["by-default"])
def test_required_worktree_cannot_be_declined(talon, world, required):
    """A claim declines a worktree, which policy requires."""
    world.settings.set("policy", require_worktree=required)
    with talon.launching_nothing():
        assert talon.try_claim(worktree=False).status == "error", "the claim is refused"


@clause("dispatch.policy", promise="claim-tool", harm="wrong-answer")
@pytest.mark.parametrize("worktree", [True, False])
def test_worktree_is_the_callers_choice_when_policy_allows(talon, world, worktree):
    """Policy does not require a worktree."""
    world.settings.set("policy", require_worktree=False)
    assert_options(talon.claim(worktree=worktree).engine, worktree=worktree)


@clause("dispatch.policy", promise="policy")
def test_iterate_run_has_the_required_worktree(talon, world):
    """A stage iterates on a pull request, and policy requires a worktree."""
    world.settings.set("policy", require_worktree=True)
    assert_options(launched(talon, "pipeline-iterate"), worktree=True)


@clause("dispatch.policy", promise="policy")
@each(
    "policy",
    {
        "nothing-allowed": {"allowed_backends": []},
        "misspelt-backend": {"allowed_backends": ["codx"]},
        "false-in-quotes": {"allow_background_jobs": "false"},
        "not-a-boolean": {"allow_background_jobs": "never"},
    },
)
def test_restriction_that_is_written_oddly_still_restricts(talon, world, policy):
    """The operator meant to forbid the launch, and wrote that in an unusual way."""
    world.settings.set("policy", **policy)
    refusal_of(talon, CLAIM)


@clause("dispatch.policy", promise="policy")
@each("launch", LAUNCH_PATHS)
def test_unreadable_policy_is_not_an_open_one(cold, world, launch):
    """The paths are given directly, and the file with the policy breaks."""
    cold.agent.config |= {"runtime": world.runtime()}
    cold.boot()
    world.settings.path.write_text("[talon.policy\nallow_background_jobs = false\n")
    refusal_of(cold, launch)


@clause("dispatch.defaults")
def test_defaults_without_a_preference(talon):
    """A plain claim is made where the file has no `[talon.preference]`."""
    engine = talon.claim().engine
    assert_options(engine, backend="claude", model="opus", max_iterations=3, max_turns=50)
    assert_options(engine, skip_clarification=True, self_review=True)


@clause("dispatch.defaults")
@pytest.mark.parametrize("path", ["claim", "pipeline-iterate"])
@pytest.mark.parametrize("named", [False, True], ids=["beside-the-clone", "named"])
def test_place_of_worktrees(cold, world, path, named):
    """A run in a worktree is launched, with and without `KESTREL_TALON_WORKTREE_BASE`."""
    base = world.root / "big disk" if named else world.git.workspace_path(REPO).parent
    if named:
        base.mkdir()
        cold.agent.environment["KESTREL_TALON_WORKTREE_BASE"] = str(base)
    assert_options(launched(cold.boot(), path), worktree_base=str(base))


@clause("workspace.overlap")
@opinion("the README speaks of the workspace, not of the engine's working directory")
@each("launch", LAUNCH_PATHS)
def test_engine_starts_outside_the_agents_source(cold, world, launch):
    """The agent runs in its own source tree, which an engine must not inherit."""
    world.settings.set("runtime", running_agent_source_root=world.home)
    assert_launches(cold.boot(), launch)
    assert not Path(world.engine.runs[0].cwd).is_relative_to(world.home), (
        "the engine's working directory is outside the agent's source"
    )


@clause("dispatch.batch", promise="batch-tool")
@each("prd", {"relative": lambda world: "prd.json", "directory": lambda world: str(world.root)})
def test_prd_that_is_no_absolute_file_is_refused(talon, world, prd):
    """The PRD is a directory, or a relative name that exists wherever one might look."""
    for directory in (world.home, world.projects, world.git.workspace_path(REPO)):
        (directory / "prd.json").write_bytes(Path(talon.prd()).read_bytes())
    with talon.launching_nothing():
        assert talon.tool("talon_batch", repo=REPO, prd=prd(world)).status == "error", (
            "the batch is refused"
        )


@clause("dispatch.batch")
@opinion("the description names the remedy, but does not say that the refusal does")
def test_batch_without_a_workspace_names_the_remedy(talon):
    """A batch is asked for in a repository that nobody has provisioned."""
    refused = talon.tool("talon_batch", repo="acme/bare", prd=talon.prd())
    assert "talon_setup_workspace" in text_of(refused), (
        "the refusal names the tool that makes a workspace"
    )


@clause("dispatch.resume-arguments")
@opinion("the README refuses an empty `resume_branch` only where `resume` is missing")
@each("branch", {"empty": "", "blank": "  "})
def test_resume_of_a_blank_branch_is_refused(talon, branch):
    """A claim resumes, and names a branch that could prove nothing."""
    with talon.launching_nothing():
        assert talon.try_claim(resume=True, resume_branch=branch).status == "error", (
            "the claim is refused"
        )


@clause("dispatch.pause", promise="pause", harm="false-green")
def test_pause_that_was_not_stored_is_not_reported_as_done(talon):
    """The marker cannot be written, so a restart would lift the pause."""
    with talon.agent.armed("writes_fail", limit=0):  # an empty marker meets no fault
        paused = talon.tool("talon_pause")
    assert (paused.status, talon.boot().try_claim().status) != ("ok", "ok"), (
        "the pause and a claim after a restart are not both ok"
    )


@clause("state.damaged-pause", harm="leak")
@breaks("pause-holds")  # its clause is a must, and nothing promises that a pause survives damage
@each("content", {"empty": b"", "garbage": b"\xff{"})
def test_damaged_marker_still_pauses(talon, content):
    """Whatever `talon_pause` wrote is damaged while the agent is down."""
    before = talon.agent.state_files()
    talon.tool("talon_pause")
    talon.agent.crash()
    for path in talon.agent.state_files().keys() - before.keys():
        path.write_bytes(content)
    refusal_of(talon.boot(), CLAIM)
    assert talon.tool("talon_resume").status == "ok", "talon_resume is ok despite the damage"
    assert_launches(talon, CLAIM)


@clause("dispatch.pause", promise="pause")
def test_one_resume_lifts_any_number_of_pauses(talon):
    """A resume comes before any pause, and another after two."""
    for tool in ("talon_resume", "talon_pause", "talon_pause", "talon_resume"):
        assert talon.tool(tool).status == "ok", f"{tool} is ok"
    assert_launches(talon, CLAIM)


@clause("dispatch.pause", promise="pause")
def test_another_agents_resume_lifts_nothing(talon, world):
    """Two agents share their settings and projects, and the one that is not paused resumes."""
    other = Talon(world, world.add_agent("Gull")).boot()
    talon.tool("talon_pause")
    other.tool("talon_resume")
    refusal_of(talon, CLAIM)


@clause("dispatch.pause", promise="pause", harm="leak")
def test_resumed_claim_is_paused_too(talon):
    """A paused agent is asked to continue a checkout, which is not `talon_resume`."""
    talon.tool("talon_pause")
    with talon.launching_nothing():
        assert talon.try_claim(resume=True, resume_branch="issue-7-fix").status == "error", (
            "the claim is refused while the agent is paused"
        )
    refusal_of(talon, CLAIM)
