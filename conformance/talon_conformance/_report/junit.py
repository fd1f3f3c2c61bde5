"""JUnit XML: one test suite a clause. Only what breaks the gate is a failure there."""

from xml.etree import ElementTree

from talon_conformance._report import amendments, grouping, summary
from talon_conformance._report.model import CaseResult, Report
from talon_conformance._report.text import explain, printable

_ERROR, _FAILURE, _SKIPPED = "error", "failure", "skipped"
Outcome = tuple[str, str, str]
"""The element, its message and its text."""


def render(report: Report) -> str:
    deciding = {case.id for case in report.deciding_failures()}
    suites: dict[str, list[tuple[str, float, Outcome | None]]] = {}
    for case_id, problem in report.stale_baseline.items():
        stale = (_FAILURE, f"the baseline's entry {problem}", "")
        suites.setdefault("stale baseline entries", []).append((case_id, 0, stale))
    for number, needless in enumerate(report.needless_waivers(), start=1):
        suites.setdefault("needless waivers", []).append((str(number), 0, (_FAILURE, needless, "")))
    for clause in grouping.worst_first(report):
        if clause.cases:
            suites[clause.id] = [
                (c.id, c.seconds, _outcome(c, c.id in deciding)) for c in clause.cases
            ]
    root = ElementTree.Element("testsuites", name=printable(summary.heading(report)))
    lines = [
        f"{title}: {bug.harm} {bug.id} ({summary.extent_of(bug)}) {bug.title}"
        for title, bugs in summary.sections_of(report).items()
        for bug in bugs
    ]
    _add_note(root, "bugs", lines)
    for name, cases in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        for case_id, seconds, outcome in cases:
            about = {"classname": name, "name": printable(case_id), "time": f"{seconds:.3f}"}
            element = ElementTree.SubElement(suite, "testcase", about)
            if outcome:
                tag, message, text = map(printable, outcome)
                ElementTree.SubElement(element, tag, message=message).text = text
        _count(suite)
    _add_note(root, "amendments", list(map(printable, amendments.notes(report))))
    _add_note(root, "baseline", summary.baseline_notes(report))
    _count(root)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=False) + "\n"


def _add_note(root: ElementTree.Element, name: str, lines: list[str]) -> None:
    if lines:
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        ElementTree.SubElement(suite, "system-out").text = "\n".join(lines)
        _count(suite)


def _outcome(case: CaseResult, decides: bool) -> Outcome | None:
    message = case.message or ""
    match case.status:
        case "error":
            return _ERROR, message, explain(case)
        case "failed" | "not-applicable" if decides:
            return _FAILURE, message, explain(case)
        case "failed" if case.new_to_baseline:
            return _SKIPPED, f"fails, but is new to the baseline: {message}", explain(case)
        case "failed":
            return (
                _SKIPPED,
                f"fails, but makes the run fail only under --strict: {message}",
                explain(case),
            )
        case "known-failure":
            return _SKIPPED, f"known failure: {case.known_because}", ""
        case "not-applicable":
            return _SKIPPED, f"not applicable: {message}", ""
    return None


def _count(parent: ElementTree.Element) -> None:
    tags = {"tests": "testcase", "failures": _FAILURE, "errors": _ERROR, "skipped": _SKIPPED}
    for attribute, tag in tags.items():
        parent.set(attribute, str(sum(1 for _ in parent.iter(tag))))
