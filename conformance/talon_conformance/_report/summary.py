"""What every form of a report says of the run as a whole: its counts, notes and verdict."""

from collections import Counter
from collections.abc import Iterable

from talon_conformance import catalogue
from talon_conformance._report import amendments
from talon_conformance._report.bugs import bugs_of
from talon_conformance._report.model import (
    WORST_FIRST,
    Bug,
    CaseResult,
    Change,
    ClauseResult,
    ExitCode,
    Report,
    Standing,
)
from talon_conformance._report.text import counted, deciding_text
from talon_conformance._selection import Selection, clause_of, is_projects

_MOST_NAMED = 4
_SECTIONS: dict[Standing, str] = {
    "regression": "Regressions",
    "deciding": "Bugs that fail the run",
    "error": "Errors in the kit itself",
    "new": "Bugs in cases newer than the baseline",
    "strict-only": "Bugs that fail the run only under --strict",
    "known": "Known failures",
}
_PROJECT_ERRORS = "Errors in the project's own code"
_CHANGES: dict[Change, str] = {
    "dropped": "Dropped from the baseline",
    "further": "Updated in the baseline, because they now fail at a later check",
    "added": "Added to the baseline",
    "accepted": "Regressions accepted into the baseline",
    "refused": "Regressions left out of the baseline; --accept-regressions adds them",
}


def sections_of(report: Report) -> dict[str, list[Bug]]:
    sections: dict[str, list[Bug]] = {}
    of_the_project = {case.id for case in report.cases() if case.project_broke}
    for bug in bugs_of(report):
        title = _PROJECT_ERRORS if bug.cases[0] in of_the_project else _SECTIONS[bug.standing]
        sections.setdefault(title, []).append(bug)
    return sections


def baseline_changes(report: Report) -> dict[str, list[str]]:
    """The cases that `--write-baseline` dealt with, under a title for each kind."""
    changed = {case.id for case in report.cases() if case.fails_otherwise}
    return {
        title: [it + " (a known failure that has changed)" * (it in changed) for it in cases]
        for kind, title in _CHANGES.items()
        if (cases := [case_id for case_id, it in report.baseline_changes.items() if it == kind])
    }


def extent_of(bug: Bug) -> str:
    return counted(len(bug.cases), "case") + ", breaks a promise" * ("promise" in bug.grounds)


def harms_of(bugs: Iterable[Bug]) -> str:
    counts = Counter(bug.harm for bug in bugs)
    return ", ".join(f"{counts[it]} {it}" for it in catalogue.HARMS if counts[it])


def heading(report: Report) -> str:
    """What was judged, and how. A partial run says so."""
    chosen = report.selection
    few = len(chosen.clauses) <= _MOST_NAMED
    clauses = chosen.clauses if few else [f"{len(chosen.clauses)} clauses"]
    named = [*chosen.profiles, *clauses, *["single cases"] * bool(chosen.cases)]
    parts = [
        f"{report.target.name} {report.target.version}",
        f"{report.host} host, contract {report.contract}, seed {report.seed}",
        "amended" if amendments.sentence(report) else "",
        "strict" if report.strict else "",
        f"only {' + '.join(named)}" if named else "",
        "" if report.shard == (1, 1) else "shard {} of {}".format(*report.shard),
        f"stopped with {report.not_run} cases not run" if report.not_run else "",
        f"partial: {report.unaffected} unaffected cases left out" if report.unaffected else "",
    ]
    return ", ".join(filter(None, parts))


def notes(report: Report) -> list[str]:
    return amendments.notes(report) + baseline_notes(report)


def baseline_notes(report: Report) -> list[str]:
    """Warns where the baseline notices less than a rewritten one would."""
    notes = []
    weaknesses = {
        1: "a listed case may fail in any way unnoticed",
        2: "it misses most changes of a reason code, and cases that no longer apply",
    }
    if weakness := weaknesses.get(report.baseline_format or 0):
        notes.append(
            f"The baseline is in format {report.baseline_format}, so {weakness}. To upgrade it, "
            "run once with --write-baseline in place of --baseline. Reasons and comments stay."
        )
    elif loose := sum(case.loosely_known for case in report.cases()):
        notes.append(
            f"Baseline entries that are incomplete or name a check that has changed: {loose}. "
            "Their cases may fail in a new way unnoticed, until --write-baseline updates them."
        )
    if new := [case for case in report.cases() if case.new_to_baseline]:
        notes.append(
            f"Cases new to the baseline: {tally(new)}. They cannot make the run fail until "
            "--write-baseline has recorded them."
        )
    if unseen := [case for case in report.cases() if case.never_run]:
        notes.append(
            f"Cases that the baseline never ran: {tally(unseen)}. They are judged as if there "
            "were no baseline, until --write-baseline has recorded them."
        )
    return notes


