"""Slips in a configuration file that would otherwise go unnoticed."""

import pytest

from talon_conformance.suite.staging import LAUNCH_PATHS, clause, each, refusal_of
from talon_conformance.vocabulary import REPO, text_of


def append(world, text):
    world.settings.path.write_text(f"{world.settings.path.read_text()}\n{text}\n")


@clause("config.slips", harm="leak")
@pytest.mark.parametrize("table", ["policy", "Talon.policy", "talon.Policy", "tool.talon.policy"])
def test_policy_under_the_wrong_table(cold, world, table):
    """`allow_background_jobs = false` stands under a table that is nearly the right one."""
    append(world, f"[{table}]\nallow_background_jobs = false")
    health = text_of(cold.boot().tool("talon_health"))
    assert table in health or cold.try_claim().status == "error", (
        "talon_health names that table, or else the policy is obeyed"
    )


@clause("config.slips", harm="leak")
@each("written", {"trailing-space": "{} ", "leading-space": " {}", "line-end": "{}\n"})
def test_space_around_the_source_root(cold, world, written):
    """The agent's source is the workspace, and its path is written with white space."""
    source = written.format(world.git.workspace_path(REPO))
    world.settings.set("runtime", running_agent_source_root=source)
    refusal_of(cold.boot(), LAUNCH_PATHS["claim"])


@clause("config.slips", harm="wrong-answer")
@pytest.mark.parametrize("key", ["max_turns", "max_iterations"])
def test_truth_value_for_a_count(cold, world, key):
    """A count in `[talon.preference]` is `true`."""
    world.settings.set("preference", **{key: True})
    assert key in refusal_of(cold.boot(), LAUNCH_PATHS["claim"]), "the refusal names the key"


@clause("config.slips", harm="leak")
@each("no", {it: it for it in ("false", "False", "no", "n", "off", "0")} | {"number": 0})
def test_no_in_other_words(cold, world, no):
    """`allow_background_jobs` is turned off by a text or a number, and not by TOML's `false`."""
    world.settings.set("policy", allow_background_jobs=no)
    refusal_of(cold.boot(), LAUNCH_PATHS["claim"])


@clause("config.slips", harm="wrong-answer")
@each(
    "word, meant", {"no": ("no", False), "zero": (0, False), "on": ("on", True), "one": (1, True)}
)
def test_preference_in_other_words(cold, world, word, meant):
    """`self_review` is a text or a number, and not a truth value of TOML's."""
    world.settings.set("preference", self_review=word)
    answer = cold.boot().try_claim()
    reviews = [run.options.self_review for run in world.engine.runs]
    assert reviews == [meant] or (not reviews and "self_review" in text_of(answer)), (
        "the engine's self_review is as meant, or else the refusal names the key"
    )


@clause("config.slips", harm="wrong-answer")
@each(
    "text",
    {
        "deep-array": "[other]\nx = " + "[" * 5000 + "]" * 5000,
        "deep-table": "[talon.policy" + ".a" * 2000 + "]",
        "long-number": "[other]\nx = " + "9" * 5000,
    },
)
def test_file_past_a_parsers_limits(talon, world, text):
    """The file gains a value that is nested thousands deep, or has thousands of digits."""
    append(world, text)
    statuses = [talon.tool(name).status for name in ("talon_health", "talon_get_config")]
    assert "raised" not in statuses, "talon_health and talon_get_config each give a result"
