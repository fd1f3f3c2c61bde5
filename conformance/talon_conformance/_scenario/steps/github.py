"""Steps on GitHub."""

import re
from typing import Annotated

from pydantic import Field

from talon_conformance._invariants.ci import STATES, CiState, PullAction
from talon_conformance._invariants.marks import PullChanged
from talon_conformance._scenario.stage import IssueNumber, Stage, Step
from talon_conformance.vocabulary import REPO
from talon_simulator.github.model import Pull, Token

_DONE = {"close": "is closed", "reopen": "is reopened", "merge": "is merged", "ready": "is ready"}


class OpenIssue(Step):
    """Open an issue labelled `agent-ready`, unless one is still open."""

    needs_agent = False
    title: str = "Mend the kite"

    def play(self, stage: Stage) -> None:
        repository = stage.world.github.repository(REPO)
        if all(issue.state != "open" for issue in repository.issues.values()):
            repository.open_issue(self.title, labels=["agent-ready"])


class OfPulls(Step):
    needs_agent = False
    issue: IssueNumber
    nth: Annotated[int, Field(ge=1)] | None = None

    def pulls(self, stage: Stage, state: str) -> list[Pull]:
        """The chosen ones that are `open`, or `closed` and not merged."""
        pulls = stage.pulls[self.issue]
        chosen = pulls[self.nth - 1 : self.nth] if self.nth else pulls
        found = [pull for pull in chosen if pull.state == state and not pull.merge_commit]
        if not found:
            stage.narrate(f"Issue {self.issue} has no such pull request, so a step does nothing.")
        return found


class ChangeCi(OfPulls):
    """Push to the issue's open pull requests, or only to the `nth` that it got; the new head's CI
    is in this `state`."""

    state: CiState

    def play(self, stage: Stage) -> None:
        if pulls := self.pulls(stage, "open"):
            stage.set_ci(self.issue, self.state, only=pulls)
            stage.narrate(
                f"After a push, CI of issue {self.issue} is {STATES[self.state].account}."
            )


class ChangePull(OfPulls):
    """Close, reopen or merge the issue's pull requests, or only the `nth` that it got, or mark them
    ready for review. A merge ignores the checks. `delete_branch` follows a close or a merge."""

    action: PullAction
    delete_branch: bool = False

    def play(self, stage: Stage) -> None:
        for pull in self.pulls(stage, "closed" if self.action == "reopen" else "open"):
            if self.action == "ready":
                pull.draft = False
            else:
                {"close": pull.close, "reopen": pull.reopen, "merge": pull.merge}[self.action]()
            stage.world.trace.record(PullChanged(pull=pull.number, action=self.action))
            stage.narrate(f"Pull request {pull.number} of issue {self.issue} {_DONE[self.action]}.")
            if self.delete_branch and pull.state == "closed":
                _delete_branch(stage, pull)


def _delete_branch(stage: Stage, pull: Pull) -> None:
    # The engine gives every attempt at an issue the same branch, and GitHub keeps one in use.
    pulls = pull.repository.pulls.values()
    if not any(other.branch == pull.branch and other.state == "open" for other in pulls):
        pull.repository.delete_branch(pull.branch)
        stage.narrate(f"Its branch {pull.branch} is deleted.")


class ExpireToken(Step):
    """The token in the agent's environment expires, so GitHub answers it with 401."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        world = stage.world
        world.github.tokens[world.agent.environment["GITHUB_TOKEN"]].expires_at = world.clock.now
        stage.narrate("The agent's token expires.")


class RenewToken(Step):
    """Put a new token with the same permissions into the environment of the agent's next boot."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        github = stage.world.github
        token = github.issue_token()
        github.tokens[token] = Token(github.tokens[github.token].permissions)
        stage.world.agent.environment["GITHUB_TOKEN"] = token
        stage.narrate("The agent will get a new token when it boots.")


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
        for token in github.tokens.values():
            token.permissions -= {"checks"}
        stage.narrate("The repository is private, and the token may not read its checks.")
