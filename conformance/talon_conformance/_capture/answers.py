"""Reads GitHub's answers, as `gh api -i` saves them. They hold no address, so shape must tell."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from talon_conformance._project import reading
from talon_conformance._project.saved_answers import responses
from talon_conformance._scenario.steps.ci_states import CiState
from talon_conformance._scenario.steps.github import GitHubFails
from talon_conformance.errors import BadInput

_PASSING = ("success", "neutral", "skipped")
_WAITING = (None, "pending")
_RATE_LIMIT_HEADERS = ("retry-after", "x-ratelimit-remaining")
# By a word in an error's documentation_url, or in the file's name.
_PATHS = {
    "check": "check-runs",
    "rule": "rules",
    "protection": "branches",
    "branch": "branches",
    "status": "status",
    "workflow": "actions",
    "pull": "pulls",
}


@dataclass
class Answers:
    """What they say of one pull request."""

    pull: int | None = None
    checks: dict[str, list[str | None]] | None = None
    """The conclusions under each name. None if no answer lists any."""
    by_ruleset: set[str] = field(default_factory=set)
    by_protection: set[str] = field(default_factory=set)
    errors: list[GitHubFails] = field(default_factory=list)
    unused: list[Path] = field(default_factory=list)

    @property
    def ci(self) -> CiState | None:
        if self.checks is None:
            return None
        for conclusions in self.checks.values():
            if any(it not in (*_PASSING, *_WAITING) for it in conclusions):
                return "red-twin" if "success" in conclusions else "failure"
        if any(it in _WAITING for conclusions in self.checks.values() for it in conclusions):
            return "in_progress"
        if self.by_protection - self.checks.keys():
            return "protection-unmet"
        if self.by_ruleset - self.checks.keys():
            return "ruleset-unmet"
        return "success" if self.checks else "none"

    def report(self, results: list[Any], name: str, conclusion: str) -> None:
        self.checks = self.checks or {}
        for result in results:
            self.checks.setdefault(str(result[name]), []).append(result[conclusion])


def read(paths: list[Path]) -> Answers:
    answers = Answers()
    for path in (
        it for named in paths for it in (sorted(named.iterdir()) if named.is_dir() else [named])
    ):
        try:
            if not [it for it in responses(path) if _add_response(answers, path, *it)]:
                answers.unused.append(path)
        except (KeyError, TypeError):
            raise BadInput(f"{path}: its JSON is not as GitHub sends it") from None
    return answers


def _add_response(
    answers: Answers, path: Path, status: int, headers: dict[str, str], body: Any
) -> bool:
    match body:
        case {"message": "Branch not protected"} | []:
            pass
        case _ if status >= 400:
            answers.errors.append(_error(path, status, headers, reading.table(body)))
        case {"check_runs": list(runs)}:
            answers.report(runs, "name", "conclusion")
        case {"statuses": list(statuses)}:
            answers.report(statuses, "context", "state")
        case [{"type": _}, *_]:
            for rule in body:
                required = reading.table(rule, "parameters").get("required_status_checks", [])
                answers.by_ruleset |= {str(it["context"]) for it in required}
        case {"protection": {"required_status_checks": {"contexts": list(names)}}}:
            answers.by_protection |= set(map(str, names))
        case {"required_status_checks": {"contexts": list(names)}} | {"contexts": list(names)}:
            answers.by_protection |= set(map(str, names))
        case {"number": int(number), "head": _}:
            answers.pull = number
        case _:
            return False
    return True


def _error(path: Path, status: int, headers: dict[str, str], body: dict[str, Any]) -> GitHubFails:
    hints = f"{body.get('documentation_url', '')} {path.name}".lower()
    kept = {
        it: headers[it] for it in _RATE_LIMIT_HEADERS if re.fullmatch("[0-9]+", headers.get(it, ""))
    }
    where = next((place for word, place in _PATHS.items() if word in hints), "")
    return GitHubFails(status=status, path=where, headers=kept)
