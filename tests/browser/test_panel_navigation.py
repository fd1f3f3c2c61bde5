"""Finding a run among many, and finding it again."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def sixty_runs(panel):
    """Only the oldest, issue 1, needs an answer."""
    oldest = panel.operator.launch(issue=1)
    oldest.engine().finish("blocked", "Metres or feet?")
    oldest.reach("failed")
    for issue in range(2, 61):
        panel.operator.accept(issue=issue, repository_id="kite" if issue % 20 else "glider")


@pytest.mark.usefixtures("sixty_runs")
def test_reload_back_and_forward_keep_the_place_and_the_form(panel):
    panel.open()
    panel.choice("Repository").select_option(label="Glider")
    panel.choice("Preset").select_option(label="Codex")
    panel.issue.fill("77")
    panel.button("Older").click()
    panel.row(30).click()
    panel.row(12).click()
    for move, issue in (
        (panel.page.reload, 12),
        (panel.page.go_back, 30),
        (panel.page.go_forward, 12),
    ):
        move()
        expect(panel.heading).to_contain_text(f"Issue {issue} in")
        expect(panel.row(issue)).to_have_attribute("aria-current", "true")
        expect(panel.row(issue)).to_be_in_viewport()
        expect(panel.heading).to_be_in_viewport()
    expect(panel.choice("Repository")).to_have_value("workshop/glider")
    expect(panel.choice("Preset")).to_have_value("codex")
    expect(panel.issue).to_have_value("77")
    panel.button("Newer").click()
    expect(panel.rows.first).to_contain_text("Issue 60 in")


@pytest.mark.usefixtures("sixty_runs")
def test_search_and_filter_cover_every_page_and_survive_a_reload(panel):
    panel.open()
    search = panel.page.get_by_role("searchbox")
    panel.choice("Outcome").select_option(label="needs an answer")
    expect(panel.rows.locator("strong")).to_have_text(["Issue 1 in Kite"])
    search.fill("glider")
    expect(panel.list).to_contain_text("No run matches.")
    panel.choice("Outcome").select_option(label="queued")
    panel.page.reload()
    expect(panel.rows.locator("strong")).to_have_text(
        [f"Issue {n} in Glider" for n in (60, 40, 20)]
    )
    expect(search).to_have_value("glider")


@pytest.mark.usefixtures("sixty_runs", "screen")
def test_keyboard_goes_straight_to_the_run_and_back(panel):
    panel.open()
    panel.row(41).focus()
    for key in ("ArrowDown", "Enter"):
        panel.page.keyboard.press(key)
    expect(panel.heading).to_contain_text("Issue 40 in")
    expect(panel.heading).to_be_in_viewport(ratio=1)
    expect(panel.button("Cancel")).to_be_in_viewport(ratio=1)
    for _ in range(2):
        panel.page.keyboard.press("Tab")
    expect(panel.button("Pause")).to_be_focused()
    panel.page.keyboard.press("Escape")
    expect(panel.row(40)).to_be_focused()
    expect(panel.row(40)).to_be_in_viewport()


def test_runs_address_opens_it_in_view_on_a_phone(panel):
    panel.operator.launch(issue=7)
    panel.open()
    address = panel.row(7).evaluate("link => link.href")
    panel.page.goto("about:blank")
    panel.page.set_viewport_size({"width": 390, "height": 500})
    panel.page.goto(address)
    expect(panel.button("Pause")).to_be_in_viewport()


def test_address_that_leads_nowhere_leaves_a_way_out(panel):
    panel.operator.launch(issue=7)
    panel.page.goto(f"{panel.server.url}#talon?run=gone&outcome=splendid&after=forged")
    expect(panel.detail).to_contain_text("The run cannot be read: no such run")
    panel.button("Newer").click()
    expect(panel.row(7)).to_be_visible()
