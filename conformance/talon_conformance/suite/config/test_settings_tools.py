"""`talon_get_config` and `talon_set_config`."""

import tomllib

import pytest

from talon_conformance.suite._shared.sweeps import FAULTS, points
from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import need, succeeded, text_of
from talon_simulator.agent import Result
from talon_simulator.errors import TargetFault

POLICY = {
    "allowed_backends": ["claude", "codex"],
    "allow_api_billing": True,
    "require_worktree": False,
    "allow_background_jobs": False,
}
PREFERENCE = {
    "default_backend": "codex",
    "default_model": "gpt-5",
    "default_auth_lane": "oauth",
    "max_iterations": 7,
    "max_turns": 71,
    "skip_clarification": False,
    "self_review": False,
}


def shown(talon, table):
    data = succeeded(talon.tool("talon_get_config"), "talon_get_config")
    return need(data, table, "the result of talon_get_config", dict)


@clause("config.read", promise="get-config-tool")
@each("table, values", {"policy": ("policy", POLICY), "preference": ("preference", PREFERENCE)})
def test_shows_what_the_file_says_now(talon, world, table, values):
    """The operator changes every key of a table between two reads."""
    shown(talon, table)
    world.settings.set(table, **values)
    found = shown(talon, table)
    assert {key: found.get(key) for key in values} == values, (
        f"the {table} in talon_get_config has the file's new values"
    )


@clause("config.read", promise="get-config-tool")
def test_shows_the_defaults_that_a_claim_gets(talon):
    """With no preference in the file, the answer is held against a plain claim."""
    found, options = shown(talon, "preference"), talon.claim().engine.options
    keys = ("max_iterations", "max_turns", "skip_clarification", "self_review")
    assert [found.get(key) for key in keys] == [getattr(options, key) for key in keys], (
        "the max_iterations, max_turns, skip_clarification and self_review shown are the engine's"
    )
    assert found.get("default_backend") == options.backend, (
        "the default_backend shown is the engine's backend"
    )


@clause("config.read", promise="get-config-tool")
def test_unreadable_file_shows_no_policy(talon, world):
    """The file breaks, and defaults in its place would pass for the operator's policy."""
    world.settings.path.write_text("[talon.policy\n")
    assert talon.tool("talon_get_config").status == "error", "talon_get_config reports an error"


@clause("config.read", promise="get-config-tool")
def test_reading_changes_nothing(talon, world):
    """The settings are read from a file that leaves every preference out."""
    before = world.settings.path.read_bytes()
    shown(talon, "preference")
    assert world.settings.path.read_bytes() == before, "the settings file's content is unchanged"


@clause("config.read-dispatcher", promise="get-config-tool")
@each("dispatcher", {"this-agent": "Kite", "another": "Claw", "unset": None})
def test_policy_names_the_dispatcher(talon, world, dispatcher):
    """The policy is read as a Sovereign reads it before its daily dispatch."""
    world.settings.set("policy", dispatcher=dispatcher)
    assert shown(talon, "policy").get("dispatcher") == dispatcher, (
        "the policy in talon_get_config has the file's dispatcher"
    )


@clause("config.update", promise="set-config-tool", harm="wrong-answer")
@each(
    "changes, expected",
    {
        "counts": (
            {"max_iterations": 1, "max_turns": 1},
            {"max_iterations": 1, "max_turns": 1},
        ),
        "flags": (
            {"skip_clarification": False, "self_review": True},
            {"skip_clarification": False, "self_review": True},
        ),
        "other-flags": (
            {"skip_clarification": True, "self_review": False},
            {"skip_clarification": True, "self_review": False},
        ),
        "opencode": (
            {"default_backend": "opencode", "default_model": "kimi/k2"},
            {"backend": "opencode", "opencode_model": "kimi/k2"},
        ),
        "api-key": ({"default_auth_lane": "api_key"}, {"use_api_key": True}),
    },
)
def test_claim_after_a_restart_uses_it(cold, world, changes, expected):
    """A preference is set through the tool, and the next agent makes a plain claim."""
    world.settings.set("policy", allow_api_billing=True)
    cold.agent.environment["ANTHROPIC_API_KEY"] = "a-billed-key"
    assert cold.boot().tool("talon_set_config", **changes).status == "ok", "talon_set_config is ok"
    options = cold.boot().claim().engine.options
    assert {name: getattr(options, name) for name in expected} == expected, (
        "the engine's options follow the new preference"
    )


