"""A warning lasts as long as its cause, and the form launches only what was typed."""

import pytest
from playwright.sync_api import expect

LAUNCH = "**/runs?unless_active=*"


def test_issue_must_be_one_number(panel):
    panel.open()
    posts = panel.posts()
    for typed in ("12, 13", "12 13", "1e3", "1.0", "-4", "0", "12a", "2147483648"):
        panel.issue.fill("")
        panel.issue.press_sequentially(typed)
        panel.issue.press("Enter")
        expect(panel.page.get_by_role("alert")).to_contain_text("one issue")
    assert posts == []
    panel.submit(" #12 ")
    expect(panel.heading).to_contain_text("Issue 12 in")
    expect(panel.page.get_by_role("alert")).to_have_count(0)


def test_warning_of_a_run_under_way_ends_with_that_run(panel):
    run = panel.operator.launch(issue=7)
    panel.open()
    panel.page.get_by_role("searchbox").fill("something else")
    panel.submit(7)
    expect(panel.messages).to_contain_text("under way")
    with panel.acting():
        run.engine().finish()
    expect(panel.messages).to_contain_text("Issue 7 in Kite was not launched. Its earlier run has")
    expect(panel.button("Launch a second run")).to_have_count(0)


def test_no_word_of_an_outage_outlasts_it(panel):
    finished = panel.operator.launch(issue=6)
    finished.engine().finish()
    finished.reach("succeeded")
    run = panel.operator.launch(issue=7)
    run.engine().print("Planning\n")
    panel.open(run)
    expect(panel.log).to_have_text("Planning")
    outage = panel.page.get_by_text("cannot be reached")
    panel.page.context.set_offline(True)
    panel.submit(8)
    panel.button("Pause").click()
    panel.button("Download the whole log").click()
    expect(outage).to_have_count(6)
    panel.page.context.set_offline(False)
    expect(outage).to_have_count(0)
    expect(panel.detail).to_contain_text("Pause has not taken effect")
    expect(panel.messages).to_contain_text("has no such run")
    panel.row(6).click()
    expect(panel.button("Talon result")).to_be_visible()
    panel.page.context.set_offline(True)
    panel.button("Talon result").click()
    expect(panel.detail).to_contain_text("The download failed")
    panel.page.context.set_offline(False)
    expect(outage).to_have_count(0)


def test_form_appears_when_the_catalog_can_be_reached(panel):
    panel.page.route("**/catalog", lambda route: route.abort())
    panel.open()
    expect(panel.page.get_by_role("alert")).to_contain_text("catalog cannot be read")
    panel.page.unroute("**/catalog")
    expect(panel.button("Launch")).to_be_visible()


@pytest.mark.parametrize("is_watched", [True, False], ids=["watched", "unseen"])
def test_launch_after_a_lost_answer_and_a_cancel_is_a_new_run(panel, is_watched):
    panel.page.clock.install()
    panel.open()
    expect(panel.button("Launch")).to_be_visible()
    if not is_watched:
        panel.page.clock.pause_at(panel.page.evaluate("Date.now()") / 1000 + 1)
    panel.lose_answer(LAUNCH)
    panel.submit(7)
    expect(panel.messages).to_contain_text("answer was lost" if is_watched else "unconfirmed")
    with panel.acting():
        [lost] = panel.operator.listed()
        panel.operator.post(f"/runs/{lost}/controls/cancel", {})
    if is_watched:
        expect(panel.messages).to_be_empty()
    panel.submit(7)
    expect(panel.messages).to_have_text("Issue 7 in Kite was launched.")
    assert panel.run_count() == 2
