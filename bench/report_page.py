"""How soon a browser shows a report with many failures, beside one with few."""

import itertools
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from bench.figures import figure
from talon_conformance import catalogue
from talon_conformance._report import pages
from talon_conformance._report.model import CaseResult, ClauseResult, Failure, Report
from talon_conformance._selection import Selection
from talon_conformance._timeline.moments import Moment
from talon_conformance.targets.identity import TargetIdentity

_FEW, _MANY, _ROUNDS = 10, 1000, 9
_FIRST_PAINT_MS = """new Promise((resolve) =>
  new PerformanceObserver((seen) => {
    const [paint] = seen.getEntriesByName("first-contentful-paint");
    if (paint) resolve(paint.startTime);
  }).observe({ type: "paint", buffered: true }))"""


def _failed_case(clause_id: str, number: int) -> CaseResult:
    """With a cause of its own, and a log and a timeline as long as a report keeps."""
    said = f"the job of issue {number} to be complete, as talon_status gives it after a restart"
    timeline = [
        Moment(at=n, lane=lane, kind="event", label=said, detail=said * 4, number=n + 1)
        for n, lane in enumerate(["host", "feature", "job 1"] * 20)
    ]
    failure = Failure(expected=said, observed=said, rerun=said, log=[said] * 40, timeline=timeline)
    case_id = f"{clause_id}/case_{number}"
    return CaseResult(id=case_id, status="failed", message=said, failure=failure)


def report_with(failures: int) -> Report:
    clauses = [
        ClauseResult(id=it.id, profile=it.profile, level=it.level, cases=[])
        for it in catalogue.CLAUSES.values()
    ]
    for number, clause in zip(range(failures), itertools.cycle(clauses)):
        clause.cases.append(_failed_case(clause.id, number))
    return Report(
        kit="",
        target=TargetIdentity(name="feature", version="1", digest=""),
        host="simulated",
        seed=0,
        contract=catalogue.LATEST_CONTRACT,
        strict=False,
        selection=Selection(),
        clauses=clauses,
    )


def _first_paint_ms(browser: Browser, path: Path) -> float:
    with browser.new_page() as page:
        # Starting the page's process takes longer than either paint, and would hide their ratio.
        (blank := path.with_name("blank.html")).write_text("<p>Ready")
        page.goto(blank.as_uri())
        page.evaluate(_FIRST_PAINT_MS)
        page.goto(path.as_uri())
        return float(page.evaluate(_FIRST_PAINT_MS))


def first_paint() -> None:
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        sys.exit("report-page needs chromium on PATH")
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        paths = {count: Path(directory, f"{count}.html") for count in (_FEW, _MANY)}
        for count, path in paths.items():
            path.write_text(
                pages.render("report.html", report=report_with(count)), encoding="utf-8"
            )
        quiet = ["--disable-background-networking", "--disable-component-update"]
        with playwright.chromium.launch(executable_path=chromium, args=quiet) as browser:
            # In turns, so that both meet the same load.
            rounds = [
                {n: _first_paint_ms(browser, it) for n, it in paths.items()} for _ in range(_ROUNDS)
            ]
    medians = {count: statistics.median(it[count] for it in rounds) for count in paths}
    for count, median in medians.items():
        figure(f"first paint of a report with {count} failures", median, "ms")
    figure(
        "first paint, many failures over few", medians[_MANY] / medians[_FEW], "times", at_most=2
    )