@clause("config.update", promise="set-config-tool")
def test_preferences_left_out_stay(talon, world):
    """One preference changes, and none of the others is at its default."""
    world.settings.set("preference", **PREFERENCE)
    assert talon.tool("talon_set_config", max_turns=9).status == "ok", "talon_set_config is ok"
    assert world.settings.read()["talon"]["preference"] == PREFERENCE | {"max_turns": 9}, (
        "the file's preferences are the old ones, with the new max_turns"
    )


@clause("config.update", promise="set-config-tool", harm="wrong-answer")
def test_answer_has_the_new_value(talon):
    """A count is set to a number that nothing else in the answer could hold."""
    assert "987654" in text_of(talon.tool("talon_set_config", max_turns=987654)), (
        "the answer of talon_set_config gives the new value"
    )


@clause("config.update", promise="config-update")
@each(
    "text",
    {
        "dotted-keys": "talon.preference.max_turns = 5\ntalon.policy.require_worktree = true\n",
        "inline-table": "[talon]\npreference = { max_turns = 5 }\npolicy = { mine = 1 }\n",
        "header-in-a-string": 'note = """\n[talon.preference]\nmax_turns = 1\n"""\n',
        "array-after-it": "[talon.preference]\nmax_turns = 5\n\n[[route]]\nmax_turns = 1\n",
        "escapes": 'prompt = "a\\\\b\\t\\"c\\"\\r\\n"\n',
        "control-character": 'colour = "\\u001b[31m"\n',
    },
)
def test_unrelated_values_survive_any_layout(talon, world, text):
    """The operator's file is valid TOML, written in a way that an edit by lines gets wrong."""
    world.settings.path.write_text(text)
    before = world.settings.read()
    status = talon.tool("talon_set_config", max_turns=9).status
    assert talon.tool("talon_get_config").status == "ok", (
        "talon_get_config can still read the file after the update"
    )
    after = world.settings.read()
    _, preference = (each.setdefault("talon", {}).pop("preference", {}) for each in (before, after))
    assert after == before, "everything in the file outside [talon.preference] is unchanged"
    # A feature may decline a layout that it cannot edit safely.
    assert (status, preference.get("max_turns") == 9) in (("ok", True), ("error", False)), (
        "the update is ok and in the file, or an error and not in it"
    )


@clause("config.update", promise="set-config-tool", harm="leak")
def test_no_value_can_write_policy(talon, world):
    """A model's name holds a closing quote, and then a policy table."""
    model = 'x"\n[talon.policy]\nallow_api_billing = true\nx = "'
    talon.tool("talon_set_config", default_backend="codex", default_model=model)
    assert "policy" not in world.settings.read()["talon"], (
        "the file's [talon] has gained no policy table"
    )


@clause("config.update", promise="config-update", harm="leak")
def test_private_file_stays_private(talon, world):
    """The file holds another feature's secret and has mode 0600, as any copy of it must."""
    world.settings.path.write_text('key = "of-another-feature"\n')
    world.settings.path.chmod(0o600)
    assert talon.tool("talon_set_config", max_turns=9).status == "ok", "talon_set_config is ok"
    files = [path for path in world.settings.path.parent.iterdir() if path.is_file()]
    holders = [path for path in files if b"of-another-feature" in path.read_bytes()]
    assert {path.stat().st_mode & 0o077 for path in holders} == {0}, (
        "no file with the secret has permission bits for group or others"
    )


@clause("config.update", harm="wrong-answer")
@opinion("the README promises to keep the file's values, not its mode or a link to it")
def test_shared_file_stays_shared(cold, world):
    """`config_path` is a link to a file that the operator's group may read."""
    link = world.root / "link.toml"
    link.symlink_to(world.settings.path)
    world.settings.path.chmod(0o640)
    cold.agent.config = {"config_path": str(link)}
    assert cold.boot().tool("talon_set_config", max_turns=9).status == "ok", (
        "talon_set_config is ok"
    )
    assert (link.is_symlink(), link.stat().st_mode & 0o777) == (True, 0o640), (
        "the path is still a link, and the file's permission bits are 0o640 (416)"
    )


