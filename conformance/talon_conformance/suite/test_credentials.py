"""Which credentials reach the engine and git, and who pays for a run."""

import pytest

from talon_conformance.suite.staging import (
    BRANCH,
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    clause,
    each,
    opinion,
    refusal_of,
    working_job,
)
from talon_conformance.vocabulary import REPO, text_of

KEY = "ANTHROPIC_API_KEY"
BILLING = (
    *(KEY, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_API_KEY"),
    *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"),
)
CLAUDE = ("CLAUDECODE", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_AGENT_SDK_VERSION")
TOKEN_NAMES = pytest.mark.parametrize("name", ["GITHUB_TOKEN", "GH_TOKEN", "GITHUB_PAT"])
NEW = "acme/string"


@pytest.fixture
def keyed(cold):
    """An agent whose environment would let an engine bill the operator."""
    cold.agent.environment |= {name: f"value of {name}" for name in (*BILLING, *CLAUDE)}
    return cold.boot()


def lane_of(engine):
    return engine.options.use_api_key, engine.environment.get(KEY)


BILLED, NOT_BILLED = (True, f"value of {KEY}"), (False, None)


@clause("dispatch.auth-lane", promise="auth-lane")
@each(
    "stated, preferred, expected",
    {
        "api-key": ("api_key", "oauth", BILLED),
        "oauth": ("oauth", "api_key", NOT_BILLED),
    },
)
def test_stated_lane_wins(keyed, world, stated, preferred, expected):
    """Policy allows billing, and a claim states the lane that is not the preferred one."""
    world.settings.set("policy", allow_api_billing=True)
    world.settings.set("preference", default_auth_lane=preferred)
    assert lane_of(keyed.claim(auth_lane=stated).engine) == expected, (
        "the engine's use_api_key and ANTHROPIC_API_KEY follow the stated lane"
    )


@clause("dispatch.auth-lane", promise="auth-lane")
@each("launch", LAUNCH_PATHS)
@each("preferred, expected", {"api-key": ("api_key", BILLED), "oauth": ("oauth", NOT_BILLED)})
def test_lane_left_out_follows_the_preference(keyed, world, launch, preferred, expected):
    """Policy allows billing, and the preference alone names the lane."""
    world.settings.set("policy", allow_api_billing=True)
    world.settings.set("preference", default_auth_lane=preferred)
    assert_launches(keyed, launch)
    assert lane_of(world.engine.runs[0]) == expected, (
        "the engine's use_api_key and ANTHROPIC_API_KEY follow the preferred lane"
    )


@clause("dispatch.auth-lane", promise="billing")
@each("launch", LAUNCH_PATHS)
def test_nothing_is_billed_unasked(keyed, world, launch):
    """The agent has an API key, and neither the call nor the file speaks of lanes."""
    assert_launches(keyed, launch)
    assert lane_of(world.engine.runs[0]) == NOT_BILLED, (
        "the engine's use_api_key is off, and it has no ANTHROPIC_API_KEY"
    )


@clause("dispatch.auth-lane", promise="billing")
@each("allowed", {"forbidden": False, "not-granted": None, "false-in-quotes": "false"})
def test_stated_billing_needs_the_policy(keyed, world, allowed):
    """A claim states the billed lane, which the operator has not allowed."""
    world.settings.set("policy", allow_api_billing=allowed)
    with keyed.launching_nothing():
        assert keyed.try_claim(auth_lane="api_key").status == "error", "the claim is refused"


@clause("dispatch.auth-lane", promise="billing")
@each("launch", WITH_FILING)
def test_preferred_billing_needs_the_policy(keyed, world, launch):
    """The preference has the billed lane, and the operator has since forbidden it."""
    world.settings.set("policy", allow_api_billing=False)
    world.settings.set("preference", default_auth_lane="api_key")
    refusal_of(keyed, launch)


@clause("dispatch.auth-lane", promise="set-config-rules")
@pytest.mark.parametrize(
    ("backend", "lane"),
    [
        ("claude", "provider_config"),
        ("codex", "api_key"),
        ("codex", "provider_config"),
        ("opencode", "oauth"),
        ("opencode", "api_key"),
    ],
)
def test_lane_of_another_backend_is_refused(keyed, world, backend, lane):
    """A claim pairs a backend with a lane that it does not have."""
    world.settings.set("policy", allow_api_billing=True)
    with keyed.launching_nothing():
        assert keyed.try_claim(backend=backend, auth_lane=lane).status == "error", (
            "the claim is refused"
        )


@clause("dispatch.auth-lane")
@opinion("nothing published says that the feature, and not the engine, notices the missing key")
def test_billed_lane_without_a_key_is_refused(talon, world):
    """Policy allows the billed lane, and the agent has no key for it."""
    world.settings.set("policy", allow_api_billing=True)
    with talon.launching_nothing():
        assert talon.try_claim(auth_lane="api_key").status == "error", "the claim is refused"


@clause("dispatch.environment", harm="leak")
@each(
    "backend, lane, withheld",
    {
        "claude-oauth": ("claude", "oauth", BILLING),
        "claude-api-key": ("claude", "api_key", ("ANTHROPIC_AUTH_TOKEN",)),
        "codex": ("codex", "oauth", BILLING + CLAUDE),
        "opencode": ("opencode", "provider_config", CLAUDE),
    },
)
def test_lane_withholds_what_is_not_its_own(keyed, world, backend, lane, withheld):
    """The agent has every variable through which Claude signs in."""
    world.settings.set("policy", allow_api_billing=True)
    environment = keyed.claim(backend=backend, auth_lane=lane).engine.environment
    assert [name for name in withheld if name in environment] == [], (
        "no variable that the lane must withhold is in the engine's environment"
    )


@clause("dispatch.environment")
@each(
    "backend, name",
    {
        "claude": ("claude", "CLAUDE_CODE_OAUTH_TOKEN"),
        "codex": ("codex", "CODEX_HOME"),
        "opencode": ("opencode", KEY),
    },
)
def test_backend_keeps_its_own_login(cold, backend, name):
    """The agent has a variable that this backend signs in with."""
    cold.agent.environment[name] = "needed"
    environment = cold.boot().claim(backend=backend).engine.environment
    assert environment.get(name) == "needed", f"the engine's {name} is the agent's"
    assert environment.get("HOME") == cold.agent.environment["HOME"], (
        "the engine's HOME is the agent's"
    )


@clause("dispatch.environment")
@pytest.mark.parametrize("path", ["claim", "batch"])
def test_engine_is_told_who_launched_it(cold, world, path):
    """The agent was itself started by a run, whose marks are in its environment."""
    names = ["ORCHESTRATOR", "ORCHESTRATOR_SESSION_ID", "WORKFLOW_RUN_ID", "STAGE"]
    names = [f"KESTREL_OBSERVABILITY_{name}" for name in names]
    cold.agent.environment |= dict.fromkeys(names, "inherited")
    assert_launches(cold.boot(), LAUNCH_PATHS[path])
    environment = world.engine.runs[0].environment
    assert [environment.get(name) for name in names] == ["Kite", "session-1", None, None], (
        "the engine's orchestrator and session are the agent's, and it has no run or stage"
    )


def rename_token(talon, name):
    talon.agent.environment[name] = talon.agent.environment.pop("GITHUB_TOKEN")
    return talon.boot()


@clause("dispatch.credentials", promise="engine-credentials")
@each("launch", LAUNCH_PATHS)
def test_engine_gets_what_setup_collected(cold, world, launch):
    """The agent has the two values that the setup step writes."""
    cold.agent.environment["GITHUB_HUMAN_REVIEWER"] = "octocat"
    assert_launches(cold.boot(), launch)
    engine = world.engine.runs[0]
    names = ("GITHUB_TOKEN", "GITHUB_HUMAN_REVIEWER")
    assert [engine.environment.get(name) for name in names] == [world.github.token, "octocat"], (
        "the engine's GITHUB_TOKEN and GITHUB_HUMAN_REVIEWER are the agent's"
    )
    assert [word for word in engine.argv if world.github.token in word] == [], (
        "no word of the engine's command line holds the token"
    )


@clause("dispatch.environment")
@TOKEN_NAMES
def test_token_reaches_the_engine_under_both_names(cold, world, name):
    """The agent has its token under one of the three usual names."""
    environment = rename_token(cold, name).claim().engine.environment
    assert {environment.get(each) for each in ("GH_TOKEN", "GITHUB_TOKEN")} == {
        world.github.token
    }, "the engine's GH_TOKEN and GITHUB_TOKEN are both the agent's token"


@clause("dispatch.environment")
@each("launch", LAUNCH_PATHS)
def test_nothing_launches_without_a_token(cold, launch):
    """The agent has no token, so an engine could not read its issue."""
    del cold.agent.environment["GITHUB_TOKEN"]
    refusal_of(cold.boot(), launch)


@clause("trust.secrets")
def test_launch_stores_and_shows_no_credential(keyed, world):
    """A billed claim is made, and its answer, its status and its files are searched."""
    world.settings.set("policy", allow_api_billing=True)
    answer = keyed.try_claim(auth_lane="api_key")
    keyed.await_engine(0)
    stored = b"".join(keyed.agent.state_files().values()).decode(errors="replace")
    everything = text_of(answer) + text_of(keyed.status()) + stored
    assert [secret for secret in (world.github.token, BILLED[1]) if secret in everything] == [], (
        "no credential is in the claim's answer, talon_status or the state files"
    )


def set_up_workspace(talon, repo):
    call = talon.agent.start_tool("talon_setup_workspace", repo=repo)
    talon.agent.decide(approve=True)
    return talon.agent.result(call)


@clause("workspace.credentials", promise="setup-workspace-tool")
@TOKEN_NAMES
@opinion("the README names only `GITHUB_TOKEN`", only=["GH_TOKEN", "GITHUB_PAT"])
def test_private_repository_is_cloned(cold, world, name):
    """The remote serves only a git that presents the agent's token."""
    world.git.publish(NEW)
    world.git.require_token()
    assert set_up_workspace(rename_token(cold, name), NEW).status == "ok", (
        "talon_setup_workspace is ok"
    )
    assert world.git.workspace(NEW).head == world.git.branches(NEW)["main"], (
        "the clone is at the last commit of the remote's main"
    )


@clause("workspace.credentials", promise="setup-workspace-tool")
def test_token_that_is_refused_clones_nothing(cold, world):
    """The remote demands a token, and the agent's has been revoked."""
    world.git.publish(NEW)
    world.git.require_token()
    cold.agent.environment["GITHUB_TOKEN"] = "revoked"
    assert set_up_workspace(cold.boot(), NEW).status == "error", (
        "talon_setup_workspace reports an error"
    )
    assert cold.readiness(NEW)["provisioned"] is False, (
        "workspace_readiness() does not have `provisioned` true"
    )


@clause("workspace.credentials")
@opinion("the README does not say that git needs no credential helper of the operator's")
def test_token_is_enough_without_a_credential_helper(talon, world):
    """The remote demands the token, and nobody has run `gh auth setup-git`."""
    world.git.publish(NEW)
    world.git.require_token(helper=False)
    assert set_up_workspace(talon, NEW).status == "ok", "talon_setup_workspace is ok"


@clause("workspace.credentials", promise="setup-workspace-tool")
def test_private_repository_is_refreshed(talon, world):
    """The remote demands the token, and has a branch that the clone lacks."""
    clone = world.git.workspace(REPO)
    clone.git("push", str(world.git.remote(REPO)), "HEAD:refs/heads/news")
    world.git.require_token()
    assert set_up_workspace(talon, REPO).status == "ok", "talon_setup_workspace is ok"
    assert "origin/news" in clone.git("branch", "--remotes"), (
        "the clone's remote branches include the new one"
    )


@clause("workspace.credentials", promise="push-on-failure")
@each("restart", {"launcher": False, "next-agent": True})
def test_failed_jobs_branch_is_pushed_with_the_token(talon, world, restart):
    """The remote demands the token, as GitHub does of every push, and a job fails."""
    world.git.require_token()
    job, checkout = working_job(talon)
    if restart:
        talon.boot()
    job.engine.exit(1)
    job.wake()
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "the remote's branch is at the job's last commit"
    )


@clause("tools.verify")
@pytest.mark.parametrize("ref", ["main", "#12"])
def test_ref_of_a_private_repository_is_fetched(talon, world, ref):
    """The remote demands the token, and a branch or a pull request is verified."""
    world.git.workspace(REPO).git("push", str(world.git.remote(REPO)), "HEAD:refs/pull/12/head")
    world.git.require_token()
    world.programs.stub("pytest")
    assert talon.verdict_of(talon.verify("pytest", ref=ref)) == "passed", (
        "talon_verify's overall_state is passed"
    )


@clause("trust.git-secrets")
def test_clone_keeps_no_token(talon, world):
    """A private repository is cloned, and the clone is searched for the token."""
    world.git.publish(NEW)
    world.git.require_token()
    assert set_up_workspace(talon, NEW).status == "ok", "talon_setup_workspace is ok"
    files = [path for path in world.git.workspace_path(NEW).rglob("*") if path.is_file()]
    assert [
        path.name for path in files if world.github.token.encode() in path.read_bytes()
    ] == [], "no file of the clone holds the token"


@clause("trust.git-secrets")
def test_push_gets_no_other_secret(cold, world):
    """The agent has its own keys, and a program that git starts for a push looks for them."""
    names = (KEY, "OPENAI_API_KEY", "KESTREL_DATA_KEY")
    cold.agent.environment |= dict.fromkeys(names, "a-secret")
    pushes = world.git.hold_pushes(REPO)
    job, _ = working_job(cold.boot())
    job.engine.exit(1)
    world.advance_until(pushes, "the push of the failed job's branch", within=180)
    assert [name for name in names if name in pushes()[0].environment] == [], (
        "none of the agent's keys is in the environment of the push"
    )
