import pytest
from playwright.sync_api import expect
from sample_pages import LOST, matrix_of, mixed_report, visit

from sample_reports import PROMISE, failed, report_with
from talon_conformance import catalogue

PHONE = {"width": 390, "height": 800}


@pytest.fixture
def two_targets(page, tmp_path):
    other = report_with([failed(LOST, "a late signal")], name="other")
    visit(page, tmp_path, matrix_of([mixed_report(), other]))
    return page.get_by_role("row", name="escalation").get_by_role("button", name="1 of 1 fails")


def by_touch(cell):
    cell.scroll_into_view_if_needed()
    box, session = cell.bounding_box(), cell.page.context.new_cdp_session(cell.page)
    point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    session.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


WAYS = {
    "click": lambda cell: cell.click(),
    "touch": by_touch,
    "enter": lambda cell: cell.press("Enter"),
    "space": lambda cell: cell.press("Space"),
}


@pytest.mark.parametrize("way", WAYS)
def test_failing_cell_gives_its_promise_cause_and_rerun(page, two_targets, way):
    WAYS[way](two_targets.last)
    dialog = page.get_by_role("dialog", name="cancel.escalation on other 1")
    requirement = catalogue.CLAUSES["cancel.escalation"].requirement
    for said in (requirement, PROMISE.text, "a late signal", f"run --case {LOST}"):
        expect(dialog.get_by_text(said).first).to_be_in_viewport()


def test_cell_has_an_address_and_gives_the_focus_back(page, two_targets):
    two_targets.first.press("Enter")
    page.keyboard.press("Escape")
    expect(two_targets.first).to_be_focused()
    two_targets.first.press("Enter")
    page.reload()
    expect(page.get_by_role("dialog")).to_contain_text("no signal")
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_filter_keeps_the_clauses_on_which_targets_differ(page, tmp_path):
    mended = mixed_report()
    next(case for case in mended.cases() if case.id == LOST).status = "passed"
    visit(page, tmp_path, matrix_of([mixed_report(), mended]))
    page.get_by_label("Show").select_option("differing")
    expect(page.locator("tbody th:visible")).to_have_text(["cancel.escalation"])


def test_columns_name_their_targets(page, tmp_path):
    reports = [mixed_report(version=version) for version in "12344"]
    visit(page, tmp_path, matrix_of(reports, ["a", "b", "c", "../before", "../after"]))
    names = [f"feature {it}" for it in ("1", "2", "3", "4 (../before)", "4 (../after)")]
    expect(page.get_by_role("columnheader")).to_have_text(["Clause", *names])


def test_clause_column_stays_while_the_matrix_scrolls_on_a_phone(page, tmp_path):
    page.set_viewport_size(PHONE)
    visit(page, tmp_path, matrix_of([mixed_report(version=str(n)) for n in range(19)]))
    row = page.get_by_role("row", name="escalation")
    row.get_by_role("button").last.focus()
    expect(row.get_by_role("button").last).to_be_in_viewport(ratio=0.9)
    expect(row.get_by_role("button").first).not_to_be_in_viewport()
    expect(row.get_by_role("rowheader")).to_be_in_viewport(ratio=1)


def test_phone_says_that_columns_are_out_of_sight(page, tmp_path):
    visit(page, tmp_path, matrix_of([mixed_report(version=str(n)) for n in range(3)]))
    hint = page.get_by_text("Scroll the table sideways")
    expect(hint).to_be_hidden()
    page.set_viewport_size(PHONE)
    expect(hint).to_be_in_viewport()


def test_total_is_of_the_clauses_that_ran(page, tmp_path):
    part = mixed_report()
    part.clauses = [it for it in part.clauses if it.id in ("package.tools", "job.status")]
    visit(page, tmp_path, matrix_of([mixed_report(), part]))
    expect(page.locator("tfoot td")).to_have_text(["1 of 5", "1 of 2 run"])
