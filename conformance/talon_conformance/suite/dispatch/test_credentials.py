"""Which credentials reach the engine, and who pays for a run."""

import pytest

from talon_conformance.suite._shared.credentials import (
    BILLED,
    BILLING,
    CLAUDE,
    KEY,
    NOT_BILLED,
    TOKEN_NAMES,
    rename_token,
)
from talon_conformance.suite._shared.jobs import CLAIM, assert_claim_is_refused
from talon_conformance.suite._shared.refusals import assert_refused_until
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    clause,
    each,
    opinion,
    refusal_of,
)


def lane_of(engine):
    return engine.options.use_api_key, engine.environment.get(KEY)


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
    assert_claim_is_refused(keyed, auth_lane="api_key")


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
    assert_claim_is_refused(keyed, backend=backend, auth_lane=lane)


@clause("dispatch.auth-lane")
@opinion("nothing published says that the feature, and not the engine, notices the missing key")
def test_billed_lane_without_a_key_is_refused(talon, world):
    """Policy allows the billed lane, and the agent has no key for it."""
    world.settings.set("policy", allow_api_billing=True)
    assert_claim_is_refused(talon, auth_lane="api_key")


@clause("dispatch.auth-lane", promise="billing")
def test_billing_is_the_cause_of_its_refusal(keyed, world):
    """The preferred lane is the billed one, which policy forbids and then allows."""
    world.settings.set("preference", default_auth_lane="api_key")
    assert_refused_until(keyed, CLAIM, lambda: world.settings.set("policy", allow_api_billing=True))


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


@clause("dispatch.environment")
def test_missing_token_is_the_cause_of_its_refusal(cold):
    """The agent has no token, and then restarts with one."""
    environment = cold.agent.environment
    token = environment.pop("GITHUB_TOKEN")
    assert_refused_until(cold.boot(), CLAIM, lambda: environment.update(GITHUB_TOKEN=token))
