"""With a baseline nothing gets worse unnoticed, and rewriting it swallows no regression."""

import pytest

from gate_kit import ADDED, CASE, HEAD, KNOWN, Kit, answering
from support import edit

THIRD = """
{marks}
def test_third(talon):
    assert talon.tool("talon_pause").data["third"] == "completed"
"""
SHOULD = '@clause("job.listing")'
TRIGGER = '\n@clause("triggers.quiet")\ndef test_offered(triggers):\n    assert triggers\n'
WITHOUT_TRIGGERS = """
_tools = TalonCoordinatorFeature.get_tools
TalonCoordinatorFeature.get_tools = lambda it: [t for t in _tools(it) if "trigger" not in t.name]
"""


@pytest.fixture
def kit(cli, tmp_path):
    return Kit(cli, tmp_path)


@pytest.mark.parametrize(
    "marks",
    [
        SHOULD,
        '@clause("job.status", guess="It may.")',
        '@clause("job.status")\n@__import__("pytest").mark.opinion("Ours.")',
    ],
    ids=["should", "guess", "opinion"],
)
def test_case_that_passed_and_now_fails_breaks_the_gate(kit, marks):
    kit.cases.write_text(HEAD + THIRD.format(marks=marks))
    kit.record()
    kit.pausing_does(answering(third="waiting"))
    kit.run()
    assert kit.gate(exits=1).endswith("Worse than the baseline: 1 regression.\n")


def test_rewriting_drops_the_mended_and_refuses_the_regression(kit):
    kit.cases.write_text(HEAD + ADDED + THIRD.format(marks=SHOULD))
    kit.record()
    kit.pausing_does(answering(second="completed", third="waiting"))
    said = kit.run("--write-baseline", kit.baseline, exits=1)
    assert f"Dropped from the baseline (1)\n  {CASE}" in said
    assert "--accept-regressions adds them (1)\n  job.listing/third" in said
    assert kit.stored()["known_failures"] == {}
    kit.gate(exits=1)
    assert list(kit.record("--accept-regressions")["known_failures"]) == ["job.listing/third"]
    kit.gate()


def test_rewriting_adds_what_the_baseline_never_ran(kit):
    kit.cases.write_text(HEAD + ADDED + THIRD.format(marks=SHOULD))
    kit.pausing_does(answering(third="waiting"))
    kit.record("--case", CASE)
    assert "never ran: 1 failed" in kit.gate()
    said = kit.run("--write-baseline", kit.baseline)
    assert "Added to the baseline (1)\n  job.listing/third" in said
    assert kit.stored().keys() == {"format", "edition", "known_failures"}


def test_vanished_extension_breaks_the_gate_until_that_is_accepted(kit):
    kit.cases.write_text(HEAD + ADDED + TRIGGER)
    kit.record()
    with (kit.reference / "feature.py").open("a") as file:
        file.write(WITHOUT_TRIGGERS)
    assert "No longer applies: the target offers none" in kit.gate(exits=1)
    kit.gate("--profile", "triggers", exits=1)
    kit.run("--write-baseline", kit.baseline, exits=1)
    assert kit.record("--accept-regressions")["not_run"] == ["triggers"]
    kit.gate()


def test_case_that_the_contract_leaves_out_is_no_regression(kit):
    kit.cases.write_text(HEAD + ADDED + THIRD.format(marks='@clause("package.host-range")'))
    before = kit.record()
    assert "1 not-applicable" in kit.gate("--contract", "0.2.13")
    assert kit.record("--contract", "0.2.13") == before


@pytest.mark.parametrize(
    ("then", "now"),
    [("checks_cancelled", "checks_bogus"), ("pr_closed", "pr_shut"), ("sorry", "ci_bogus")],
)
def test_change_of_a_reason_code_that_the_kit_does_not_know(kit, then, now):
    kit.pausing_does(answering(second=f"failed: not green ({then})"))
    kit.record()
    kit.pausing_does(answering(second=f"failed: not green ({now})"))
    assert now in kit.gate(exits=1)
    kit.run("--write-baseline", kit.baseline, exits=1)


def test_reason_code_counts_even_if_the_check_does_not_look_at_it(kit):
    kit.cases.write_text(
        HEAD + ADDED.partition("    assert")[0] + '    assert result.status == "ok"\n'
    )
    kit.pausing_does("return ToolResult.failed('No.', data={'reason_code': 'busy'})")
    kit.record()
    kit.pausing_does("return ToolResult.failed('No.', data={'reason_code': 'bored'})")
    assert "bored" in kit.gate(exits=1)


def test_failure_that_gets_further_is_progress(kit):
    kit.pausing_does(answering(first=KNOWN))
    kit.record()
    kit.pausing_does(answering(second="waiting"))
    said = kit.gate(exits=1)
    assert f"STALE baseline entry: {CASE} now fails at a later check" in said
    assert "regression" not in said.lower()
    assert kit.record()["known_failures"][CASE]["fails"] == "saw waiting"


def test_rewriting_keeps_the_mode_and_an_edit_saved_during_the_run(kit):
    saving = f"    open({str(kit.baseline)!r}, 'a').write('# Saved meanwhile.\\n')\n"
    kit.record()
    kit.baseline.chmod(0o640)
    edit(kit.cases, "    result = ", f"{saving}    result = ")
    kit.pausing_does(answering(second="completed"))
    assert kit.record()["known_failures"] == {}
    assert "# Saved meanwhile." in kit.baseline.read_text()
    assert kit.baseline.stat().st_mode & 0o777 == 0o640


def test_accepting_regressions_needs_a_baseline_to_write(cli):
    assert "needs --write-baseline" in cli("run", "--accept-regressions", exits=2)


def test_changed_says_when_no_case_ran_and_its_report_is_no_whole_run(kit, cli):
    kit.pausing_does(answering(second="completed"))
    kit.run("--changed")
    said = kit.run("--changed", "--json", "none.json")
    assert "No case ran: no case is affected" in said
    assert "Conforms" not in said
    for command in ("merge", "matrix"):
        assert "no case ran" in cli(command, "none.json", exits=2)


def test_changed_does_not_forget_a_vanished_extension(kit):
    kit.cases.write_text(HEAD + ADDED + TRIGGER)
    kit.record()
    with (kit.reference / "feature.py").open("a") as file:
        file.write(WITHOUT_TRIGGERS)
    kit.run("--changed", exits=1)
    assert "No longer applies" in kit.gate("--changed", exits=1)
