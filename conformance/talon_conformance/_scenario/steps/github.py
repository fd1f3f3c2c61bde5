"""Steps on GitHub."""

import math
import re
from typing import Annotated, Literal

from pydantic import Field

from talon_conformance._invariants.ci import STATES
from talon_conformance._scenario.keys import Draw, Duration, IssueNumber, Text, seconds_of
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps import ci_states, engine
from talon_conformance._scenario.steps.base import OfAgent, OfRepo, Step
from talon_simulator.github.model import Pull, Token

_DONE = {"close": "is closed", "reopen": "is reopened", "merge": "is merged", "ready": "is ready"}
_LEADS_TO = {"close": "closed", "reopen": "open", "merge": "merged"}
_ENDPOINTS = ("", "pulls", "check-runs", "status", "branches", "rules", "actions")
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")]
_HeaderValue = Annotated[str, Field(pattern=r"^[ -~]*$")]


class OpenIssue(OfRepo, verb="open-issue"):
    """Open an issue labelled `agent-ready`, unless one is still open."""

    needs_agent = False
    title: str = "Mend the kite"

    def play(self, stage: Stage) -> None:
        repository = stage.world.github.repository(self.repo)
        if all(issue.state != "open" for issue in repository.issues.values()):
            repository.open_issue(self.title, labels=["agent-ready"])


class OfPulls(OfRepo):
    needs_agent = False
    issue: IssueNumber
    nth: Annotated[Annotated[int, Field(ge=1)] | None, Draw(None, None, 1, 2)] = None

    def precondition(self, stage: Stage) -> Step | None:
        finish = engine.Finish(repo=self.repo, issue=self.issue, ci="in_progress")
        return None if stage.pulls(self.repo, self.issue) else finish

    def pulls(self, stage: Stage, state: str = "open") -> list[Pull]:
        """Of the chosen ones, those in that state and not merged; if there are none, the latest."""
        pulls = stage.pulls(self.repo, self.issue)
        chosen = pulls[self.nth - 1 : self.nth] if self.nth else pulls
        if not chosen:
            which = f" {self.nth}" if self.nth else ""
            stage.skip(f"there is no pull request{which} of {stage.about(self.issue)}")
        return [it for it in chosen if it.state == state and not it.merge_commit] or chosen[-1:]


class ChangeCi(OfPulls, verb="ci", weight=1):
    """Push to the issue's open pull requests, or only to the `nth` that it got; the new head's CI
    is in this `state`. One that is closed or merged keeps its head, whose CI gets the state."""

    state: Annotated[ci_states.CiState, Draw()]

    def play(self, stage: Stage) -> None:
        if pulls := self.pulls(stage):
            for pull in pulls:
                ci_states.push(pull, self.state)
            if self.state not in (*ci_states.GREEN, *ci_states.RED):
                stage.undecided_ci.add((self.repo, self.issue))
            how = "After a push, CI" if pulls[0].state == "open" else "CI"
            stage.narrate(
                f"{how} of {stage.about(self.issue)} is {STATES[self.state].description}."
            )


class AddCheck(OfPulls, verb="check"):
    """Report a check run, or `as_status` a commit status, on the issue's open pull requests, or
    else its latest. The `state` is one of GitHub's."""

    name: Text
    state: Literal[
        "success",
        "failure",
        "neutral",
        "skipped",
        "cancelled",
        "timed_out",
        "action_required",
        "queued",
        "in_progress",
        "pending",
        "error",
    ] = "success"
    as_status: bool = False

    def play(self, stage: Stage) -> None:
        for pull in self.pulls(stage):
            (pull.head.status if self.as_status else pull.head.check)(self.name, self.state)
            stage.narrate(f"{self.name} reports {self.state} on pull request {pull.number}.")


class RequireChecks(OfPulls, verb="require-checks"):
    """The base of the issue's open pull requests, or else of its latest, requires these `checks`,
    `by` such a rule."""

    checks: list[Text]
    by: Literal["protection", "ruleset"] = "protection"

    def play(self, stage: Stage) -> None:
        for pull in self.pulls(stage):
            pull.base = f"ruled-{pull.number}"
            setattr(pull.repository.branch(pull.base), self.by, dict.fromkeys(self.checks))
            stage.narrate(f"Pull request {pull.number} needs {', '.join(self.checks)}.")


