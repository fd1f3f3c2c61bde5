"""A stand-in for each name and number, the same wherever it appears."""

from talon_conformance._scenario.keys import FIRST_AGENT
from talon_conformance.vocabulary import ISSUE, REPO


class Placeholders:
    def __init__(self) -> None:
        self.agents: dict[str, str] = {}
        self.repos: dict[str, str] = {}
        self._issues: dict[int, int] = {}

    def agent(self, name: str) -> str:
        count = len(self.agents)
        return self.agents.setdefault(name, f"Agent{count + 1}" if count else FIRST_AGENT)

    def repo(self, name: str) -> str:
        count = len(self.repos)
        return self.repos.setdefault(name.lower(), f"acme/repo{count + 1}" if count else REPO)

    def issue(self, number: int) -> int:
        return self._issues.setdefault(number, ISSUE + len(self._issues))
