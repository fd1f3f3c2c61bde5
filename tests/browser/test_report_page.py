import pytest
from playwright.sync_api import expect
from sample_pages import LOST, SLOW, mixed_report, visit

from compatibility.record import RECORDS
from sample_reports import failed, report_with
from talon_conformance import catalogue
from talon_conformance._report import pages, stored


@pytest.fixture
def show(page, tmp_path):
    return lambda report: visit(page, tmp_path, pages.render("report.html", report=report))


def case(page, case_id):
    return page.locator(f'[id="{case_id}"]')


def open_case(page, case_id):
    page.locator(".bug", has=case(page, case_id)).locator("> summary").click()
    case(page, case_id).locator("> summary").click()


def test_bugs_come_first_and_the_most_harmful_leads(page, show):
    cases = [failed(f"{it.id}/case", it.id, harm=it.harm) for it in catalogue.CLAUSES.values()]
    show(report_with(cases))
    expect(page.locator(".bug .harm").first).to_have_text("leak")
    expect(page.locator(".bug > summary").nth(4)).to_be_in_viewport()
    page.keyboard.press("Tab")
    expect(page.get_by_label("Filter")).to_be_focused()


def test_bug_opens_its_requirement_its_cases_and_its_command(page, show):
    show(mixed_report())
    (bug := page.locator(".bug", has=case(page, SLOW))).locator("> summary").click()
    expect(bug.locator(".case > summary")).to_have_count(4)
    expect(bug.get_by_text(f"run --bug {bug.get_attribute('id')}")).to_be_visible()
    bug.get_by_role("link", name="job.status", exact=True).click()
    expect(case(page, "job.status").get_by_text("passed sound")).to_be_in_viewport()


def test_counts_have_units_and_add_up(page, show):
    show(mixed_report())
    expect(page.locator(".verdict strong")).to_contain_text("breaks a promise (2 bugs)")
    expect(page.locator(".verdict dd")).to_have_text(
        [
            "3 wrong-answer; 3 in all",
            "5 failed (4 make the run fail, 1 only under --strict), 1 known-failure, 2 passed, "
            "1 not-applicable; 9 in all",
            "2 failed (2 make the run fail), 1 known-failure, 1 passed, 1 not-applicable; 5 in all",
        ]
    )
    expect(page.locator("h2 [data-counts]")).to_have_text(["2 bugs", "1 bug", "5 clauses"])


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("NO signal observed", [LOST]),
        ("slower", ["job.status/slower"]),
        ("job.status taste", ["job.status/strict"]),
        ("always.", ["history.empty/old"]),
        ("nothing-has-this", []),
    ],
)
def test_filter_counts_and_shows_its_matches(page, show, words, found):
    show(mixed_report())
    page.get_by_label("Filter").fill(words)
    expect(page.locator(".case:not([hidden]) > summary")).to_have_text(found)
    counts = f"{len(found)} of 3 bugs, {len(found)} of 6 failed cases"
    expect(page.get_by_role("status")).to_contain_text(counts)
    marked = [it.lower() for it in page.locator(".bug mark:visible").all_inner_texts()]
    assert marked == words.lower().split() * len(found)
    for count in page.locator(":is(h2, .bug) [data-counts]:visible").all_inner_texts():
        assert count.startswith("1 of ")


def test_filter_by_section_gives_way_to_a_link(page, show):
    show(mixed_report())
    page.get_by_label("Show").select_option(label="Known failures")
    expect(page.locator(".bug .title:visible")).to_have_text(["Always."])
    page.goto(f"{page.url}#{LOST}")
    expect(case(page, LOST)).to_be_in_viewport()


@pytest.mark.parametrize("case_id", [LOST, "package.tools/sound"])
def test_link_to_a_case_lands_with_its_requirement_and_level(page, show, screen, case_id):
    show(mixed_report())
    page.goto(f"{page.url}#{case_id}")
    shown = page.locator(".case[open], .clause[open]")
    requirement = catalogue.CLAUSES[case_id.partition("/")[0]].requirement
    for part in (case(page, case_id), shown.get_by_text(requirement), shown.get_by_text("must")):
        expect(part.first).to_be_in_viewport()


def test_opened_case_has_an_address_that_opens_it_again(page, show):
    show(mixed_report())
    open_case(page, SLOW)
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    expect(page.locator(".case[open]")).to_have_id(SLOW)
    expect(page.locator("circle.violation")).to_be_in_viewport()


def test_one_crash_in_many_clauses_is_one_bug(page, show):
    show(report_with([failed(f"{it}/case", "died") for it in list(catalogue.CLAUSES)[:30]]))
    expect(page.locator(".bug > summary")).to_contain_text(["30 failed cases"])


def test_of_a_thousand_timelines_only_the_opened_one_is_built(page, show):
    show(report_with([failed(f"job.status/case_{n}", f"fault {n}") for n in range(1000)]))
    expect(page.locator(".case")).to_have_count(1000)
    expect(page.locator(".timeline > *")).to_have_count(0)
    page.locator(".bug > summary").click()
    for _ in ("open", "close", "open"):
        page.get_by_text("job.status/case_777", exact=True).click()
    expect(page.locator(".moments .violation")).to_contain_text("fault 777")
    expect(page.locator("svg")).to_have_count(1)


def test_report_of_the_first_release_shows_its_timelines(page, show):
    report = stored.read(RECORDS / "d2691dd" / "report.json")
    show(report)
    known = next(it for it in report.cases() if it.failure)
    open_case(page, known.id)
    expect(page.locator(".moments details")).to_have_count(len(known.failure.timeline))
    expect(page.locator("circle.violation")).to_be_visible()
