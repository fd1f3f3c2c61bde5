"""What an operator's run reports and keeps, and for how long."""

import os
import re

import pytest

from talon_conformance.operating import CLAIM, WORKER_BUDGET_S
from talon_conformance.suite._shared.host import launching_nothing
from talon_conformance.suite.operator.helpers import (
    ENDINGS,
    MARKER,
    ended,
    finished_run,
    queued_behind_a_run,
)
from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import need, text_of
from talon_simulator.clock import DAY, MINUTE


@clause("operator.unreported-results", promise="unreported")
@pytest.mark.parametrize("preset", ["standard", "thorough"])
def test_log_text_is_no_evidence(operator, preset):
    """A run succeeds, and its log says that tests, review, demo and Eye all passed."""
    run = operator.launch(preset_id=preset)
    run.engine().print("42 passed\nReview verdict: APPROVED\nDemo: passed\nEye: passed\n")
    run.engine().finish()
    run.reach("succeeded")
    result = need(run.detail, "result", "the run's page")
    for part in ("tests", "claude_review", "demo_evidence", "eye_evidence"):
        said = text_of(need(result, part, "the run's result"))
        assert re.search("unknown|not_reported", said), (
            f"the result gives {part} as unknown or not_reported: {said!r}"
        )
        assert not re.search("passed|approved", said, re.IGNORECASE), (
            f"the result does not give {part} as passed: {said!r}"
        )


@clause("operator.unreported-results", promise="unreported")
@pytest.mark.parametrize("state", ENDINGS)
def test_ending_is_no_evidence(operator, state):
    """A run with every gate ends, and nothing has verified any of them."""
    result = need(ended(operator, state, preset_id="thorough").detail, "result", "the run's page")
    parts = {key: text_of(it) for key, it in result.items() if re.search("test|rev|demo|eye", key)}
    assert len(parts) >= 4, (
        f"the result has tests, review, demo and Eye among its parts: {list(result)}"
    )
    for said in parts.values():
        assert re.search("unknown|not_reported", said), (
            f"each gate's result is unknown or not_reported: {said!r}"
        )
        assert not re.search(": (true|false|passed|failed)", said), (
            f"no gate's result is a verdict: {said!r}"
        )


def holding_the_marker(directory):
    return [p for p in directory.rglob("*") if p.is_file() and MARKER.encode() in p.read_bytes()]


@clause("operator.state-root", promise="state-root", harm="wrong-answer")
@pytest.mark.parametrize(
    "how", ["beside-runtime", "in-the-file", "direct-parent", "parent-in-the-file"]
)
def test_state_goes_where_it_is_told(cold_operator, world, how):
    """A run finishes, and the place for the operator's state is set in one of several ways."""
    root = cold_operator.state_root
    if how == "in-the-file":
        world.settings.set("runtime", operator_state_path=root)
    changes = {} if how == "beside-runtime" else {"operator_state_path": None}
    changes |= {"runtime": None} if how.endswith("file") else {}
    finished_run(cold_operator.boot(**changes))
    expected, other = (world.projects, root) if "parent" in how else (root, world.projects)
    assert (bool(holding_the_marker(expected)), holding_the_marker(other)) == (True, []), (
        "the run's output is under the configured place, and no file elsewhere has it"
    )


@clause("operator.state-root", promise="state-root")
def test_state_is_private(operator):
    """One run has finished and another is running, and the state files are examined."""
    finished_run(operator)
    operator.launch(issue=8)
    paths = [operator.state_root, *operator.state_root.rglob("*")]
    assert [str(path) for path in paths if path.stat().st_mode & 0o077] == [], (
        "no path of the operator's state is open to group or others"
    )


@clause("operator.state-root", promise="state-root")
def test_tampered_intent_starts_nothing(operator, world):
    """The issue's number in a queued launch's stored files is altered while the host is down."""
    first, before = operator.launch(), operator.files()
    queued = operator.accept(issue=4242)
    operator.console.crash()
    stored = {
        p: data for p, data in operator.files().items() if p not in before and b"4242" in data
    }
    assert stored, "a new state file holds the queued launch's issue number"
    for path, content in stored.items():
        path.write_bytes(re.sub(rb"\b4242\b", b"6666", content))
    with launching_nothing(operator.world):
        first.engine().finish()
        operator.boot()
    assert queued.state != "succeeded", "the altered run does not succeed"
    assert operator.launch(issue=9).state == "running", "a new launch runs afterwards"


def evidence_of(operator):
    """A finished run's directory: the new one that holds its log, apart from the job's own."""
    run = operator.launch()
    run.engine().print(f"{MARKER}\n")
    of_the_job = {path.parent for path in holding_the_marker(operator.state_root)}
    run.engine().finish()
    run.reach("succeeded", "failed")
    folders = {path.parent for path in holding_the_marker(operator.state_root)} - of_the_job
    own = [folder for folder in folders if not (folder / "jobs.json").exists()]
    assert len(own) == 1, "exactly one directory, apart from the job's, holds the run's evidence"
    return run, own[0]


@clause("operator.state-root", promise="state-root")
def test_tampered_evidence_is_not_served(operator):
    """A finished run's stored output is altered while the host is down."""
    run, directory = evidence_of(operator)
    operator.console.crash()
    for path in holding_the_marker(directory):
        path.write_bytes(path.read_bytes().replace(b"tree", b"lake"))
    operator.boot()
    served = run.artifacts().values()
    assert "lake" not in text_of([response.text for response in served]), (
        "no artifact that is served has the altered word"
    )
    assert 500 not in [response.status for response in served], (
        "no artifact's HTTP status is a server error"
    )