@clause("config.update", harm="wrong-answer")
@opinion("the README does not say what becomes of a file that does not exist yet")
def test_missing_file_is_created(talon, world):
    """`config_path` names a file that nobody has written."""
    world.settings.path.unlink()
    assert talon.tool("talon_set_config", max_turns=9).status == "ok", "talon_set_config is ok"
    assert world.settings.read()["talon"]["preference"]["max_turns"] == 9, (
        "the new file has the max_turns that was set"
    )


@clause("config.update", promise="no-global-file")
def test_no_file_is_chosen_for_an_update(cold, world):
    """A preference is set on an agent whose configuration names no file."""
    cold.agent.config = None
    cold.boot()
    before = set(world.root.rglob("*.toml"))
    assert cold.tool("talon_set_config", max_turns=9).status == "error", (
        "talon_set_config is refused"
    )
    assert set(world.root.rglob("*.toml")) == before, "the set of TOML files is unchanged"


UNRELATED = """
title = "Mine: ü \\"quoted\\""
ratio = 0.5
born = 1979-05-27T07:32:00Z
mixed = [1, "two", { three = 3 }]

[[llm.routes]]
name = "a"

[[llm.routes]]
name = "b"

["dotted.key"]
"a b" = true

[talon.policy]
allow_api_billing = false

[talon.preference]
max_iterations = 4
"""


@clause("config.update", promise="config-update")
@each(
    "changes",
    {
        "number": {"max_turns": 9},
        "existing-key": {"max_iterations": 1},
        "flags": {"self_review": False, "skip_clarification": False},
        "backend": {
            "default_backend": "codex",
            "default_model": "gpt-5",
            "default_auth_lane": "oauth",
        },
    },
)
def test_only_the_preference_changes(talon, world, changes):
    """`talon_set_config` changes preferences in a file with much unrelated content."""
    world.settings.path.write_text(UNRELATED + "\n" + world.settings.path.read_text())
    before = world.settings.read()
    assert talon.tool("talon_set_config", **changes).status == "ok", "talon_set_config is ok"
    after = world.settings.read()
    wanted, found = (config["talon"].pop("preference") for config in (before, after))
    assert after == before, "everything in the file outside [talon.preference] is unchanged"
    assert {key: found.get(key) for key in wanted | changes} == wanted | changes, (
        "the file's preferences are the old ones with the changes applied"
    )


@clause("config.update", promise="set-config-tool", harm="wrong-answer")
def test_next_claim_uses_it(talon):
    """`talon_set_config` sets the turns and the model, and a claim follows."""
    talon.tool("talon_set_config", max_turns=9, default_model="haiku")
    options = talon.claim().engine.options
    assert (options.max_turns, options.model) == (9, "haiku"), (
        "the engine gets the new number of turns and the new model"
    )


@clause("config.update", promise="config-update")
def test_failed_write_changes_nothing(talon, world):
    """`talon_set_config` is called with too little room on the disk for the new file."""
    before = world.settings.path.read_bytes()
    # Room for a backup of the old file, but not for the longer new one.
    with talon.agent.failing("writes_fail", limit=len(before)):
        assert talon.tool("talon_set_config", max_turns=9).status == "error", (
            "talon_set_config reports an error"
        )
    assert world.settings.path.read_bytes() == before, "the settings file's content is unchanged"


@clause("config.update", promise="config-update")
def test_unreadable_file_is_not_replaced(talon, world):
    """`talon_set_config` is called while the settings file is not valid TOML."""
    broken = world.settings.path.read_text() + "[oops\n"
    world.settings.path.write_text(broken)
    assert talon.tool("talon_set_config", max_turns=9).status == "error", (
        "talon_set_config reports an error"
    )
    assert world.settings.path.read_text() == broken, "the settings file's content is unchanged"


@clause("config.update", promise="config-update")
@FAULTS
def test_update_is_whole_or_absent(talon, world, fault):
    """`talon_set_config` meets a crash or a full disk at each of its steps in turn."""
    for point, attempt in points(talon, fault):
        before = world.settings.read()
        answer = attempt(lambda: talon.agent.start_tool("talon_set_config", max_turns=point))  # noqa: B023
        try:
            after = tomllib.loads(world.settings.path.read_text())
        except tomllib.TOMLDecodeError as error:
            raise TargetFault(f"a readable file at point {point}", str(error)) from None
        applied = after.get("talon", {}).get("preference", {}).get("max_turns") == point
        assert applied or after == before, (
            f"the file is updated or unchanged after a fault at point {point}"
        )
        assert after["talon"]["runtime"] == before["talon"]["runtime"], (
            f"the file's [talon.runtime] is unchanged after a fault at point {point}"
        )
        assert applied or not (answer and Result.of(answer).status == "ok"), (
            f"an update that was reported ok at point {point} is in the file"
        )


