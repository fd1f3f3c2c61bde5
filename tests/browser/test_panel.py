"""What the panel says of runs, to whom, and how it looks."""

import json

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from checkout import ROOT
from demo.engines import ENDINGS, play
from talon_conformance.operating import BATCH

MARKUP = "<img src=x onerror=alert(1)>"


def play_demo(panel, *issues):
    panel.world.engine.on_start = lambda engine: play(panel.world, engine)
    runs = [panel.operator.accept(issue=issue) for issue in issues]
    panel.world.advance(40 * len(issues))
    return runs


def test_list_tells_the_demos_endings_apart(panel):
    expected = {
        2: ("failed", "killed"),
        3: ("completed", "Opened pull request"),
        4: ("result unknown", "no summary"),
        5: ("failed", "exited with code 1"),
        6: ("needs an answer", "Which kite"),
        7: ("needs an answer", "metres"),
        8: ("completed", "Opened pull request"),
        9: ("failed", "The tests still fail"),
        10: ("completed", "Standard"),
        1: ("running", "Standard"),
    }
    assert {issue % 10 for issue in expected} == ENDINGS.keys()
    play_demo(panel, *expected)
    panel.open()
    for issue, (outcome, words) in expected.items():
        expect(panel.row(issue).locator(".talon-badge")).to_have_text(outcome)
        expect(panel.row(issue)).to_contain_text(words)
    panel.row(9).click()
    expect(panel.detail.locator(".talon-alert")).to_contain_text("The tests still fail")
    expect(panel.page.get_by_text("succeeded")).to_have_count(0)


def test_waiting_rows_say_what_they_are_and_why_they_wait(panel):
    panel.operator.launch(BATCH)
    panel.open()
    choices = {11: ("Kite", "Codex"), 12: ("Glider", "Thorough"), 13: ("Glider", "Standard")}
    for issue, (repository, preset) in choices.items():
        panel.choice("Repository").select_option(label=repository)
        panel.choice("Preset").select_option(label=preset)
        panel.launch(issue)
    for issue, (repository, preset) in choices.items():
        for words in (repository, preset, "queued", "Every worker is busy."):
            expect(panel.row(issue)).to_contain_text(words)
    panel.row(12).click()
    panel.button("Cancel").click()
    panel.button("Yes, cancel it").click()
    expect(panel.rows.locator(".talon-badge")).to_have_text(
        ["queued", "cancelled", "queued", "running"]
    )
    expect(panel.rows.last).to_contain_text("Batch Spring in Kite")


def test_pull_request_and_artifacts(panel):
    run = panel.operator.launch(issue=8)
    run.engine().finish(pull=(pull := run.engine().open_pull()))
    run.reach("succeeded")
    panel.open(run)
    link = panel.detail.get_by_role("link", name="Pull request")
    expect(link).to_have_attribute("href", pull.url)
    with panel.page.expect_download() as download:
        panel.button("Talon result").click()
    assert json.loads(download.value.path().read_bytes())["disposition"] == "completed"


@pytest.mark.parametrize("status", ["blocked", "failed"])
def test_markup_stays_text(panel, status):
    panel.operator.console.setup.catalog["repositories"][0]["display_name"] = MARKUP
    run = panel.operator.boot().launch()
    run.engine().finish(status, MARKUP)
    run.reach("failed")
    panel.open(run)
    reason = panel.rows.locator(".talon-reason")
    for place in (panel.choice("Repository"), panel.heading, reason, panel.log):
        expect(place).to_contain_text(MARKUP)
    expect(panel.page.locator("img")).to_have_count(0)


def test_host_without_a_catalog_says_so_and_recovers(panel):
    panel.operator.console.setup.catalog_version = None
    panel.operator.boot()
    panel.open()
    alerts = panel.page.get_by_role("alert")
    expect(alerts).to_contain_text(["catalog cannot be read", "cannot be listed"])
    with panel.acting():
        panel.operator.console.setup.catalog_version = "1.3.0"
        panel.operator.boot()
    expect(panel.button("Launch")).to_be_visible()
    expect(panel.list).to_contain_text("No runs yet.")


def test_read_only_operator_is_offered_nothing_that_would_be_refused(panel):
    run = panel.operator.launch()
    run.engine().print("Planning\n")
    panel.open(run)
    expect(panel.button("Pause")).to_be_visible()
    panel.log_in("watcher")
    with panel.page.expect_response(f"**/runs/{run.id}"):
        panel.rows.click()
    expect(panel.log).to_have_text("Planning")
    expect(panel.page.get_by_text("You may watch runs here")).to_be_visible()
    expect(panel.page.get_by_role("button")).to_have_text(
        ["Back to the list", "Download the whole log"]
    )


def test_second_tenant_sees_nothing_of_the_first(panel):
    run = panel.operator.launch(issue=7)
    panel.open()
    panel.page.route("**/runs?unless*", lambda route: route.abort(), times=1)
    panel.submit(41)
    expect(panel.messages).to_contain_text("unconfirmed")
    panel.log_in("globex")
    expect(panel.choice("Repository")).to_have_text("Sail")
    expect(panel.issue).to_have_value("")
    panel.launch(7)
    expect(panel.rows).to_contain_text(["Every worker is busy."])
    panel.open(run)
    expect(panel.detail.get_by_role("alert").first).to_contain_text("no such run")
    expect(panel.rows).to_have_count(1)
    expect(panel.page.locator(".talon")).not_to_contain_text("Kite")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_view_has_a_violation_or_scrolls_sideways(panel, screen, scheme):
    page = panel.page

    def check(view):
        name = f"panel-{view}-{screen['width']}-{scheme}.png"
        page.screenshot(path=ROOT / "build" / "screenshots" / name, full_page=True)
        found = Axe().run(page)
        assert found.violations_count == 0, found.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]

    asking, *_, running, _ = play_demo(panel, 7, 8, 9, 4, 1, 12)
    page.emulate_media(color_scheme=scheme)
    panel.open(asking)
    expect(panel.log).to_contain_text("metres")
    check("asking")
    panel.open(running)
    panel.submit(1)
    expect(panel.messages).to_contain_text("under way")
    panel.button("Cancel").click()
    expect(page.get_by_role("alertdialog")).to_be_visible()
    check("warnings")
    page.context.set_offline(True)
    expect(page.get_by_text("Stale", exact=True)).to_have_count(3)
    check("stale")
