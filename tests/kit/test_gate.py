"""A baseline excuses the failures that it recorded and no others, whichever kit reads it."""

import json
import socket

import pytest

from gate_kit import ADDED, CASE, HEAD, KNOWN, LATER, Kit, answering
from support import cases_in, edit


@pytest.fixture
def kit(cli, tmp_path):
    made = Kit(cli, tmp_path)
    assert made.record()["known_failures"][CASE]["fails"] == "saw failed checks_timeout"
    return made


def test_reworded_failure_on_another_seed_is_still_known(kit):
    kit.pausing_does(answering(second="failed: checks_timeout; see /srv/9c1d.log, pid 4711"))
    said = kit.gate("--seed", 5)
    assert said.endswith("Conforms, apart from its known failures.\n")
    assert "--write-baseline" not in said


@pytest.mark.parametrize(
    ("code", "now"),
    [
        (
            answering(second="failed: no CI for job 4f2a (checks_failed)"),
            "saw failed checks_failed",
        ),
        (answering(second="running"), "saw running"),
        (answering(first=KNOWN), "saw failed checks_timeout` at dispatch/test_added.py:6"),
        (answering(second=None), "saw none"),
        ("__import__('os').abort()", "died"),
        ("while True: pass", "hang"),
    ],
    ids=["reason", "status", "check", "shape", "death", "hang"],
)
def test_another_failure_breaks_the_gate_and_shows_both(kit, code, now):
    kit.pausing_does(code)
    said = kit.gate("--watchdog", 5, exits=1)
    assert "records `saw failed checks_timeout` at dispatch/test_added.py:7" in said
    assert f"now it is `{now}" in said


def test_known_failure_hides_no_attempt_to_reach_the_network(kit):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"__import__('socket').create_connection({listener.getsockname()})"
        quietly = f"with __import__('contextlib').suppress(OSError): {connect}"
        kit.pausing_does(f"{quietly}\n        {answering()}")
        assert "now it is `saw failed checks_timeout, and egress`" in kit.gate(exits=1)


def test_changed_failure_is_in_every_report_and_can_be_recorded(kit, tmp_path):
    edit(kit.baseline, 'reason = "Not yet traced', 'reason = "Traced')
    kit.pausing_does(answering(second="waiting"))
    forms = ("json", "junit", "markdown", "html")
    kit.gate(*(f"--{form}={form}" for form in forms), exits=1)
    for form in forms:
        shown = (tmp_path / form).read_text().replace("\\", "")
        assert all(it in shown for it in ("saw failed checks_timeout", "Traced", "saw waiting"))
    entry = kit.record("--accept-regressions")["known_failures"][CASE]
    assert (entry["fails"], entry["reason"][:14]) == ("saw waiting", "Not yet traced")
    assert "different failure: Traced" in entry["reason"]


def test_later_kit_may_move_a_check_and_reword_its_message(kit):
    kit.cases.write_text(
        HEAD + "\n\n# Moved.\n" + ADDED.replace(', "the second part is not green"', ", 'Red.'")
    )
    edit(kit.cases, "    result = ", "    assert talon.agent.running\n    result = ")
    kit.cases.rename(kit.cases.with_name("test_moved.py"))
    assert "--write-baseline" not in kit.gate()
    kit.pausing_does(answering(first=KNOWN))
    kit.gate(exits=1)


def test_check_that_a_later_kit_rewrote_is_held_to_its_value(kit):
    helper = '\ndef assert_green(verdict):\n    assert "completed" in verdict\n'
    body = ADDED.rpartition("    assert")[0] + '    assert_green(result.data["second"])\n'
    kit.cases.write_text(HEAD + helper + body)
    assert "name a check that has changed: 1" in kit.gate()
    kit.pausing_does(answering(second="waiting"))
    kit.gate(exits=1)


def test_new_case_is_reported_and_decides_once_the_baseline_is_rewritten(kit, tmp_path):
    kit.release(CASE)
    kit.cases.write_text(HEAD + ADDED + LATER)
    forms = ("junit", "markdown", "html")
    said = kit.gate("--strict", "--json=json", *(f"--{form}={form}" for form in forms))
    for shown in (said, *((tmp_path / form).read_text() for form in forms)):
        assert "Cases new to the baseline: 1 failed" in shown
        assert "dispatch.pause/later" in shown
    assert "<failure" not in (tmp_path / "junit").read_text()
    assert cases_in(tmp_path / "json")["dispatch.pause/later"]["new_to_baseline"]
    assert json.loads((tmp_path / "json").read_bytes())["new_failures"] == []

    assert kit.record("--case", CASE)["new"] == ["dispatch.pause/later"]
    kit.gate()
    edit(kit.cases, "assert not", "assert")
    assert "new" not in kit.record()
    kit.cases.write_text(HEAD + ADDED + LATER)
    kit.gate(exits=1)


def test_rewriting_adds_the_failure_of_a_new_case(kit):
    kit.release(CASE)
    kit.cases.write_text(HEAD + ADDED + LATER)
    said = kit.run("--write-baseline", kit.baseline)
    assert "Added to the baseline (1)\n  dispatch.pause/later" in said


def test_case_that_does_not_apply_is_not_called_new_since_no_rewrite_would_add_it(kit):
    kit.release(CASE)
    refusal = "from talon_simulator.errors import NotApplicable\n"
    later = LATER.replace("assert not talon.agent.running", "raise NotApplicable('Not offered.')")
    kit.cases.write_text(HEAD + refusal + ADDED + later)
    said = kit.gate()
    assert "1 not-applicable" in said
    assert "new to the baseline" not in said


def test_first_baseline_from_a_selection_excuses_nothing_else(kit):
    kit.cases.write_text(HEAD + ADDED + LATER)
    kit.baseline.unlink()
    kit.record("--case", CASE)
    kit.gate(exits=1)


def test_format_1_excuses_any_failure_knows_the_first_cases_and_says_so(kit):
    kit.cases.write_text(HEAD + ADDED + LATER)
    kit.baseline.write_text(f'format = 1\n[known_failures]\n"{CASE}" = "Why."\n')
    kit.pausing_does(answering(first="waiting"))
    said = kit.gate()
    assert "run once with --write-baseline" in said
    assert "Cases new to the baseline: 1 failed" in said
    kit.cases.write_text(HEAD + ADDED + LATER.replace("dispatch.pause", "checks.unreadable"))
    edit(kit.cases, "test_later", "test_no_token")
    assert "FAILED checks.unreadable/no_token" in kit.gate(exits=1)
