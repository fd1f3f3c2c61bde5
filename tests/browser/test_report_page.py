import re

import pytest
from playwright.sync_api import expect
from sample_pages import LOST, SLOW, failed, mixed_report, report_with, visit

from compatibility.record import RECORDS
from talon_conformance import catalogue
from talon_conformance._report import pages, stored


@pytest.fixture
def show(page, tmp_path):
    return lambda report: visit(page, tmp_path, pages.render("report.html", report=report))


def case(page, case_id):
    return page.locator(f'[id="{case_id}"]')


def test_failures_are_grouped_by_clause_and_cause_with_their_reasons(page, show):
    show(mixed_report())
    causes = case(page, "job.status").locator(".cause")
    expect(causes.locator(".reason")).to_have_text(["observed a delay", "observed another status"])
    expect(causes.first.locator("summary")).to_have_text([SLOW, "job.status/slower"])
    expect(causes.first.locator(".reason")).to_be_in_viewport()
    expect(case(page, "history.empty")).to_contain_text("Known: Always.")


def test_clause_table_is_on_the_first_screen_and_leads_to_the_failures(page, show):
    show(report_with([failed(f"{it}/case", it) for it in catalogue.CLAUSES]))
    expect(page.get_by_role("row").nth(1)).to_be_in_viewport()
    page.get_by_role("link", name="ci.rulesets", exact=True).click()
    expect(case(page, "ci.rulesets").locator(".reason")).to_be_in_viewport()


def test_counts_have_units_and_add_up(page, show):
    show(mixed_report())
    expect(page.locator(".verdict strong")).to_contain_text("4 failed cases in 2 clauses decide")
    expect(page.locator(".verdict dd")).to_have_text(
        [
            "5 failed (4 decide the verdict, 1 only under --strict), 1 known-failure, 2 passed, "
            "1 not-applicable; 9 in all",
            "2 failed (2 decide the verdict), 1 known-failure, 1 passed, "
            "1 not-applicable; 5 in all",
        ]
    )
    headings = " ".join(page.locator("section h2").all_inner_texts())
    assert re.findall(r"(\d+) cases? in", headings) == ["4", "1", "1", "2", "1"]
    expect(case(page, "job.status").locator("h3")).to_contain_text("3 of its 4 failed cases")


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
def test_filter_by_words(page, show, words, found):
    show(mixed_report())
    page.get_by_label("Filter").fill(words)
    expect(page.locator(".case > summary:visible")).to_have_text(found)
    expect(page.locator("h3:visible")).to_have_count(len(found))
    expect(page.get_by_role("status")).to_have_text(f"{len(found)} of 9 cases shown")


def test_filter_by_outcome_gives_way_to_a_link(page, show):
    show(mixed_report())
    page.get_by_label("Show").select_option(label="Known failures (1)")
    expect(page.locator(".case > summary:visible")).to_have_text(["history.empty/old"])
    page.get_by_role("link", name="cancel.escalation").click()
    expect(case(page, LOST)).to_be_in_viewport()


def test_opened_case_has_an_address_that_opens_it_again(page, show):
    show(mixed_report())
    page.get_by_text(SLOW, exact=True).click()
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    expect(page.locator(".case[open]")).to_have_id(SLOW)
    expect(page.locator("circle.violation")).to_be_in_viewport()


def test_case_that_passed_has_an_address_too(page, show):
    show(mixed_report())
    page.goto(f"{page.url}#package.tools/sound")
    expect(case(page, "package.tools/sound")).to_be_in_viewport()


def test_one_cause_in_many_clauses_is_told_at_the_top(page, show):
    show(report_with([failed(f"{it}/case", "no boot") for it in list(catalogue.CLAUSES)[:30]]))
    expect(page.get_by_text("30 cases in 30 clauses fail alike")).to_be_in_viewport()


def test_of_a_thousand_timelines_only_the_opened_one_is_built(page, show):
    show(report_with([failed(f"job.status/case_{n}", f"fault {n}") for n in range(1000)]))
    expect(page.locator(".case")).to_have_count(1000)
    expect(page.locator(".timeline > *")).to_have_count(0)
    for _ in ("open", "close", "open"):
        page.get_by_text("job.status/case_777", exact=True).click()
    expect(page.locator(".moments .violation")).to_contain_text("fault 777")
    expect(page.locator("svg")).to_have_count(1)


def test_report_of_the_first_release_shows_its_timelines(page, show):
    report = stored.read(RECORDS / "d2691dd" / "report.json")
    show(report)
    known = next(it for it in report.cases() if it.failure)
    case(page, known.id).locator("summary").click()
    expect(page.locator(".moments details")).to_have_count(len(known.failure.timeline))
    expect(page.locator("circle.violation")).to_be_visible()
