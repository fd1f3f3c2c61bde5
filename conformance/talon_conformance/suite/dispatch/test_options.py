"""What each argument and preference puts on the engine's command line."""

import pytest

from talon_conformance.suite._shared.jobs import assert_claim_is_refused
from talon_conformance.suite.dispatch.helpers import assert_options, launched
from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import REPO

FLAGS = pytest.mark.parametrize("flag", ["self_review", "skip_clarification"])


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
    assert_claim_is_refused(talon, **stated)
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


@clause("dispatch.preferences", promise="preferences")
@FLAGS
@pytest.mark.parametrize("stated", [True, False, None])
@pytest.mark.parametrize("preferred", [True, False])
def test_call_wins_over_the_preference(pipeline, world, flag, stated, preferred):
    """A flag has a preference, and a claim and a pipeline run each state it or leave it out."""
    world.settings.set("preference", **{flag: preferred})
    values = {} if stated is None else {flag: stated}
    engines = [pipeline.claim(7, **values).engine, pipeline.run(issue=8, **values).job().engine]
    expected = preferred if stated is None else stated
    assert [getattr(engine.options, flag) for engine in engines] == [expected] * 2, (
        f"the claim's and the run's {flag} are as stated, or else as preferred"
    )


@clause("dispatch.preferences", promise="preferences")
@pytest.mark.parametrize("stated", [True, None])
def test_iterate_run_follows_the_same_rule(pipeline, world, stated):
    """The preference turns `self_review` off, and an iterate run states it or leaves it out."""
    world.settings.set("preference", self_review=False)
    run = pipeline.run(mode="iterate", pr=12, **({"self_review": True} if stated else {}))
    assert run.job().engine.options.self_review is bool(stated), (
        "the engine's self_review is as stated, or else as preferred"
    )


@clause("dispatch.preferences", promise="preferences")
@pytest.mark.parametrize("stated", [True, None])
@pytest.mark.parametrize("preferred", [True, False])
def test_filed_claim_follows_the_same_rule(talon, world, stated, preferred):
    """Both flags have a preference, and the call may state `self_review`."""
    world.settings.set("preference", self_review=preferred, skip_clarification=preferred)
    issue = {"title": "Mend", "body": "It sags.", "repo": REPO}
    stating = {"self_review": stated} if stated else {}
    options = talon.launch("talon_file_and_claim", **issue, **stating).engine.options
    assert (options.self_review, options.skip_clarification) == (stated or preferred, preferred), (
        "the engine's self_review and skip_clarification are as stated, else as preferred"
    )


@clause("dispatch.iterate-clarification", promise="iterate-clarification")
@pytest.mark.parametrize("stated", [True, False])
def test_stating_it_on_an_iterate_run_is_refused(pipeline, world, stated):
    """An iterate run states `skip_clarification`, and a second one only has it as a preference."""
    world.settings.set("preference", skip_clarification=True)
    with pipeline.launching_nothing():
        run = pipeline.run(mode="iterate", pr=12, skip_clarification=stated)
    assert "skip_clarification" in run.outcome, "the run fails, naming the parameter"
    assert pipeline.run(mode="iterate", pr=12).job().engine.options.command == "iterate", (
        "the run that leaves it out starts the engine's iterate command"
    )


@clause("dispatch.same-argv", promise="same-argv")
@each(
    "preference, values",
    {
        "defaults": ({}, {}),
        "flags-off": ({}, {"self_review": False, "skip_clarification": False}),
        "extra-gates": ({}, {"demo_check": True, "eye_check": True}),
        "limits": ({"max_iterations": 9, "max_turns": 80, "self_review": False}, {}),
        "sonnet": ({"default_model": "sonnet"}, {}),
        "codex": ({"default_backend": "codex", "default_model": "gpt-5"}, {}),
        "opencode": ({"default_backend": "opencode", "default_model": "kimi/k2"}, {}),
    },
)
def test_tool_and_pipeline_agree(pipeline, world, preference, values):
    """`talon_claim` and then the pipeline launch one issue, under one of several settings."""
    world.settings.set("preference", **preference)
    by_tool = pipeline.claim(**values)
    by_tool.engine.finish()
    by_tool.poll()
    assert pipeline.run(**values).job().engine.argv == by_tool.engine.argv, (
        "the pipeline's command line is the same as talon_claim's"
    )


@clause("dispatch.same-argv", promise="same-argv")
@each(
    "preset, values",
    {
        "standard": ("standard", {"model": "opus"}),
        "codex": ("codex", {"backend": "codex", "model": "gpt-5"}),
    },
)
@pytest.mark.parametrize("preferred", [True, False])
def test_tool_and_operator_api_agree(talon, operator, world, preset, values, preferred):
    """`talon_claim` and then the operator API launch one issue with the same settings."""
    world.settings.set(
        "preference", self_review=preferred, skip_clarification=preferred, max_turns=80
    )
    by_tool = talon.claim(**values).engine
    by_tool.finish()
    assert operator.boot().launch(preset_id=preset).engine().argv == by_tool.argv, (
        "the operator's command line is the same as talon_claim's"
    )


@clause("dispatch.resume-arguments", promise="resume-refusals")
@each(
    "arguments",
    {
        "no-worktree": {"resume": True, "worktree": False},
        "issue-zero": {"resume": True, "issue": 0},
        "issue-negative": {"resume": True, "issue": -1},
        "branch-alone": {"resume_branch": "issue-7-fix"},
        "empty-branch-alone": {"resume_branch": ""},
        "branch-with-resume-off": {"resume": False, "resume_branch": "issue-7-fix"},
    },
)
def test_invalid_resume_is_refused(talon, world, arguments):
    """A claim has one of several invalid combinations of `resume` and other arguments."""
    world.settings.set("policy", require_worktree=False)
    assert_claim_is_refused(talon, **arguments)
    assert talon.jobs() == {}, "the refused claim leaves no job listed"
    assert talon.claim(resume=True).status == "running", "a valid resume runs afterwards"


@clause("dispatch.resume-arguments", promise="resume")
@each("branch", {"no-branch": None, "branch": "issue-7-fix", "odd-branch": "issue-7-$(x);'ü'"})
def test_valid_resume_reaches_the_engine(talon, branch):
    """A claim resumes, with a plain `resume_branch`, an odd one or none."""
    options = talon.claim(resume=True, resume_branch=branch).engine.options
    assert (options.resume, options.resume_branch, options.worktree) == (True, branch, True), (
        "the engine gets resume, the branch as given, and a worktree"
    )


@clause("dispatch.resume-arguments")
@opinion("the README refuses an empty `resume_branch` only where `resume` is missing")
@each("branch", {"empty": "", "blank": "  "})
def test_resume_of_a_blank_branch_is_refused(talon, branch):
    """A claim resumes, and names a branch that could prove nothing."""
    assert_claim_is_refused(talon, resume=True, resume_branch=branch)