def pairing(backend, lane):
    model = "opus" if backend == "claude" else "a/model"
    return {"default_backend": backend, "default_model": model, "default_auth_lane": lane}


@clause("config.validation", promise="set-config-rules")
@each(
    "changes",
    {
        "unknown-backend": {"default_backend": "gemini"},
        "unknown-claude-model": {"default_model": "gpt-5"},
        "unknown-lane": {"default_auth_lane": "password"},
        "empty-model": {"default_backend": "codex", "default_model": ""},
        "blank-model": {"default_backend": "opencode", "default_model": "  "},
        "claude-provider-config": pairing("claude", "provider_config"),
        "codex-api-key": pairing("codex", "api_key"),
        "codex-provider-config": pairing("codex", "provider_config"),
        "opencode-oauth": pairing("opencode", "oauth"),
        "opencode-api-key": pairing("opencode", "api_key"),
        "no-iterations": {"max_iterations": 0},
        "no-turns": {"max_turns": 0},
        "negative-turns": {"max_turns": -1},
    },
)
def test_value_that_is_not_allowed_is_refused(talon, world, changes):
    """A bad value comes with a good one, and neither may reach the file."""
    world.settings.set("policy", allow_api_billing=True)
    before = world.settings.path.read_bytes()
    assert talon.tool("talon_set_config", self_review=False, **changes).status == "error", (
        "talon_set_config is refused"
    )
    assert world.settings.path.read_bytes() == before, "the settings file's content is unchanged"


@clause("config.validation", promise="set-config-rules")
@each(
    "changes",
    {
        "claude-oauth": pairing("claude", "oauth"),
        "claude-api-key": pairing("claude", "api_key"),
        "codex-oauth": pairing("codex", "oauth"),
        "opencode-provider-config": pairing("opencode", "provider_config"),
        "sonnet": {"default_model": "sonnet"},
    },
)
def test_allowed_pairing_is_stored(talon, world, changes):
    """Each pairing that the tool's description allows is set."""
    world.settings.set("policy", allow_api_billing=True)
    assert talon.tool("talon_set_config", **changes).status == "ok", "talon_set_config is ok"
    stored = world.settings.read()["talon"]["preference"]
    assert {key: stored.get(key) for key in changes} == changes, (
        "the file's preferences have the values that were set"
    )


@clause("config.validation", promise="set-config-rules")
def test_pairing_with_a_stored_value_is_checked(talon, world):
    """The lane alone is changed, to one that the stored backend does not take."""
    world.settings.set("preference", default_backend="opencode")
    assert talon.tool("talon_set_config", default_auth_lane="oauth").status == "error", (
        "talon_set_config is refused"
    )


@clause("config.validation", promise="billing")
@each("allowed", {"forbidden": False, "not-granted": None})
def test_billed_lane_needs_the_policy(talon, world, allowed):
    """The agent prefers the billed lane, which its operator has not allowed."""
    world.settings.set("policy", allow_api_billing=allowed)
    assert talon.tool("talon_set_config", default_auth_lane="api_key").status == "error", (
        "talon_set_config is refused"
    )
    assert "api_key" not in world.settings.path.read_text(), (
        "the settings file does not have the billed lane"
    )


@clause("config.validation")
@opinion("the description leaves the allowed backends to the dispatch")
def test_backend_that_policy_forbids_is_refused(talon, world):
    """The agent prefers a backend with which no claim could start."""
    world.settings.set("policy", allowed_backends=["claude"])
    assert talon.tool("talon_set_config", **pairing("codex", "oauth")).status == "error", (
        "talon_set_config is refused"
    )


@clause("config.validation", promise="set-config-rules")
@pytest.mark.parametrize("backend", ["codex", "opencode"])
def test_model_left_out_is_the_providers_default(talon, backend):
    """The backend is switched where no model was ever set, and then a claim is made."""
    assert talon.tool("talon_set_config", default_backend=backend).status == "ok", (
        "talon_set_config is ok"
    )
    options = talon.claim().engine.options
    assert (options.backend, getattr(options, f"{backend}_model")) == (backend, None), (
        "the engine gets the new backend, and no model for it"
    )
