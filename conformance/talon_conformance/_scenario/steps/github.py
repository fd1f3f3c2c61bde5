"""Steps on GitHub."""

import re
from typing import Annotated

from pydantic import Field

from talon_conformance._invariants.ci import STATES, CiState
from talon_conformance._scenario.stage import IssueNumber, Stage, Step
from talon_conformance.vocabulary import REPO


class OpenIssue(Step):
    """Open an issue labelled `agent-ready`, unless one is still open."""

    needs_agent = False
    title: str = "Mend the kite"

    def play(self, stage: Stage) -> None:
        repository = stage.world.github.repository(REPO)
        if all(issue.state != "open" for issue in repository.issues.values()):
            repository.open_issue(self.title, labels=["agent-ready"])


class ChangeCi(Step):
    """Push to the issue's pull requests; the new head's CI is in this `state`."""

    needs_agent = False
    issue: IssueNumber
    state: CiState

    def play(self, stage: Stage) -> None:
        if stage.pulls[self.issue]:
            stage.set_ci(self.issue, self.state)
            stage.narrate(
                f"After a push, CI of issue {self.issue} is {STATES[self.state].account}."
            )
        else:
            stage.narrate(f"Issue {self.issue} has no pull request, so a step does nothing.")


class GitHubFails(Step):
    """Answer the next `times` requests whose path contains `path` with the HTTP `status`. With no
    `status`, the connection drops."""

    needs_agent = False
    status: Annotated[int, Field(ge=400, le=599)] | None = None
    path: str = ""
    times: Annotated[int, Field(ge=1)] = 1

    def play(self, stage: Stage) -> None:
        stage.world.github.fail(re.escape(self.path), self.status, times=self.times, optional=True)
        how = f"answer {self.status}" if self.status else "drop the connection"
        stage.narrate(f"GitHub will {how} {self.times} times on /{self.path.lstrip('/')}.")


class MakePrivate(Step):
    """Make the repository private, and the token fine-grained: it cannot read check runs."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        github = stage.world.github
        github.repository(REPO).private = True
        github.tokens[github.token].permissions -= {"checks"}
        stage.narrate("The repository is private, and the token may not read its checks.")
