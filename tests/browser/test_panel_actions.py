"""A launch or a control happens once, however it is repeated and whatever becomes of its answer."""

import pytest
from playwright.sync_api import expect

LAUNCH = "**/runs?unless_active=*"
LOOKUP = "**/api/talon/launches/*"


def click_twice(page, button, between):
    """A double click whose first half has had its whole effect before the second."""
    button.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()


def test_batch_clicked_twice_is_one_run_and_ignores_the_form(panel):
    panel.open()
    panel.choice("Repository").select_option(label="Glider")
    batches = panel.page.get_by_role("region", name="Approved batches")
    expect(batches).to_contain_text("Always in Kite, on Bench, with Standard")
    expect(panel.page.locator("form", has=panel.button("Run batch Spring"))).to_have_count(0)
    panel.button("Run batch Spring").dblclick()
    expect(panel.heading).to_contain_text("Batch Spring in Kite")
    panel.button("Run batch Spring").click()
    expect(panel.messages).to_contain_text("already has a run under way")
    assert panel.run_count() == 1


def test_launch_that_is_pending_shows_and_is_not_sent_again(panel):
    panel.open()
    held, posts = panel.hold(LAUNCH), panel.posts()
    panel.submit(7)
    panel.submit(7)
    expect(panel.messages).to_have_text("Launching Issue 7 in Kite…")
    held[0].continue_()
    expect(panel.messages).to_have_text("Issue 7 in Kite was launched.")
    assert len(posts) == 1


def test_running_issue_is_launched_again_only_on_purpose(panel):
    panel.operator.launch(issue=7, preset_id="codex")
    panel.open()
    panel.submit(7)
    panel.page.get_by_role("link", name="Show that run").click()
    expect(panel.heading).to_contain_text("running")
    assert panel.run_count() == 1
    panel.button("Launch a second run").click()
    expect(panel.rows.first).to_contain_text("Another run is working on the same issue")
    panel.choice("Repository").select_option(label="Glider")
    panel.submit(7)
    expect(panel.rows).to_have_count(3)


@pytest.mark.parametrize("status", [None, 504], ids=["dropped", "gateway"])
def test_lost_answer_is_unconfirmed_and_a_retry_after_a_reload_is_the_same_run(panel, status):
    panel.page.route(LOOKUP, lambda route: route.abort())
    panel.open()
    panel.lose_answer(LAUNCH, status)
    panel.submit(7)
    expect(panel.messages).to_contain_text("Issue 7 in Kite is unconfirmed")
    with panel.acting():
        panel.world.engine.runs[0].finish()
    panel.page.reload()
    expect(panel.messages).to_contain_text("Issue 7 in Kite is unconfirmed")
    panel.page.unroute(LOOKUP)
    expect(panel.messages).to_contain_text("was launched, although its answer was lost")
    panel.button("Launch").click()
    expect(panel.messages).to_contain_text("no second run was started")
    assert panel.run_count() == 1


def test_launch_that_never_arrived_can_be_tried_again(panel):
    panel.open()
    panel.page.route(LAUNCH, lambda route: route.abort(), times=1)
    panel.submit(7)
    panel.button("Try again").click()
    expect(panel.messages).to_have_text("Issue 7 in Kite was launched.")
    assert panel.run_count() == 1


def test_refused_launch_says_why(panel):
    panel.open()
    (panel.world.root / "prd.json").write_text("{}")
    panel.button("Run batch Spring").click()
    expect(panel.messages).to_contain_text("was not launched: the batch's file has changed")


def test_pause_and_resume_happen_once_for_two_clicks_or_keys(panel):
    run = panel.operator.launch()
    panel.open(run)
    posts = panel.posts()
    click_twice(panel.page, panel.button("Pause"), expect(panel.button("Resume")).to_be_enabled)
    assert run.engine().stopped
    panel.button("Resume").focus()
    for _ in range(2):
        panel.page.keyboard.press("Enter")
        expect(panel.button("Pause")).to_be_enabled()
    assert (posts, run.engine().stopped) == (["pause", "resume"], False)
    expect(panel.page.get_by_role("alert")).to_have_count(0)


def test_cancel_asks_first_and_happens_once(panel):
    run = panel.operator.launch(issue=7)
    panel.open(run)
    posts = panel.posts()
    panel.button("Cancel").dblclick()
    expect(panel.page.get_by_role("alertdialog")).to_contain_text("Cancel Issue 7 in Kite?")
    panel.page.keyboard.press("Enter")
    expect(panel.page.get_by_role("alertdialog")).to_have_count(0)
    expect(panel.button("Cancel")).to_be_focused()
    assert (posts, run.engine().alive) == ([], True)
    panel.button("Cancel").click()
    panel.button("Yes, cancel it").dblclick()
    expect(panel.heading).to_contain_text("cancelled")
    expect(panel.page.get_by_role("alert")).to_have_count(0)
    assert (posts, run.engine().alive) == (["cancel"], False)


def test_question_does_not_pass_to_another_run(panel):
    first, _ = panel.operator.launch(issue=7), panel.operator.accept(issue=8)
    panel.open(first)
    panel.button("Cancel").click()
    panel.row(8).click()
    expect(panel.heading).to_contain_text("Issue 8")
    expect(panel.page.get_by_role("alertdialog")).to_have_count(0)


def test_pending_control_shows_and_someone_elses_same_wish_is_no_failure(panel):
    run = panel.operator.launch()
    panel.open(run)
    held = panel.hold("**/controls/*")
    panel.button("Pause").click()
    expect(panel.detail).to_contain_text("Pausing…")
    expect(panel.button("Cancel")).to_be_disabled()
    with panel.acting():
        run.control("pause")
    held[0].continue_()
    expect(panel.button("Resume")).to_be_enabled()
    expect(panel.page.get_by_role("alert")).to_have_count(0)


def test_control_with_a_lost_answer_is_unconfirmed_until_the_run_shows_it(panel):
    run = panel.operator.launch()
    panel.open(run)
    expect(panel.button("Pause")).to_be_enabled()
    panel.page.route(f"**/runs/{run.id}", lambda route: route.abort())
    panel.lose_answer("**/controls/pause")
    panel.button("Pause").click()
    expect(panel.detail.get_by_role("alert")).to_contain_text("Pause is unconfirmed")
    panel.page.unroute(f"**/runs/{run.id}")
    expect(panel.heading).to_contain_text("paused")
    expect(panel.detail.get_by_role("alert")).to_have_count(0)
