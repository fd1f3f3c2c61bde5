"""These values are stored in users' baselines. A change to one needs a new format."""

import ast
from datetime import timedelta

import pytest

from checkout import ROOT
from talon_conformance._run import checks, facts, reason_codes, verdict
from talon_simulator.errors import TargetFault

SHA, OTHER_SHA = "f607fa425fae71a6", "d278e82c179b41d8"


@pytest.mark.parametrize(
    ("comparison", "fact"),
    [
        (("==", "completed", "failed"), "completed"),
        (("in", "checks_unreadable", "completed"), "completed"),
        (("in", "x", "failed: E: not green (pr_head_unresolved)"), "failed pr_head_unresolved"),
        (("in", "x", "failed: job_not_complete:blocked"), "failed job_not_complete:blocked"),
        (("in", "x", "status: ok\nconfirmation: set config_path"), "ok"),
        (("in", "x", "denied"), "text"),
        (("in", "x", ""), "nothing"),
        (("in", SHA, {OTHER_SHA: 1}), "only others"),
        (("in", "ok", ("error", "partial")), "ok"),
        (("not in", "ghp_", "ghp_1"), "what must not be there"),
        (("!=", SHA, SHA), "no difference"),
        (("is", None, False), "none"),
        (("==", OTHER_SHA, SHA), "text"),
        (("==", "deadbeef", SHA), "text"),
        (("==", "tmpqwertyui", SHA), "text"),
        (("==", "/srv/kite", "/srv/sail"), "text"),
        (("==", 2, 1), "2"),
        (("==", 500, 403), "500"),
        (("==", 121, 1), "more"),
        (("==", 4711, 4712), "less"),
        (("<=", timedelta(hours=5), timedelta(minutes=1)), "more"),
        (("==", (2, SHA), (1, SHA)), "[2, =]"),
        (("==", (2, OTHER_SHA), (1, SHA)), "[2, text]"),
        (("==", ["SIGTERM", "SIGKILL"], ["SIGTERM"]), "more items [SIGKILL, SIGTERM]"),
        (("==", [75.0, 90.0], []), "more items [a quantity]"),
        (("==", {"a": 1, SHA: "ok"}, {"a": 1, "b": 2}), "{no b, text: ok}"),
    ],
)
def test_facts_of_a_comparison(comparison, fact):
    assert facts.of_comparison(*comparison) == fact


@pytest.mark.parametrize(
    ("observed", "code", "fact"),
    [
        ("it raised KeyError: 'x'", "raised boot", "raised boot KeyError"),
        ("no answer", "no-answer GET /runs/4f2a", "no-answer GET"),
        ("error: TALON_LANE_FULL, sorry", "refused error", "refused error TALON_LANE_FULL"),
        ("a stack that quotes checks_failed", "hang", "hang"),
        ("503: later", "http 503", "http 503"),
    ],
)
def test_facts_of_a_fault(observed, code, fact):
    assert facts.of_fault(TargetFault("anything", observed, code=code)) == fact


@pytest.mark.parametrize(("error", "fact"), [(KeyError, "misshapen"), (AssertionError, "untrue")])
def test_failure_with_no_value_to_show(error, fact):
    with pytest.raises(error) as raised:
        raise error("Any words.")
    assert verdict.describe(raised.value, None, None).signature.fails == fact


def test_names_of_statements(tmp_path):
    (path := tmp_path / "test_it.py").write_text(
        "def test_it(job):\n"
        "    with job.held(f'{job.id:>4} x'):\n"
        "        assert [it for it in job.wakes] == [], 'Woken.'\n"
        "    assert job.alive\n"
        "    assert job.alive\n"
    )
    assert (
        " ".join(list(checks._names_by_line(path).values())[1:])
        == "2148636d 8ddda502 378db26d 1ea1a625"
    )


def test_every_fault_of_the_simulator_has_a_code():
    """Its frames are no part of a signature, so only the code tells two of its faults apart."""
    for path in (ROOT / "simulator").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "TargetFault":
                assert "code" in [it.arg for it in node.keywords], f"{path.name}:{node.lineno}"


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("failed: not green (reason='checks_bogus'); saw head_sha='4f2a'", "checks_bogus"),
        ("failed: it ended with pr_closed after 3 polls.", "pr_closed"),
        ("failed: job_not_complete:blocked", "job_not_complete:blocked"),
        ("failed: reason=stale, code='E-GONE'", "E-GONE stale"),
        ("error: TALON_LANE_FULL: wait", "TALON_LANE_FULL"),
        ("error: call talon_setup_workspace, or set max_turns", ""),
        ("error: no /srv/talon_jobs/my_log, my_jobs.json, tmpq_x or read_head()", ""),
        ("error: {'some_key': 1}", ""),
        ("status: ok\nengine_version: 1", ""),
    ],
)
def test_reason_codes_by_their_form(text, codes):
    assert reason_codes.codes_of(text, None) == codes


ORDERED = """\
def test_it(job):
    assert job.a
    if job.b:
        assert job.c
    else:
        assert job.d
    for it in job:
        assert it.e
        assert it.f
    with job.held():
        assert job.g
def fixture(job):
    assert job.h
"""


@pytest.mark.parametrize(
    ("old", "new", "order"),
    [
        (2, 4, "later"),
        (4, 2, "other"),
        (4, 6, "other"),
        (8, 9, "other"),
        (9, 11, "later"),
        (10, 11, "other"),
        (13, 2, "later"),
        (2, 13, "other"),
    ],
)
def test_check_is_later_only_if_the_recorded_one_must_have_held(
    tmp_path, monkeypatch, old, new, order
):
    (path := tmp_path / "test_it.py").write_text(ORDERED)
    monkeypatch.setattr(checks, "_sources", lambda: [path])
    names = checks._names_by_line(path)
    monkeypatch.setattr(checks, "_statements", names.values)
    assert checks.compare([names[old]], [names[new]]) == order