class ChangePull(OfPulls, verb="pull", weight=1):
    """Close, reopen or merge the issue's pull requests, or only the `nth` that it got, or mark them
    ready for review. A merge ignores the checks. `delete_branch` follows a close or a merge."""

    action: Annotated[Literal["close", "reopen", "merge", "ready"], Draw()]
    delete_branch: Annotated[bool, Draw()] = False

    def idle_keys(self) -> dict[str, str]:
        is_ending = self.action in ("close", "merge")
        return {} if is_ending else {"delete_branch": "the pull request stays open"}

    def play(self, stage: Stage) -> None:
        before = "closed" if self.action == "reopen" else "open"
        for pull in self.pulls(stage, before):
            now = "merged" if pull.merge_commit else pull.state
            if now == _LEADS_TO.get(self.action):
                stage.narrate(f"Pull request {pull.number} is {now} already.")
            elif now != before:
                stage.skip(f"pull request {pull.number} is {now}, which rules out {self.action}")
            else:
                self._change(stage, pull)
            if self.delete_branch and pull.state == "closed":
                _delete_branch(stage, pull)

    def _change(self, stage: Stage, pull: Pull) -> None:
        if self.action == "ready":
            pull.draft = False
        else:
            {"close": pull.close, "reopen": pull.reopen, "merge": pull.merge}[self.action]()
        stage.narrate(f"Pull request {pull.number} {_DONE[self.action]}.")


def _delete_branch(stage: Stage, pull: Pull) -> None:
    # The engine gives every attempt at an issue the same branch, and GitHub keeps one in use.
    pulls = pull.repository.pulls.values()
    if not any(other.branch == pull.branch and other.state == "open" for other in pulls):
        pull.repository.delete_branch(pull.branch)
        stage.narrate(f"Its branch {pull.branch} is deleted.")


class ExpireToken(OfAgent, verb="expire-token", weight=1):
    """The token in the agent's environment expires, so GitHub answers it with 401."""

    needs_agent = False
    followed_by = ("advance renew-token boot", "mornings renew-token boot")

    def play(self, stage: Stage) -> None:
        world = stage.world
        for token in world.github.tokens.keys() & stage.talon.agent.environment.values():
            world.github.tokens[token].expires_at = world.clock.now
        stage.narrate("The agent's token expires.")


class RenewToken(OfAgent, verb="renew-token"):
    """Put a new token with the same permissions into the environment of the agent's next boot."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        github = stage.world.github
        token = github.issue_token()
        github.tokens[token] = Token(github.tokens[github.token].permissions)
        stage.talon.agent.environment["GITHUB_TOKEN"] = token
        stage.narrate("The agent will get a new token when it boots.")


class GitHubFails(Step, verb="github-fails", weight=2):
    """Answer the next `times` requests whose path contains `path`, or all of them `during` a time,
    with this HTTP `status`, `headers` and `body`. With no `status`, the connection drops."""

    needs_agent = False
    status: Annotated[
        Annotated[int, Field(ge=200, le=599)] | None, Draw(502, None, 403, 404, 429)
    ] = None
    path: Annotated[str, Draw(*_ENDPOINTS)] = ""
    times: Annotated[int, Field(ge=1), Draw(1, 3, 100)] = 1
    during: Annotated[Duration | None, Draw(None, None, None, "2m", "40m")] = None
    headers: Annotated[dict[_HeaderName, _HeaderValue], Draw({}, {"retry-after": "60"})] = Field(
        default_factory=dict
    )
    body: str | None = None

    def idle_keys(self) -> dict[str, str]:
        idle = {"times": "`during` says how long the fault lasts"} if self.during else {}
        if self.status is None:
            idle |= dict.fromkeys(("headers", "body"), "with no `status` there is no answer")
        return idle

    def play(self, stage: Stage) -> None:
        fault = stage.world.github.fail(
            re.escape(self.path),
            self.status,
            body=None if self.body is None else self.body.encode(),
            headers={name.lower(): value for name, value in self.headers.items()},
            times=math.inf if self.during else self.times,
            optional=True,
        )
        if self.during:
            stage.world.clock.after(seconds_of(self.during), fault.clear)
        how = f"answer {self.status}" if self.status else "drop the connection"
        long = f"for {self.during}" if self.during else f"{self.times} times"
        stage.narrate(f"GitHub will {how} {long} on /{self.path.lstrip('/')}.")


class MakePrivate(OfRepo, verb="make-private"):
    """Make the repository private, and the token fine-grained: it cannot read check runs."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        github = stage.world.github
        github.repository(self.repo).private = True
        for token in github.tokens.values():
            token.permissions -= {"checks"}
        stage.narrate("The repository is private, and the token may not read its checks.")
