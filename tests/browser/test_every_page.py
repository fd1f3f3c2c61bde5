"""What holds for each page that a command writes, on a desktop and a phone, light and dark."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from sample_pages import SLOW, matrix_of, mixed_report, replay_of, visit

from checkout import ROOT
from support import HOSTILE
from talon_conformance._bisect.revisions import Revision
from talon_conformance._bisect.search import Change
from talon_conformance._diff.cases import Difference
from talon_conformance._diff.causes import causes_of
from talon_conformance._diff.comparison import Comparison
from talon_conformance._diff.showing import ComparisonView
from talon_conformance._rehearse.findings import Answer, Finding, Prerequisite
from talon_conformance._report import pages
from talon_conformance._report.matrix import Matrix, ScenarioRow
from talon_conformance._scenario.file import Scenario
from talon_conformance._timeline.moments import Moment

AWKWARD = f"{HOSTILE} {'unbroken' * 20}"
SCENARIO = Scenario(AWKWARD, ["supervision.wedged-evicted"], [], AWKWARD)
KINDS = ("event", "story", "trouble", "violation")
MOMENTS = [
    Moment(at=n * 4e4, lane=lane, kind=KINDS[n % 4], label=AWKWARD, agent=f"{'Long' * 9}{n % 2}")
    for n, lane in enumerate(["host", "feature", "job 1", "story", "GitHub"] * 5)
]
SMALLEST_TEXT_PX = """Math.min(...[...document.querySelectorAll("main *")]
  .filter((it) => it.checkVisibility() && !it.matches("title") && it.firstChild?.nodeValue)
  .map((it) => parseFloat(getComputedStyle(it).fontSize) * (it.getScreenCTM?.().a ?? 1)))"""


def report(page, directory):
    visit(page, directory, pages.render("report.html", report=mixed_report(AWKWARD)))
    page.locator(".bug > summary", has_text="job.status").click()
    page.locator(f'[id="{SLOW}"] > summary').click()
    expect(page.locator(".chart")).to_be_visible()


def incident(page, directory):
    visit(page, directory, replay_of(SCENARIO, MOMENTS))


def no_incident(page, directory):
    visit(page, directory, replay_of(SCENARIO, MOMENTS[:3]))


def matrix(page, directory):
    reports = [mixed_report(AWKWARD, version=str(n)) for n in range(18)]
    visit(page, directory, matrix_of([*reports, mixed_report(name=HOSTILE)]))


def matrix_cell(page, directory):
    matrix(page, directory)
    page.get_by_role("button", name="4 of 5 fail").first.click()


def scenario_cell(page, directory):
    row = ScenarioRow(name=AWKWARD, title=AWKWARD, outcomes=["shows"], details=[AWKWARD])
    table = Matrix(targets=[mixed_report().target], clauses=[], scenarios=[row])
    visit(page, directory, pages.render("matrix.html", matrix=table, reports=[]))
    page.get_by_role("button", name="shows").click()
    expect(page.get_by_role("dialog")).to_be_visible()


def bisect(page, directory):
    found = {
        "line": [Revision(f"{number} {AWKWARD}", "") for number in range(5)],
        "outcomes": {0: "passes", 2: "fails", 4: "fails"},
        "skipped": {1: AWKWARD},
        "change": Change(0, 2),
    }
    found |= {"what": AWKWARD, "conclusion": AWKWARD, "command": AWKWARD}
    visit(page, directory, pages.render("bisect.html", **found))
    expect(page.locator("tr.first")).to_contain_text("It fails.")


def rehearse(page, directory):
    wrong = [Finding(directory, "pipeline_mode", AWKWARD)]
    answers = [
        Answer("Emma", "would not dispatch", AWKWARD, wrong, wrong, moments=MOMENTS),
        Answer("Nell", "would dispatch", prerequisites=[Prerequisite("a grant", "!security-list")]),
    ]
    values = {"answers": answers, "is_good": False, "conclusion": "1 of 2 would dispatch."}
    visit(page, directory, pages.render("rehearse.html", **values))
    page.get_by_text("Timeline of Emma").click()
    expect(page.locator(".chart")).to_be_visible()


def diff(page, directory):
    causes = causes_of({SLOW: [Difference("answer", AWKWARD, "outcome", 1, old="ok", new="error")]})
    found = Comparison(4, causes, causes, [], {"passed → failed": [SLOW]})
    visit(page, directory, ComparisonView(found, "old → new", [AWKWARD], ["diff"]).html())
    page.locator("summary").first.click()
    expect(page.get_by_text("diff --all --case").first).to_be_visible()
    bar, whole = (page.locator(it).first.bounding_box() for it in (".reach span", ".reach"))
    assert bar["width"] == whole["width"] / 4


def serious_violations(page):
    found = Axe().run(page).response["violations"]
    serious = [it for it in found if it["impact"] in ("serious", "critical")]
    return [(it["id"], it["nodes"][0]["html"]) for it in serious]


def overlapping_chart_texts(page):
    boxes = [it.bounding_box() for it in page.locator(".chart text:visible").all()]
    return [
        (a, b)
        for a in boxes
        for b in boxes
        if a is not b and a["y"] == b["y"] and a["x"] <= b["x"] < a["x"] + a["width"]
    ]


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize(
    "opened",
    [report, incident, no_incident, matrix, matrix_cell, scenario_cell, bisect, rehearse, diff],
)
def test_page_is_readable_and_accessible(page, tmp_path, opened, width):
    page.set_viewport_size({"width": width, "height": 800})
    opened(page, tmp_path)
    assert "<script>alert(1)</script>" in page.locator("main").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    for part in page.locator(".scrolls:not(.matrix), dialog[open]").all():
        assert part.evaluate("(it) => it.scrollWidth - it.clientWidth") == 0
    assert page.evaluate(SMALLEST_TEXT_PX) >= 12
    assert overlapping_chart_texts(page) == []
    for label in page.locator(".moments .label:visible").all():
        assert label.bounding_box()["width"] >= 300
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=ROOT / "build/screenshots" / f"{opened.__name__}-{width}-{scheme}.png")
        assert serious_violations(page) == []
