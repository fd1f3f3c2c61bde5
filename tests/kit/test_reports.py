import json
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from checkout import ROOT
from sample_reports import report_of
from support import HOSTILE
from talon_conformance._report import junit, pages, stored, text
from talon_conformance._run.baseline import Baseline
from talon_conformance.errors import BadInput

MIXED = {"old": "failed", "new": "failed", "mended": "passed", "elsewhere": "not-applicable"}
BASELINE = """\
# Agreed with the maintainers.
format = 1

[known_failures]
"job.status/old" = "It always did."  # We know.
"job.status/mended" = "It used to."
"job.status/renamed" = "It has gone."
"job.indeterminate/unselected" = "Not run here."
"""
ALL_CASES = [*(f"job.status/{name}" for name in MIXED), "job.indeterminate/unselected"]


def read_baseline(tmp_path, content=BASELINE):
    path = tmp_path / "known.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Baseline.read(path)


@pytest.fixture
def gated(tmp_path):
    report = report_of(MIXED)
    read_baseline(tmp_path, BASELINE.replace("format = 1", "format = 2")).apply(report, ALL_CASES)
    return report


@pytest.mark.parametrize(
    ("statuses", "fields", "code"),
    [
        ({"a": "passed", "b": "known-failure", "c": "not-applicable"}, {}, 0),
        ({"a": "passed", "b": "failed"}, {}, 1),
        ({"a": "failed"}, {"level": "should"}, 0),
        ({"a": "failed"}, {"level": "should", "strict": True}, 1),
        ({"a": "passed"}, {"stale_baseline": {"job.status/a": "now passes"}}, 1),
        ({"a": "not-applicable"}, {}, 2),
        ({"a": "failed", "b": "error"}, {}, 3),
    ],
)
def test_exit_code(statuses, fields, code):
    assert report_of(statuses, **fields).exit_code() == code


def test_baseline_marks_the_known_and_finds_the_stale(gated):
    assert [case.status for case in gated.cases()][:2] == ["known-failure", "failed"]
    stale = {"job.status/mended": "now passes", "job.status/renamed": "is not a case of this kit"}
    assert gated.stale_baseline == stale


def test_rewriting_upgrades_a_baseline_and_keeps_reasons_and_comments(tmp_path):
    baseline = read_baseline(tmp_path)
    baseline.update(report_of(MIXED), ALL_CASES)
    baseline.write(path := tmp_path / "known.toml")
    assert path.read_text().splitlines()[:2] == ["# Agreed with the maintainers.", "format = 3"]
    assert path.read_text().splitlines()[-3:] == [
        '"job.status/old" = {reason = "It always did.", fails = "untrue", at = ""}  # We know.',
        '"job.indeterminate/unselected" = "Not run here."',
        '"job.status/new" = {reason = "Not yet traced: Expected it broke; observed it broke.", '
        'fails = "untrue", at = ""}',
    ]
    before, again = path.read_text(), Baseline.read(path)
    again.update(report_of(MIXED), ALL_CASES)
    again.write(path)
    assert path.read_text() == before


def test_baseline_as_windows_saves_it(tmp_path):
    saved = "\ufeff" + BASELINE.replace("\n", "\r\n")
    assert read_baseline(tmp_path, saved).reasons == read_baseline(tmp_path).reasons


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("format = ", "not valid TOML"),
        ("format = 4", "newer than this kit"),
        ("[known_failures]", "starts with `format = 3`"),
        ("format = 3\nedition = 99", "newer than this kit"),
        ('format = 3\nedition = "2"', "without quotes"),
        ('format = 3\nnot_run = "triggers"', "must be a list"),
        ('format = 3\nknown_cases = ["d2691dd"]', "unknown key for format 3"),
        ("format = 1\n[known_failure]", "the nearest is 'known_failures'"),
        ('format = 1\n[known_failures]\n"a/b" = ""', "needs a reason"),
        ('format = 2\n[known_failures]\n"a/b" = {fails = "x", at = ""}', "needs a reason"),
        ('format = 2\n[known_failures]\n"a/b" = {reason = "r", fails = "x"}', "needs both"),
        ('format = 2\n[known_failures]\n"a/b" = {reason = "r", Fails = "x"}', "nearest is 'fails'"),
        ("format = 2\nknown_cases = []", "starts with"),
        ('format = 2\nknown_cases = ["d2691dd", 7]', "list of case ids"),
        (BASELINE.encode("utf-16"), "not UTF-8"),
        pytest.param("#" * (2 << 20), "limit of 1 MiB", id="large"),
    ],
)
def test_malformed_baseline(tmp_path, content, cause):
    with pytest.raises(BadInput, match=f"known.toml: .*{cause}"):
        read_baseline(tmp_path, content)


@pytest.mark.parametrize(
    "render",
    [
        lambda report: report.model_dump_json(),
        lambda report: pages.render("report.md", report=report),
        lambda report: pages.render("report.html", report=report),
    ],
    ids=["json", "markdown", "html"],
)
def test_report_leads_with_what_breaks_the_gate(gated, render):
    places = [render(gated).index(f"job.status/{name}") for name in ("new", "renamed", "old")]
    assert places == sorted(places)


def test_junit_fails_only_what_breaks_the_gate(gated):
    root = ElementTree.fromstring(junit.render(gated))
    failed = [
        case.get("name") for case in root.iter("testcase") if case.find("failure") is not None
    ]
    assert failed == [f"job.status/{name}" for name in ("mended", "renamed", "new")]
    assert (root.get("failures"), root.get("skipped")) == ("3", "2")


def test_json_fits_the_published_schema_and_reads_back(gated, tmp_path):
    (path := tmp_path / "report.json").write_text(gated.model_dump_json())
    schema = json.loads((ROOT / "docs" / "generated" / "report.schema.json").read_bytes())
    jsonschema.validate(json.loads(path.read_bytes()), schema)
    assert stored.read(path).model_dump() == gated.model_dump()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ('{"format": 1, "kit"', "not valid JSON"),
        ("[]", "not a report"),
        ('{"format": 2}', "newer"),
        ('{"format": 1}', "kit: Field required"),
    ],
)
def test_malformed_report(tmp_path, content, cause):
    (path := tmp_path / "report.json").write_text(content)
    with pytest.raises(BadInput, match=f"report.json: .*{cause}"):
        stored.read(path)


def test_target_text_stays_text_in_xml():
    root = ElementTree.fromstring(junit.render(report_of({"a": "failed"}, HOSTILE)))
    assert root.find(".//failure").get("message") == text.printable(HOSTILE)


def test_target_text_stays_text_in_markdown():
    source = pages.render("report.md", report=report_of({"a": "failed"}, HOSTILE))
    inline = [child for token in MarkdownIt().parse(source) for child in token.children or []]
    assert {token.type for token in inline} <= {"text", "softbreak", "strong_open", "strong_close"}
    assert any(" ".join(text.printable(HOSTILE).split()) in token.content for token in inline)


def test_target_text_stays_text_in_html_and_in_the_terminal():
    report = report_of({"a": "failed"}, HOSTILE)
    page, explained = pages.render("report.html", report=report), text.explain(next(report.cases()))
    assert "&lt;script&gt;alert" in page
    assert "<script>alert" not in page
    assert not set(page + explained) & set("\x1b\x00\u202e")
