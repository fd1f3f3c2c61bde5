"""An extension applies only to a target that offers it, and is shown apart."""

import pytest

from mutants.judge import PACKAGE, edited_copy
from sample_reports import report_of
from talon_conformance import catalogue
from talon_conformance._report import listing, pages
from talon_conformance._report.matrix import Matrix
from talon_conformance._report.model import CaseResult, ClauseResult
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection
from talon_conformance.cli import common

TRIGGERS = catalogue.EXTENSIONS["triggers"]
CASE = "triggers.ending/exit[zero]"
OFFERING = """
_tools = TalonCoordinatorFeature.get_tools
TalonCoordinatorFeature.get_tools = lambda self: [
    it for it in _tools(self) if "trigger" not in it.name or it.name in {!r}
]
"""


def judged(addition):
    with edited_copy({"feature.py": (PACKAGE / "feature.py").read_text() + addition}) as target:
        report = runner.run(RunOptions(target=target, selection=Selection(cases=[CASE])), [CASE])
    (case,) = report.cases()
    return case.status, bool(report.deciding_failures())


@pytest.mark.parametrize(
    ("tools", "outcome"),
    [
        ([], ("not-applicable", False)),
        (["talon_trigger_bind"], ("failed", True)),
        (TRIGGERS.tools, ("passed", False)),
    ],
    ids=["none", "one", "all"],
)
def test_any_of_its_tools_makes_it_a_must(tools, outcome):
    assert judged(OFFERING.format(tools)) == outcome


CRASHING = """
_initialize = TalonCoordinatorFeature.initialize
async def initialize(self):
    await _initialize(self)
    assert "allow_triggers" not in open(self.agent.talon_config["config_path"]).read()
TalonCoordinatorFeature.initialize = initialize
"""


@pytest.mark.parametrize("crash", ["TalonCoordinatorFeature.initialize = None", CRASHING])
def test_crash_at_boot_does_not_read_as_not_offered(crash):
    assert judged(crash) == ("failed", True)


def report_with(status):
    report = report_of({"a": "passed"})
    why = TRIGGERS.why_not_applicable if status == "not-applicable" else None
    cases = [CaseResult(id=CASE, status=status, message=why)]
    clause = ClauseResult(id="triggers.ending", profile="triggers", level="must", cases=cases)
    report.clauses.append(clause)
    return report


@pytest.mark.parametrize(
    ("status", "counts"),
    [
        ("not-applicable", "not offered"),
        ("passed", "clauses: 1 passed; 1 in all. Cases: 1 passed; 1 in all"),
    ],
)
def test_reports_count_it_apart(capsys, status, counts):
    listing.show(common.console(), report := report_with(status))
    assert capsys.readouterr().out.splitlines()[-4:] == [
        "clauses: 1 passed; 1 in all",
        "cases: 1 passed; 1 in all",
        f"extension triggers: {counts}",
        "Conforms.",
    ]
    for page in (pages.render(it, report=report) for it in ("report.md", "report.html")):
        assert counts in page
        assert page.rindex("Extension triggers") < page.index("triggers.ending")
    assert [it["extension"] for it in report.model_dump()["clauses"]] == [None, "triggers"]


def test_matrix_totals_it_apart():
    reports = [report_with("not-applicable"), report_with("passed")]
    matrix = Matrix.of(reports, [], ["a", "b"])
    rows = pages.render("matrix.md", matrix=matrix).splitlines()[2:]
    assert [row for row in rows if "---" not in row] == [
        "| Clause | feature 1 (a) | feature 1 (b) |",
        "| job.status | ✓ | ✓ |",
        "| **Clauses passed** | 1 of 1 | 1 of 1 |",
        "",
        "| Extension triggers | feature 1 (a) | feature 1 (b) |",
        "| triggers.ending | n/a | ✓ |",
        "| **Clauses passed** | n/a | 1 of 1 |",
    ]
    page = pages.render("matrix.html", matrix=matrix, reports=reports)
    assert page.index("1 of 1") < page.index("Extension triggers") < page.index("triggers.ending")


def test_exploring_an_unknown_one_exits_2(cli):
    assert "the nearest is 'triggers'" in cli("explore", "--extension", "trigger", exits=2)
