from playwright.sync_api import expect

from support import HOSTILE, report_of
from talon_conformance._report import pages
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import replay
from talon_conformance._timeline.moments import Moment, moments_of


def show(page, scenario, moments):
    about = {"who": "a feature", "conclusion": "The incident shows.", "broken": scenario.clauses}
    page.set_content(pages.render("replay.html", scenario=scenario, moments=moments, **about))


def test_twenty_three_days(page, world):
    scenario = file.find("silent-dispatch-23-days")
    del scenario.steps[1]  # without the opt-in, the reference has nothing to dispatch to either
    replay(scenario, world)
    show(page, scenario, moments_of(world.trace))
    expect(page.locator("circle.violation")).to_have_count(23)
    expect(page.locator("rect.fold")).to_have_count(23)
    page.locator("circle.violation").nth(9).click()
    expect(page.locator("details[open]")).to_contain_text("day 10")
    expect(page.locator("details[open] pre")).to_be_in_viewport()


def test_ten_thousand_events(page):
    lanes = ["host", "feature", "GitHub"]
    moments = [
        Moment(
            at=n + n // 1000 * 9999,
            lane=[*lanes, f"job {n // 250}"][n % 4],
            kind="event",
            label=HOSTILE,
        )
        for n in range(10_000)
    ]
    moments[7777] = Moment(at=moments[7777].at, lane="story", kind="violation", label="Lost")
    show(page, file.find("corrupt-registry"), moments)
    expect(page.locator("circle.violation")).to_be_in_viewport()
    assert page.locator("circle").count() < 1000
    page.locator("circle.event").nth(200).click()
    expect(page.locator("details[open]")).to_contain_text("<script>alert(1)</script>")


def test_failed_case_of_a_report_opens_its_timeline(page):
    page.set_content(pages.render("report.html", report=report_of({"a": "failed"}, HOSTILE)))
    expect(page.locator("svg")).to_be_hidden()
    page.get_by_text("job.status/a").click()
    expect(page.locator("circle.violation")).to_be_visible()
