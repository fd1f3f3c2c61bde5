"""The panel says what a run waits for, and what to do about it."""

from functools import partial
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from talon_conformance.operating import BATCH

QUESTION = "Which of these?\n" + "\n".join(f"{n}. Option {n}, {'wide ' * 20}" for n in range(1, 9))


def ended(panel, issue, *how):
    run = panel.operator.launch(issue=issue)
    run.engine().finish(*how)
    run.reach("succeeded", "failed")
    return run


@pytest.mark.parametrize(
    ("status", "label"), [("blocked", "agent-blocked"), ("clarifying", "agent-ready")]
)
def test_question_says_where_to_answer_and_how_to_go_on(panel, status, label):
    panel.open(ended(panel, 7, status, "Metres or feet?"))
    link = panel.detail.get_by_role("link", name="Reply on issue 7")
    expect(link).to_have_attribute("href", "https://github.com/acme/kite/issues/7")
    steps = panel.detail.get_by_role("list", name="To go on").get_by_role("listitem")
    expect(steps).to_contain_text(["Reply", label, "Launch issue 7 again"])


def test_batchs_question_points_to_the_repositorys_issues(panel):
    run = panel.operator.launch(BATCH)
    run.engine().finish("blocked", "Metres or feet?")
    run.reach("failed")
    panel.open(run)
    link = panel.detail.get_by_role("link", name="Reply")
    expect(link).to_have_attribute("href", "https://github.com/acme/kite/issues")
    expect(panel.detail).to_contain_text("Run the batch again")


def test_run_stops_asking_while_a_later_one_has_its_issue(panel):
    asked, _ = ended(panel, 7, "blocked", "Feet?"), ended(panel, 8, "blocked", "Red?")
    busy = panel.operator.launch(issue=9)
    panel.operator.accept(issue=7, repository_id="glider")
    panel.open(asked)
    expect(panel.heading).to_contain_text("needs an answer")
    with panel.acting():
        again = panel.operator.accept(issue=7)
    expect(panel.heading).to_contain_text("launched again")
    expect(panel.detail.get_by_role("list", name="To go on")).to_have_count(0)
    with panel.acting():
        again.control("cancel")
    expect(panel.heading).to_contain_text("needs an answer")
    with panel.acting():
        busy.engine().finish()
    with panel.acting():
        panel.world.engine.runs[-1].finish()
        ended_again = panel.operator.accept(issue=7)
    with panel.acting():
        panel.world.engine.runs[-1].finish()
    panel.choice("Outcome").select_option(label="needs an answer")
    expect(panel.rows.locator("strong")).to_have_text(["Issue 8 in Kite"])
    panel.detail.get_by_role("link", name="Show the later run").click()
    expect(panel.detail).to_contain_text(ended_again.id)


@pytest.mark.parametrize("status", ["blocked", "failed"])
def test_long_question_or_error_is_whole_and_keeps_its_lines(panel, status):
    panel.open(ended(panel, 7, status, f"{QUESTION}\nKey {panel.world.github.token}"))
    said = panel.detail.locator(".talon-said")
    expect(said).to_contain_text("Key [REDACTED]")
    lines = [line.strip() for line in said.inner_text().splitlines()]
    assert lines[:-1] == [line.strip() for line in QUESTION.splitlines()]


def test_question_that_is_cut_says_where_the_rest_is(panel):
    run = ended(panel, 7, "blocked", QUESTION)
    next(panel.operator.state_root.rglob("*.log")).unlink()
    panel.open(run)
    expect(panel.detail).to_contain_text(
        "This is only the start. The issue or the log has the rest"
    )


def test_queued_run_says_when_paused_runs_hold_it_up(panel):
    panel.operator.boot(worker_concurrency=2)
    first, second = (panel.operator.launch(issue=issue) for issue in (1, 2))
    panel.operator.accept(issue=3)
    panel.operator.accept(issue=1)
    panel.open()
    with panel.acting():
        first.control("pause")
    expect(panel.row(3)).to_contain_text("1 by a paused run. Resume or cancel")
    expect(panel.row(1).first).to_contain_text("A paused run has the same issue")
    with panel.acting():
        second.control("pause")
    expect(panel.row(3)).to_contain_text("Every worker is held by a paused run. Resume or cancel")


def _asks_for(phrase, request):
    return parse_qs(urlsplit(request.url).query).get("q") == [phrase.strip()]


def test_each_of_a_rows_own_phrases_finds_it(panel):
    pulled = panel.operator.launch(issue=8)
    pulled.engine().finish(pull=(pull := pulled.engine().open_pull()))
    pulled.reach("succeeded")
    ended(panel, 17, "failed", "It broke on line 7.")
    ended(panel, 7, "blocked", "Metres or feet?")
    panel.open()
    expect(panel.rows).to_have_count(3)
    search, titles = panel.page.get_by_role("searchbox"), panel.rows.locator("strong")
    phrases = panel.rows.evaluate_all(
        "rows => rows.map(row => [...row.querySelectorAll('strong, span')].map(it => it.innerText))"
    )
    wanted = {phrase: own[0] for own in phrases for phrase in own}
    for phrase, title in (wanted | {f"#{pull.number}": "Issue 8 in Kite"}).items():
        # Not any answer: the panel also refreshes its last search, and aborts that for a new one.
        with panel.page.expect_request_finished(partial(_asks_for, phrase)) as asked:
            search.fill(phrase)
        assert len(asked.value.response().json()["runs"]) == 1, phrase
        expect(titles).to_have_text([title])
