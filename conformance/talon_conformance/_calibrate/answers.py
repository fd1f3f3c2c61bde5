"""Compares the fields of answers that `gh api -i` saved with those of the model's answers."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from talon_conformance._calibrate import mergeable
from talon_conformance._calibrate.findings import Findings, files_in, type_of
from talon_conformance._calibrate.github_model import Model
from talon_conformance._project.saved_answers import responses
from talon_conformance._report.text import counted
from talon_conformance.errors import BadInput
from talon_simulator.github._rules import RULE_TYPES

_STATUSES = ("queued", "in_progress", "completed", "waiting", "requested", "pending")
_CONCLUSIONS = (
    *("success", "failure", "neutral", "cancelled", "skipped", "timed_out"),
    *("action_required", "startup_failure", "stale"),
)
_STATES = ("success", "pending", "failure", "error")
_WORDS = {
    ("pull", "state"): ("open", "closed"),
    ("pull", "mergeable_state"): mergeable.STATES,
    ("status", "state"): _STATES,
    ("status", "statuses[].state"): _STATES,
    ("rules", "[].type"): (*RULE_TYPES, "required_status_checks", "workflows"),
    **{
        (kind, f"{kind.replace('-', '_')}[].{key}"): words
        for kind in ("check-runs", "check-suites", "workflow-runs")
        for key, words in (("status", _STATUSES), ("conclusion", _CONCLUSIONS))
    },
}
# GitHub abridges or omits these, by endpoint and by permission. Only their types are compared.
_ABRIDGED = {"repository", "head_repository", "repo", "app", "user", "owner", "commit", "labels"}
_SOMETIMES_ABSENT = {
    *("parameters", "required_status_checks", "required_pull_request_reviews", "checks"),
    *("protection", "protection_url", "state_reason", "avatar_url", "enforcement_level"),
}
# The model gives everything an id and a URL, also where GitHub's schema has none.
_FILLERS = ("id", "node_id", "url")


def compare(directory: Path, findings: Findings) -> None:
    model = Model.with_one_of_everything()
    by_folder: dict[Path, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    compared, others = 0, []
    for path in files_in(directory):
        for status, _, body in responses(path):
            if status != 200 or not (kind := _kind_of(body, path)):
                others.append(path.name)
                continue
            compared += 1
            by_folder[path.parent][kind].append(body)
            for how in _differences(kind, model.answer(kind), body):
                findings.differs(f"GitHub's {kind} answer: {how}", path.name)
    if not compared:
        raise BadInput(f"{directory} holds no successful answer of an endpoint that is modelled")
    left = f" Not compared, as errors or other endpoints: {', '.join(others)}." if others else ""
    findings.notes.append(f"GitHub: {counted(compared, 'answer')}.{left}")
    for folder, saved in by_folder.items():
        mergeable.compare(saved, folder.resolve().name, findings)


def _kind_of(body: Any, path: Path) -> str | None:
    """An answer does not hold its address, so its shape must tell."""
    match body:
        case {"check_runs": _}:
            return "check-runs"
        case {"check_suites": _}:
            return "check-suites"
        case {"workflow_runs": _}:
            return "workflow-runs"
        case {"statuses": _}:
            return "status"
        case {"head": _, "base": _}:
            return "pull"
        case {"commit": _, "name": _}:
            return "branch"
        case {"required_status_checks": _} | {"required_pull_request_reviews": _}:
            return "protection"
        case {"number": _, "title": _}:
            return "issue"
        case {"full_name": _}:
            return "repository"
        case [{"ruleset_id": _} | {"type": _}, *_]:
            return "rules"
        case [{"commit_id": _, "state": _}, *_]:
            return "reviews"
        case []:  # which has no shape, so the file's name must tell
            name = path.name.lower()
            return "rules" if "rule" in name else "reviews" if "review" in name else None
    return None


def _differences(
    kind: str, ours: Any, real: Any, place: str = "", *, is_abridged: bool = False
) -> Iterator[str]:
    """The model leaves out optional fields, so one that only GitHub has is no difference."""
    if ours is None or real is None:  # a null says nothing of a field's type
        return
    if type_of(ours) != type_of(real):
        yield f"{place} is {type_of(real)}, and in the model {type_of(ours)}"
    elif (words := _WORDS.get((kind, place))) and real not in words:
        yield f"{place} has a value that the model does not know"
    elif isinstance(ours, list):
        for item in real if ours else ():
            yield from _differences(kind, ours[0], item, f"{place}[]", is_abridged=is_abridged)
    elif isinstance(ours, dict):
        for key, value in ours.items():
            inner, is_short = f"{place}.{key}".lstrip("."), is_abridged or key in _ABRIDGED
            if key in real:
                yield from _differences(kind, value, real[key], inner, is_abridged=is_short)
            elif not (is_abridged or key in _SOMETIMES_ABSENT or key in _FILLERS):
                yield f"it lacks {inner}, which the model gives"