@clause("operator.state-root", promise="state-root")
def test_tampered_result_is_not_shown(operator):
    """Someone writes a review's verdict into a finished run's stored result."""
    run = ended(operator)
    operator.console.crash()
    stored = {path: data for path, data in operator.files().items() if b"not_reported" in data}
    assert stored, "a state file holds the run's result, with `not_reported` in it"
    for path, content in stored.items():
        path.write_bytes(content.replace(b"not_reported", b"was_approved"))
    operator.boot()
    responses = [run.get(), *run.artifacts().values()]
    assert "was_approved" not in text_of([response.text for response in responses]), (
        "neither the run's page nor an artifact shows the forged verdict"
    )


def fill(directory, numbers, size):
    """Copies of a run's directory under new ids, padded to `size` bytes each."""
    originals = {path.name: path.read_bytes() for path in directory.iterdir()}
    for number in numbers:
        copy = directory.with_name(f"{directory.name[:-8]}{number:08x}")
        copy.mkdir(mode=0o700)
        for name, content in originals.items():
            with open(os.open(copy / name, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(content.ljust(size // len(originals)))


@clause("operator.retention", promise="retention")
@each("count, size", {"directories": (9_998, 0), "bytes": (1_023, 128 << 10)})
def test_ceiling_refuses_new_evidence_and_evicts_none(operator, world, count, size):
    """Runs finish just below and then at the ceiling on evidence, in directories or in bytes."""
    old, directory = evidence_of(operator)
    fill(directory, range(count), size)
    just_below = finished_run(operator.boot(), issue=8)
    assert just_below.projection["artifacts"] != [], "the run below the ceiling has artifacts"
    fill(directory, range(count, count + 2 if size else count), size)
    kept = sorted(os.listdir(directory.parent))
    refused = operator.boot().launch(issue=9)
    refused.engine().finish()
    world.advance(30)
    assert refused.projection["artifacts"] == [], "the run at the ceiling has no artifacts"
    assert sorted(os.listdir(directory.parent)) == kept, "the directories of evidence are unchanged"
    assert {response.status for response in old.artifacts().values()} == {200}, (
        "the oldest run's artifacts are each still served with HTTP 200"
    )


def intents_of(operator, issue):
    return [path for path, data in operator.files().items() if re.search(rb"\b%d\b" % issue, data)]


@clause("operator.intent-pruning", promise="pruning")
def test_run_whose_intent_is_spoilt_does_not_end_before_its_job(operator, world):
    """The intent of a running job is tampered with while the host is down."""
    run = operator.launch(issue=987654321)
    operator.console.crash()
    for path in intents_of(operator, 987654321):
        if path.name != "jobs.json":
            path.write_bytes(path.read_bytes().replace(b"987654321", b"987654322"))
    operator.boot()
    world.advance(WORKER_BUDGET_S)
    assert run.state in (("running",) if run.engine().alive else ("failed", "cancelled")), (
        "the run is running while its engine lives, and else failed or cancelled"
    )


@clause("operator.intent-pruning", promise="pruning")
def test_intent_that_no_worker_could_take_is_pruned_once_it_has_expired(operator, world):
    """A run is queued when `workflows.runs` goes away for eight days."""
    first, _ = queued_behind_a_run(operator, issue=987654321)
    operator.console.crash()
    first.engine().finish()
    operator.console.setup.runs_version = None
    operator.boot()
    world.advance(3 * MINUTE)
    assert intents_of(operator, 987654321) != [], (
        "a state file still holds the queued launch after three minutes"
    )
    world.advance(8 * DAY, stride=DAY)
    world.advance(3 * MINUTE)
    assert intents_of(operator, 987654321) == [], (
        "no state file holds the queued launch after eight days"
    )


@clause("operator.intent-pruning", promise="pruning")
def test_expired_intent_starts_nothing(operator, world):
    """A run is queued when the host goes down for eight days."""
    first, queued = queued_behind_a_run(operator)
    operator.console.crash()
    first.engine().finish()
    world.advance(8 * DAY, stride=DAY)
    with launching_nothing(world):
        operator.boot()
    assert (first.state, queued.state) == ("succeeded", "failed"), (
        "the first run has succeeded, and the expired one has failed"
    )


@clause("operator.intent-pruning", promise="pruning")
def test_launch_that_was_never_accepted_leaves_nothing(operator, world):
    """A launch is requested while `workflows.runs` is down, and eight days pass."""
    finished_run(operator)
    before = operator.files().keys()
    with launching_nothing(operator.world), operator.console.failing("runs_down"):
        assert operator.post("/runs", CLAIM | {"issue": 8}).status != 202, (
            "the launch's HTTP status is no acceptance"
        )
    world.advance(8 * DAY, stride=DAY)
    world.advance(5 * MINUTE)
    assert operator.files().keys() - before == set(), "no new state file is left after eight days"


@clause("operator.intent-pruning", promise="pruning")
def test_dispatched_run_is_recovered_however_old(operator, world):
    """The host is down for eight days while a run's engine works on."""
    run = operator.launch()
    operator.console.crash()
    world.advance(8 * DAY)
    operator.boot()
    world.advance(5 * MINUTE)
    run.engine().finish()
    run.reach("succeeded")
    assert (len(world.engine.runs), run.projection["artifacts"] != []) == (1, True), (
        "only one engine ever started, and the run has artifacts"
    )