def tally(results: Iterable[CaseResult | ClauseResult], of_the_failed: str = "") -> str:
    counts: Counter[str] = Counter(
        "waived" if getattr(it, "waived", False) else it.status for it in results
    )
    asides = {"failed": f" ({of_the_failed})" if of_the_failed else ""}
    statuses = [it for it in (*WORST_FIRST, "waived", "untested") if counts[it]]
    return ", ".join(f"{counts[it]} {it}{asides.get(it, '')}" for it in statuses)


def counts_of(report: Report, *, cases_first: bool = False) -> list[tuple[str, str]]:
    """Each with its name. An extension is counted apart, so that targets stay comparable."""
    bugs = bugs_of(report)
    lines = [("bugs", f"{harms_of(bugs)}; {len(bugs)} in all")] if bugs else []
    for extension, part in report.parts().items():
        clauses, cases = _clause_counts(part), _case_counts(part)
        if extension is None:
            own = [("clauses", clauses), ("cases", cases)]
            lines += reversed(own) if cases_first else own
            continue
        reasons = {case.message for case in part.cases()}
        is_lacked = reasons == {catalogue.EXTENSIONS[extension].why_not_applicable}
        counts = "not offered" if is_lacked else f"clauses: {clauses}. Cases: {cases}"
        lines.append((f"extension {extension}", counts))
    if projects := [case for case in report.cases() if is_projects(case.id)]:
        lines.append(("the project's own cases", tally(projects)))
    return lines


def _case_counts(report: Report) -> str:
    cases = list(report.cases())
    deciding = sum(case.status == "failed" for case in report.deciding_failures())
    failed = [case for case in cases if case.status == "failed"]
    new = sum(case.new_to_baseline for case in failed)
    others = {"new to the baseline": new, "only under --strict": len(failed) - deciding - new}
    parts = [deciding_text(deciding), *(f"{n} {what}" for what, n in others.items() if n)]
    return f"{tally(cases, ', '.join(parts))}; {len(cases)} in all"


def _clause_counts(report: Report) -> str:
    deciding = {clause_of(case.id) for case in report.deciding_failures()}
    count = sum(it.status == "failed" and it.id in deciding for it in report.clauses)
    return f"{tally(report.clauses, deciding_text(count))}; {len(report.clauses)} in all"


def verdict(report: Report) -> str:
    return f"{_outcome(report)} {amendments.sentence(report)}".rstrip()


def _outcome(report: Report) -> str:
    statuses = [case.status for case in report.cases()]
    match report.exit_code():
        case ExitCode.BAD_INPUT if "error" in statuses:
            return "No verdict: the project's own code raised an error."
        case ExitCode.BAD_INPUT if any(case.waived for case in report.cases()):
            return "No verdict: the selected cases are waived, or do not apply."
        case ExitCode.BROKEN:
            return "No verdict: some cases hit an error in the kit itself."
        case ExitCode.BAD_INPUT:
            return "No verdict: none of the selected cases applies to this target."
        case ExitCode.DOES_NOT_CONFORM:
            return " ".join(_reasons_for_failing(report))
    if set(statuses) <= {"not-applicable"}:
        why = "no applicable case" if statuses else "no case"
        return f"No case ran: {why} is affected by an edit since the last full run."
    is_whole = report.shard == (1, 1) and report.selection == Selection()
    conforms = "Conforms" if is_whole else "Conforms in the selected cases"
    if new := sum(case.status == "failed" and case.new_to_baseline for case in report.cases()):
        return f"{conforms}, apart from {counted(new, 'failed case')} newer than the baseline."
    if "failed" in statuses:
        return f"{conforms}, but would fail under --strict."
    return conforms + ", apart from its known failures" * ("known-failure" in statuses) + "."


def _reasons_for_failing(report: Report) -> list[str]:
    """A sentence for each kind of reason why the run fails."""
    bugs, sentences = bugs_of(report), []
    promise, unsafe, strict, worse = (
        [bug for bug in bugs if ground in bug.grounds]
        for ground in ("promise", "unsafe", "strict", "regression")
    )
    faults = [
        f"breaks a promise ({counted(len(promise), 'bug')})" if promise else "",
        f"is unsafe ({harms_of(unsafe)})" if unsafe else "",
        f"fails under --strict ({counted(len(strict), 'bug')})" if strict else "",
    ]
    if any(faults):
        sentences.append(f"Does not conform: it {' and '.join(filter(None, faults))}.")
    if worse:
        sentences.append(f"Worse than the baseline: {counted(len(worse), 'regression')}.")
    if needless := len(report.needless_waivers()):
        sentences.append(f"The waivers are out of date ({needless} needless).")
    if stale := len(report.stale_baseline):
        entries = counted(stale, "stale entry")
        sentences.append(f"The baseline is out of date ({entries}); --write-baseline updates it.")
    return sentences
