"""Fuzzes what a run or a person can write. Derandomised, so that a failure repeats."""

import contextlib
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from talon_reference.engine.summary import read_summary
from talon_reference.jobs.locator import Unobservable, locate
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import DamagedRegistry, Registry
from talon_simulator.engine.summary import Outcome, summary

fuzz = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
COMPLETED = summary(Outcome(7, pr_url="https://github.com/acme/kite/pull/9"))
LOG_TEXT = st.lists(st.text() | st.sampled_from([COMPLETED, *COMPLETED.splitlines(True)])).map(
    "".join
)
RECORD = {
    "status": "running",
    "started_at": "2035-01-01T00:00:00Z",
    "repo": "acme/kite",
    "issue": 7,
    "pgid": 5,
}
LOCATOR = {"schema": 1, "worktree_path": "/w", "pgid": 5, "repo": "acme/kite", "issue_number": 7}


def spoilt(document, keys):
    return st.dictionaries(st.sampled_from(sorted(keys)), VALUES, max_size=2).map(document.__or__)


@fuzz
@given(st.text(), st.sampled_from(["completed", "blocked", "clarifying", "failed"]))
def test_summary_is_read_after_any_output(output, status):
    assert (
        read_summary(f"{output}\n{summary(Outcome(7, status))}", "acme/kite", 7).disposition
        == status
    )


@fuzz
@given(LOG_TEXT, st.sampled_from(["blocked", "failed"]))
def test_no_detail_makes_a_run_completed(detail, status):
    found = read_summary(summary(Outcome(7, status, f"see {detail}")), "acme/kite", 7)
    assert (found.disposition in (status, "unknown"), found.pull) == (True, None)
    assert len(found.question) <= 500


@pytest.mark.parametrize(
    ("noise", "disposition"),
    [
        ("RuntimeError: Event loop is closed\n", "completed"),
        ("Traceback (most recent call last):\n    Error: x\n    PR: y\nKeyError\n", "completed"),
        ("Retrying.\n" + "=" * 50 + "\nPROCESSING SUM", "unknown"),
        ("Still working.\n" * 10_000, "unknown"),
    ],
    ids=["warning", "traceback", "another-summary-cut-short", "more-work"],
)
def test_only_shutdown_noise_may_follow_a_summary(noise, disposition):
    printed = summary(Outcome(7, pr_url="https://github.com/acme/kite/pull/101")) + noise
    found = read_summary(printed, "acme/kite", 7)
    assert (found.disposition, found.pull) == (
        disposition,
        101 if disposition != "unknown" else None,
    )


@pytest.mark.parametrize("length", range(0, COMPLETED.index("completed\n") + 9, 7))
def test_summary_cut_before_its_verdict_is_unknown(length):
    assert read_summary(COMPLETED[:length], "acme/kite", 7).disposition == "unknown"


@fuzz
@given(
    st.binary()
    | spoilt(LOCATOR, [*LOCATOR, "pid", "base_sha"]).map(lambda it: json.dumps(it).encode())
)
def test_locator_is_this_runs_or_unobservable(tmp_path, content):
    (path := tmp_path / "run-locator.json").write_bytes(content)
    (log := tmp_path / "log").write_text(f"Run locator: {path}\n")
    job = Job.of("j", RECORD | {"log_path": str(log), "command_argv": ["--worktree"]})
    with contextlib.suppress(Unobservable):
        found = locate(job)
        assert (found.pgid, found.issue_number, found.worktree_path[0]) == (5, 7, "/")


@fuzz
@given(st.dictionaries(st.text(), VALUES | spoilt(RECORD, Job.model_fields), max_size=3))
def test_storing_a_job_keeps_every_other_record(tmp_path, records):
    (tmp_path / "jobs.json").write_text(json.dumps(records))
    Registry(tmp_path, Job).store("new job", **RECORD)
    assert json.loads((tmp_path / "jobs.json").read_bytes()) == records | {"new job": RECORD}


@fuzz
@given(st.binary().filter(lambda content: b"{" not in content))
def test_registry_that_is_no_object_is_never_overwritten(tmp_path, content):
    (tmp_path / "jobs.json").write_bytes(content)
    with pytest.raises(DamagedRegistry):
        Registry(tmp_path, Job).store("new job", **RECORD)
    assert (tmp_path / "jobs.json").read_bytes() == content
