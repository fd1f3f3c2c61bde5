"""What `GET /runs` says of each run, its search, and the launch that refuses a duplicate."""

import signal
from dataclasses import replace

import pytest

from talon_conformance.operating import BATCH, CLAIM, OPERATOR, Operator
from talon_simulator.clock import DAY
from talon_simulator.console import Login

GLOBEX = Login("stranger", "globex", boundaries=("yard",))
SAIL = {"repository_id": "sail", "boundary_id": "yard", "target_id": "shed"}
ONCE = "/runs?unless_active=true"
ENDINGS = {
    "done": (lambda it: it.finish(), "succeeded", "completed", None),
    "blocked": (lambda it: it.finish("blocked", "Feet?"), "failed", "needs_answer", "Feet?"),
    "clarifying": (lambda it: it.finish("clarifying", "Who?"), "failed", "needs_answer", "Who?"),
    "asks-exit-1": (
        lambda it: it.finish("blocked", "Hm?", code=1),
        "failed",
        "needs_answer",
        "Hm?",
    ),
    "fails-exit-0": (lambda it: it.finish("failed", "Red."), "failed", "failed", "Red."),
    "fails-exit-1": (lambda it: it.finish("failed", "Red.", code=1), "failed", "failed", "Red."),
    "done-exit-3": (lambda it: it.finish(code=3), "failed", "failed", "code 3"),
    "killed": (lambda it: it.kill_group(signal.SIGKILL), "failed", "failed", "killed"),
    "silent": (lambda it: it.exit(0), "failed", "unknown", "no summary"),
}


@pytest.fixture
def operator(talon):
    return Operator(talon.world).boot()


def rows(operator, query="", login=OPERATOR):
    return operator.get(f"/runs{query}", login).json["runs"]


def issues(operator, query):
    return [row["issue"] for row in rows(operator, query)]


def ended(operator, end, **changes):
    run = operator.launch(**changes)
    end(run.engine())
    run.reach("succeeded", "failed")
    return run


@pytest.mark.parametrize(("end", "state", "outcome", "words"), ENDINGS.values(), ids=ENDINGS)
def test_outcome_tells_apart_what_the_state_does_not(operator, end, state, outcome, words):
    run = ended(operator, end)
    for row in (*rows(operator), run.detail):
        assert (row["state"], row["outcome"]) == (state, outcome)
        assert words in row["reason"] if words else row["reason"] is None
    assert (run.detail["result"]["failure"] is None) == (state == "succeeded")


def test_engines_words_are_masked_and_need_the_right_to_read_artifacts(operator):
    world = operator.world
    said = f"\x1b[31m{world.projects}/kite\x1b[0m refused {world.github.token}"
    run = ended(operator, lambda engine: engine.finish("failed", said))
    assert run.detail["result"]["error"] == run.detail["reason"] == "[PATH] refused [REDACTED]"
    watcher = replace(OPERATOR, actions=("run.read",))
    [row] = rows(operator, login=watcher)
    assert (row["outcome"], row["reason"]) == ("failed", None)
    assert rows(operator, "?q=refused", watcher) == []


def test_queued_run_says_why_it_waits_and_names_no_other_tenants_run(operator):
    operator.world.git.provision("globex/sail")
    operator.launch(issue=7)
    behind, again = operator.accept(issue=8), operator.accept(issue=7)
    stranger = operator.accept(login=GLOBEX, **SAIL)
    operator.world.advance(5)
    assert behind.detail["reason"] == stranger.detail["reason"] == "Every worker is busy."
    assert again.detail["reason"] == "Another run is working on the same issue or batch."


def test_run_that_never_started_keeps_its_subject(operator):
    operator.launch(BATCH)
    operator.accept(issue=8, preset_id="thorough").control("cancel")
    operator.world.advance(2 * DAY, stride=DAY)
    keys = ("issue", "batch_name", "repository_name", "preset_name", "outcome")
    assert [[row[key] for key in keys] for row in rows(operator.boot())] == [
        [8, None, "Kite", "Thorough", "cancelled"],
        [None, "Spring", "Kite", "Standard", "running"],
    ]


def test_search_and_filter_reach_past_the_first_page(operator):
    asked = ended(operator, lambda engine: engine.finish("blocked", "Metres or feet?"), issue=1)
    for issue in range(2, 14):
        operator.accept(issue=issue, preset_id="codex" if issue % 3 == 0 else "standard")
    for query in ("outcome=needs_answer", "q=1", "q=%231", "q=issue+1", "q=FEET", f"q={asked.id}"):
        assert issues(operator, f"?limit=2&{query}") == [1], query
    page = operator.get("/runs?limit=3&q=kite+codex").json
    assert [row["issue"] for row in page["runs"]] == [12, 9, 6]
    assert issues(operator, f"?q=kite+codex&cursor={page['next_cursor']}") == [3]
    assert issues(operator, "?q=codex&outcome=failed") == []
    assert operator.get("/runs?outcome=splendid").status == 400


@pytest.mark.parametrize("body", [CLAIM, BATCH], ids=["claim", "batch"])
def test_unless_active_refuses_a_second_run_and_answers_a_repeat(operator, body):
    first = operator.post(ONCE, body, key="first").json["run_id"]
    before = operator.files()
    refused = operator.post(ONCE, body)
    assert (refused.status, refused.json["active_run_id"]) == (409, first)
    assert operator.files() == before
    assert operator.post("/runs", body).status == 202
    assert operator.post(ONCE, body, key="first").json["run_id"] == first
    assert operator.post(ONCE, CLAIM | {"issue": 99}).status == 202


def test_unless_active_lets_an_ended_issue_run_again(operator):
    ended(operator, lambda engine: engine.finish("blocked", "Feet?"))
    assert operator.post(ONCE, CLAIM).status == 202
