import pytest
from playwright.sync_api import expect
from sample_pages import replay_of, visit

from checkout import release
from sample_reports import failed, report_of, report_with
from support import HOSTILE
from talon_conformance._report import pages
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import replay
from talon_conformance._scenario.steps.settings import SetUpHost
from talon_conformance._timeline.moments import Moment, moments_of


def show(page, scenario, moments):
    page.set_content(replay_of(scenario, moments))


def edges(locator):
    box = locator.bounding_box()
    return box["x"], box["x"] + box["width"]


@pytest.fixture
def written(page, cli, tmp_path):
    """Opens the page that a command writes."""

    def run(*words, exits=0, at=""):
        cli(*words, "--html", "page.html", exits=exits)
        page.goto(f"{(tmp_path / 'page.html').as_uri()}#{at}")

    return run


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
    page.locator(".bug > summary").click()
    page.get_by_text("job.status/a").click()
    expect(page.locator("circle.violation")).to_be_visible()


@pytest.mark.releases
def test_wedged_engine_runs_through_the_outage(page, written):
    written("replay", "wedged-engine", "--target", release("0.3.1"), exits=1)
    bar, band = edges(page.locator(".life")), edges(page.locator("rect.fold"))
    assert bar[0] < band[0] < band[1] < bar[1]
    expect(page.locator(".verdict")).to_contain_text("starts at 00:00:00 and lasts 17.5 h")
    expect(page.locator(".gap")).to_have_text("17.5 h with no event, and job 1 still running")


def test_bar_ends_with_its_job_and_not_with_its_last_event(page, world):
    scenario = file.find("wedged-engine")
    scenario.steps.insert(0, SetUpHost(scan_repos=[]))  # or hourly requests would split each gap
    replay(scenario, world)
    show(page, scenario, moments_of(world.trace))
    evicted, running = map(edges, page.locator(".life").all())
    hanging, free = map(edges, page.locator("rect.fold").all())
    assert evicted[0] < hanging[0] < hanging[1] < evicted[1] < free[0] < running[0]
    assert running[1] >= edges(page.locator("svg"))[1]


@pytest.mark.releases
def test_failure_is_at_its_own_time_and_its_cut_list_says_so(page, written):
    clause = "supervision.wedged-evicted"
    cut = f"{clause}/operators_pause_suspends_eviction"
    whole = f"{clause}/only_the_wedged_one_of_three_is_evicted"
    written("run", "--target", release("0.3.1"), "--case", cut, "--case", whole, at=cut)
    expect(page.get_by_text("This list shows only")).to_be_visible()
    expect(page.locator(".gap").first).to_contain_text("events left out")
    expect(page.locator(".life")).to_have_count(1)
    page.goto(f"{page.url.partition('#')[0]}#{whole}")
    expect(page.locator(f'[id="{whole}"] .violation time')).to_have_text("02:03:00")
    expect(page.get_by_text("This list shows only")).to_have_count(1)


def test_full_list_of_an_older_report_does_not_pass_for_whole(page, tmp_path):
    case = failed("job.status/a", "a fault")
    case.failure.timeline = [Moment(at=0, lane="host", kind="event", label="boots")] * 61
    visit(page, tmp_path, pages.render("report.html", report=report_with([case])))
    page.locator(".bug > summary").click()
    page.locator(".case > summary").click()
    expect(page.get_by_text("The last 61 events.")).to_be_visible()


@pytest.mark.releases
def test_warnings_are_in_view(page, written):
    written("replay", "corrupt-registry", "--target", release("0.3.1"), exits=1)
    expect(page.locator(".verdict")).to_contain_text("no error, and 2 warnings")
    expect(page.locator(".moments .warning:visible")).to_have_count(2)
    expect(page.locator(".moments .event:visible")).to_have_count(0)
    page.locator(".verdict dd", has_text="WARNING").get_by_role("button").press("Enter")
    expect(page.locator(".moments .warning summary").first).to_be_focused()


def test_replay_in_which_nothing_shows_leads_with_that(page, written):
    written("replay", "wedged-engine")
    assert page.locator("main").inner_text().startswith("The incident is not reproduced.\n")
    assert page.title().startswith("The incident is not reproduced.")
    account = page.get_by_text(file.find("wedged-engine").account)
    assert account.bounding_box()["y"] > page.locator(".chart").bounding_box()["y"]


def test_each_agent_has_its_own_lanes(page, talon, world):
    talon.claim()
    world.add_agent("Twin", beside=talon.agent).boot()
    show(page, file.find("corrupt-registry"), moments_of(world.trace))
    names = [f"{lane} ({agent})" for agent in ("Kite", "Twin") for lane in ("host", "feature")]
    expect(page.locator(".names div")).to_have_text([*names, "job 1"])
