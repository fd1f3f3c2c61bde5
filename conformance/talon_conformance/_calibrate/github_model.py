"""GitHub's model with one pull request, outside any world."""

import json
from pathlib import Path
from typing import Any

from talon_simulator.clock import Clock
from talon_simulator.github.api import GitHub
from talon_simulator.github.http import API, Request
from talon_simulator.trace import Trace

_REPOSITORY = "acme/kite"
_PATHS = {
    "pull": "/pulls/1",
    "reviews": "/pulls/1/reviews",
    "check-runs": "/commits/{sha}/check-runs",
    "check-suites": "/commits/{sha}/check-suites",
    "status": "/commits/{sha}/status",
    "workflow-runs": "/actions/runs?head_sha={sha}",
    "branch": "/branches/main",
    "protection": "/branches/main/protection",
    "rules": "/rules/branches/main",
    "issue": "/issues/2",
    "repository": "",
}


class Model:
    def __init__(self) -> None:
        clock = Clock()
        self._github = GitHub(clock, Trace(clock, Path("/nonexistent")), seed=0)
        self.repository = self._github.add_repository(_REPOSITORY)
        self.pull = self.repository.open_pull("work", number=1)
        self.branch = self.repository.branch("main")

    @classmethod
    def with_one_of_everything(cls) -> "Model":
        model = cls()
        model.pull.head.check("ci")
        model.pull.head.status("lint")
        model.pull.reviews["someone"] = "APPROVED"
        model.branch.protection = model.branch.ruleset = {"ci": 1}
        model.branch.required_reviews = 1
        model.repository.open_issue("An issue", labels=["bug"], number=2)
        return model

    def answer(self, kind: str) -> Any:
        url = f"{API}/repos/{_REPOSITORY}{_PATHS[kind].format(sha=self.pull.head.sha)}"
        headers = {"User-Agent": "calibrate", "Authorization": f"Bearer {self._github.token}"}
        response = self._github.handle(Request("GET", url, headers))
        assert response is not None
        return json.loads(response.body)
