"""Groups failed cases into bugs, gives each an id and a title, and ranks them by harm."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from typing import get_args

from talon_conformance import catalogue
from talon_conformance._report.model import Bug, CaseResult, Failure, Report, Standing
from talon_conformance._report.text import printable
from talon_conformance._selection import clause_of, parts_of_violation
from talon_conformance._timeline.moments import clip

UNTRACED = "Not yet traced"
"""How a baseline's reason begins until a person has written it."""
_STANDINGS: tuple[Standing, ...] = get_args(Standing)
_HARMS = list(catalogue.HARMS)
# The target did not answer, or refused a plain step. That says nothing of the case's own subject.
_BREAKDOWNS = ("raised", "refused", "died", "hang", "endless", "timeout", "no-answer", "http")
_VARYING = re.compile(r"\S*[\d/]\S*")
_OPAQUE = re.compile(r"[0-9a-f]{12}|/\w+/|^[\[\](), ]+$")
# A title becomes a reason in a baseline, which users commit.
_SCRATCH_PATH = re.compile(r"(?<![\w/.-])/(?:[^\s/]+/)*talon-\w{8}/[^\s'\",]*")
_QUOTED_VALUE = re.compile(r"""(?:; here)?: (?:['"[{(]|\w+\()""")
# Users rely on what was promised, so a case of it says more than one of a hardening sweep.
_WEIGHT_OF_A_PROMISE = 3
_CAUSE_WIDTH, _PHRASE_WIDTH, _VALUE_WIDTH = 80, 130, 40


def bugs_of(report: Report) -> list[Bug]:
    """The worst first: those that fail the run, and among equals by harm and then by extent."""
    groups: dict[tuple[Standing, object], list[CaseResult]] = defaultdict(list)
    grounds = {
        case.id: case.grounds(clause.level, strict=report.strict)
        for clause in report.clauses
        for case in clause.cases
    }
    for case in report.cases():
        if case.status not in ("passed", "not-applicable") or case.is_worse:
            groups[_standing_of(case), _cause_of(case)].append(case)
    bugs = []
    for (standing, cause), cases in groups.items():
        ordered = _most_representative_first(
            cases, deciding={it.id for it in cases if grounds[it.id]}
        )
        first, why = ordered[0], sorted({it for case in cases for it in grounds[case.id]})
        reason = _traced_reason(first)
        bugs.append(
            Bug(
                id=f"{clause_of(first.id)}:{_digest(cause if reason else (standing, cause))}",
                title=reason or title_of(ordered),
                harm=harm_of(first),
                standing="strict-only" if standing == "deciding" and not why else standing,
                grounds=why,
                cases=[case.id for case in ordered],
            )
        )
    return sorted(bugs, key=_rank)


def harm_of(case: CaseResult) -> catalogue.Harm:
    """A report from before cases had a harm is ranked by that of their clauses."""
    return case.harm or catalogue.find(clause_of(case.id)).harm


def digest_of_reason(reason: str) -> str:
    """The end of the id of the bug that a baseline names with this reason."""
    return _digest(_joined(reason))


def title_of(cases: list[CaseResult]) -> str:
    """One line on the first case. Each part is cut by itself, so that none pushes another out."""
    case, failure = cases[0], cases[0].failure
    if case.target_lacks:
        return f"No longer applies: {_phrase(case.message or '')}."
    if failure is None:
        return _phrase(case.message or "No reason is recorded")
    is_widespread = len({clause_of(it.id) for it in cases}) > 2
    staged = "" if is_widespread else case.stages or ""
    said = f"Expected {_phrase(failure.expected)}; observed {_phrase(failure.observed)}"
    if check := _phrase(_QUOTED_VALUE.split(failure.checking)[0]):
        said = f"Expected that {check}{_seen(failure)}"
    return f"{_phrase(staged)} {said}".strip().rstrip(".") + "."


def _seen(failure: Failure) -> str:
    """Beside a sentence, a long value or a hash tells nothing at a glance, so it is left out."""
    value = failure.observed.strip("'\"")
    if len(value) <= _VALUE_WIDTH and not _OPAQUE.search(value):
        return f"; observed {_phrase(failure.observed)}"
    fails = failure.signature.fails if failure.signature else ""
    return f"; observed {fails.removeprefix('saw ')}" if fails.startswith("saw failed ") else ""


def _phrase(text: str) -> str:
    return clip(" ".join(_SCRATCH_PATH.sub("<path>", printable(text)).split()), _PHRASE_WIDTH)


def _standing_of(case: CaseResult) -> Standing:
    if case.is_worse:
        return "regression"
    if case.status == "failed":
        return "new" if case.new_to_baseline else "deciding"
    return "error" if case.status == "error" else "known"


def _traced_reason(case: CaseResult) -> str | None:
    reason = case.known_because
    is_traced = reason and not reason.startswith(UNTRACED) and not case.gets_further
    return " ".join(printable(reason).split()) if reason and is_traced else None


def _cause_of(case: CaseResult) -> object:
    """Of this case alone, so that a bug has the same id in a run of fewer cases."""
    if _traced_reason(case):
        return _joined(case.known_because or "")
    if not (failure := case.failure):
        return case.status, case.message
    if failure.raised_at:
        return PurePath(failure.raised_at).parts[-2:]
    fails = failure.signature.fails.split() if failure.signature else [""]
    if fails[0] in _BREAKDOWNS or case.status == "error":
        seen = f"{failure.expected[:_CAUSE_WIDTH]} {failure.observed}"
        return fails[0], _VARYING.sub("0", seen)[: 2 * _CAUSE_WIDTH]
    return clause_of(case.id), harm_of(case)


def _joined(reason: str) -> str:
    return " ".join(reason.casefold().split()).rstrip(".")


def _digest(cause: object) -> str:
    return hashlib.sha256(ascii(cause).encode()).hexdigest()[:6]


def _most_representative_first(cases: Iterable[CaseResult], deciding: set[str]) -> list[CaseResult]:
    """First one that fails the run, does the most harm, is a case and not a violation, and fails
    at the commonest check."""
    checks = {it.id: it.failure.checking if it.failure else "" for it in cases}
    common = Counter(checks.values())

    def rank(case: CaseResult) -> tuple[int, ...]:
        harm, is_violation = _HARMS.index(harm_of(case)), bool(parts_of_violation(case.id))
        return case.id not in deciding, harm, is_violation, -common[checks[case.id]]

    return sorted(cases, key=rank)


def _rank(bug: Bug) -> tuple[object, ...]:
    extent = len(bug.cases) * (_WEIGHT_OF_A_PROMISE if "promise" in bug.grounds else 1)
    return _STANDINGS.index(bug.standing), _HARMS.index(bug.harm), -extent, bug.id
