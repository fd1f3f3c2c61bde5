"""What no clause promises: backends, auth lanes, and an agent without storage."""

import pytest

from talon_conformance.vocabulary import Talon

KEYS = {"ANTHROPIC_API_KEY": "key", "ANTHROPIC_AUTH_TOKEN": "token", "CLAUDECODE": "1"}


@pytest.mark.parametrize(
    ("stated", "flag", "kept"),
    [
        ({}, "--model", ["CLAUDECODE"]),
        ({"auth_lane": "api_key"}, "--use-api-key", ["ANTHROPIC_API_KEY", "CLAUDECODE"]),
        ({"backend": "codex", "model": "gpt-5"}, "--codex-model", []),
        (
            {"backend": "opencode", "model": "a/b"},
            "--opencode-model",
            ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        ),
    ],
)
def test_each_lane_passes_on_only_its_own_credentials(talon, world, stated, flag, kept):
    world.settings.set("policy", allow_api_billing=True)
    talon.agent.environment |= KEYS
    engine = talon.boot().claim(**stated).engine
    assert flag in engine.argv
    assert [name for name in KEYS if name in engine.environment] == kept


@pytest.mark.parametrize(
    ("policy", "stated", "cause"),
    [
        ({"allowed_backends": ["codex"]}, {}, "allowed_backends"),
        ({"allow_background_jobs": False}, {}, "allow_background_jobs"),
        ({"allow_api_billing": True}, {"auth_lane": "api_key"}, "ANTHROPIC_API_KEY"),
    ],
)
def test_policy_refuses(talon, world, policy, stated, cause):
    world.settings.set("policy", **policy)
    with talon.launching_nothing():
        assert cause in talon.try_claim(**stated).error


def test_new_backend_drops_the_old_ones_model(talon, world):
    talon.tool("talon_set_config", default_model="sonnet")
    talon.tool("talon_set_config", default_backend="codex")
    assert world.settings.read()["talon"]["preference"] == {"default_backend": "codex"}


def test_agent_without_storage_keeps_jobs_in_its_temporary_directory(talon, world):
    talon.agent.setup.storage = "none"
    assert Talon(world).boot().claim().status == "running"
    assert list(world.root.rglob("jobs.json")) == [world.root / "tmp/kestrel_talon_jobs/jobs.json"]
