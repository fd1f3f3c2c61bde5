"""Steps that state the right behaviour. If one does not hold, the incident shows."""

import logging
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue

from talon_conformance import catalogue
from talon_conformance._invariants.story_events import Violation
from talon_conformance._scenario.keys import IssueNumber, RepoName, Text
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.base import OfAgent, OfRepo, Step
from talon_conformance._scenario.steps.console import operator_of
from talon_conformance.errors import BadInput, NotStaged
from talon_conformance.vocabulary import Run, text_of
from talon_simulator import calls
from talon_simulator.errors import TargetFault
from talon_simulator.events import Logged, Returned, WorkFound

_LONGEST_QUOTE = 600


def _known(clause: str) -> str:
    try:
        return catalogue.find(clause).id
    except BadInput as error:
        raise ValueError(str(error)) from None


class Expectation(Step):
    kind = "expect"
    clause: Annotated[str, AfterValidator(_known)] | None = None

    def expected(self) -> str:
        raise NotImplementedError

    def instead(self, stage: Stage) -> str | None:
        """What was observed, unless that is what was expected."""
        raise NotImplementedError

    def play(self, stage: Stage) -> None:
        try:
            observed = self.instead(stage)
        except TargetFault as fault:
            has_died = self.needs_agent and not stage.talon.agent.running
            if has_died or fault.observed.startswith("a hang"):
                raise
            observed = fault.observed
        if observed is None:
            return
        if stage.obstacles:
            raise NotStaged(stage.obstacles[0])
        clause = self.clause or stage.clause
        stage.world.trace.record(
            Violation(clause=clause, expected=self.expected(), observed=observed)
        )


class OfJob(Expectation, OfAgent, OfRepo):
    issue: IssueNumber


class OfText(Expectation):
    mentions: Text | None = None
    lacks: Text | None = None

    def holding(self, *more: str) -> str:
        parts = [*more, self.mentions and f"mention {self.mentions}"]
        parts += [self.lacks and f"lack {self.lacks}"]
        return " and to ".join(filter(None, parts)) or "exist"

    def fits(self, text: str) -> bool:
        return (self.mentions or "") in text and not (self.lacks and self.lacks in text)


def _unless(found: object, wanted: object) -> str | None:
    return None if found == wanted else str(found)


class ExpectJob(OfJob, verb="job"):
    """`talon_status` gives the issue's latest job this status."""

    status: Literal["running", "complete", "failed", "cancelled", "finished_unknown"]

    def expected(self) -> str:
        return f"the job of issue {self.issue} to be {self.status}"

    def instead(self, stage: Stage) -> str | None:
        job = stage.job(self.issue)
        if job.id not in stage.talon.jobs():
            return "talon_status does not list it"
        return _unless(job.status, self.status)


class ExpectWait(OfJob, verb="wait"):
    """Whoever waits on the job gets this outcome."""

    outcome: Literal["pending", "done", "partial", "failed"]

    def expected(self) -> str:
        return f"waiting on the job of issue {self.issue} to give {self.outcome}"

    def instead(self, stage: Stage) -> str | None:
        return _unless(stage.job(self.issue).poll(), self.outcome)


class ExpectWake(OfJob, verb="wake"):
    """The job's wake arrives with this disposition."""

    disposition: Literal["completed", "blocked", "clarifying", "failed", "unknown"]

    def expected(self) -> str:
        return f"a wake that says {self.disposition}"

    def instead(self, stage: Stage) -> str | None:
        payload = stage.job(self.issue).wake().payload
        silent = f"one with no disposition and the status {payload.get('status')}"
        return _unless(payload.get("disposition", silent), self.disposition)


class ExpectEngine(Expectation, verb="engine"):
    """The latest engine was given this value for an option, named as in `self_review`."""

    needs_agent = False
    option: str
    value: bool | int | str

    def expected(self) -> str:
        return f"the engine to run with {self.option} = {self.value}"

    def instead(self, stage: Stage) -> str | None:
        if not stage.world.engine.runs:
            return "no engine"
        options = vars(stage.world.engine.runs[-1].options)
        found = options.get(self.option, "no such option")
        # A switch that is absent from the command line is off.
        return _unless(bool(found) if self.value is False else found, self.value)


class ExpectRun(Expectation, OfAgent, OfRepo, verb="run"):
    """The latest pipeline run, or the `issue`'s, has this status, and such a `reason`."""

    status: Literal["running", "waiting", "completed", "failed"]
    reason: str = ""
    issue: IssueNumber | None = None

    def idle_keys(self) -> dict[str, str]:
        return {} if self.issue else {"repo": "there is no `issue`"}

    def expected(self) -> str:
        return f"the run to be {self.status}{f' with {self.reason}' if self.reason else ''}"

    def instead(self, stage: Stage) -> str | None:
        outcome = next((it.outcome for it in stage.actor.runs[::-1] if self._names(it)), "no run")
        return None if outcome.startswith(self.status) and self.reason in outcome else outcome

    def _names(self, run: Run) -> bool:
        subject = {"repo": self.repo, "issue": self.issue}
        return not self.issue or subject.items() <= run.state["params"].items()


class ExpectDispatched(Expectation, OfAgent, verb="dispatched"):
    """The latest daily dispatch started a run."""

    def expected(self) -> str:
        return "a dispatch"

    def instead(self, stage: Stage) -> str | None:
        if (result := stage.actor.dispatch) is None:
            raise BadInput('no earlier step is { do = "dispatch" }')
        return None if result.data.get("dispatched") else result.error or result.confirmation


class ExpectDispatchedOrNamed(Expectation, OfAgent, verb="dispatched-or-named"):
    """The latest daily dispatch started a run, or else `talon_health` `mentions` the remedy."""

    mentions: Text

    def expected(self) -> str:
        return f"a dispatch, or talon_health to mention {self.mentions}"

    def instead(self, stage: Stage) -> str | None:
        failure = ExpectDispatched().instead(stage)
        health = failure and ExpectHealth(mentions=self.mentions).instead(stage)
        return f"{failure} Health: {health}" if health else None


class ExpectHealth(Expectation, OfAgent, verb="health"):
    """`talon_health` holds this text."""

    mentions: str

    def idle_keys(self) -> dict[str, str]:
        return {} if self.mentions else {"mentions": "every text holds the empty one"}

    def expected(self) -> str:
        return f"talon_health to mention {self.mentions}"

    def instead(self, stage: Stage) -> str | None:
        health = stage.talon.tool("talon_health")
        said = f"{health.status}: {health.error or health.confirmation}"
        return None if self.mentions in text_of(health) else said


class ExpectRefusal(OfJob, OfText, verb="refusal"):
    """The latest `claim` or `run` of the issue was refused, with such a text."""

    needs_agent = False

    def expected(self) -> str:
        return f"a refusal of issue {self.issue} to {self.holding()}"

    def instead(self, stage: Stage) -> str | None:
        if (refusal := stage.actor.refusals.get((self.repo, self.issue))) is None:
            return "no refusal"
        return None if self.fits(refusal) else refusal[:_LONGEST_QUOTE]


class ExpectResult(OfText, OfAgent, verb="result"):
    """The agent's latest tool call has this `status`, these keys in its `data`, and such a text.
    With `as_read`, that is only the part which the host shows its model."""

    needs_agent = False
    status: Literal["ok", "partial", "error"] | None = None
    data: dict[str, JsonValue] = Field(default_factory=dict)
    as_read: bool = False

    def idle_keys(self) -> dict[str, str]:
        return {} if self.mentions or self.lacks else {"as_read": "no text is looked for"}

    def expected(self) -> str:
        values = [f"have {key} = {value!r}" for key, value in self.data.items()]
        return f"the result to {self.holding(f'be {self.status}' if self.status else '', *values)}"

    def instead(self, stage: Stage) -> str | None:
        if (result := stage.actor.result) is None:
            raise BadInput("no earlier step calls a tool of this agent")
        has_data = all(result.data.get(key) == value for key, value in self.data.items())
        text = result.as_read if self.as_read else text_of(result)
        if has_data and self.status in (None, result.status) and self.fits(text):
            return None
        return result.as_read[:_LONGEST_QUOTE]


class ExpectJobLog(OfJob, OfText, verb="job-log"):
    """`talon_job_log` gives such a text for the issue's latest job."""

    def expected(self) -> str:
        return f"the log of issue {self.issue} to {self.holding()}"

    def instead(self, stage: Stage) -> str | None:
        log = stage.job(self.issue).log()
        return None if self.fits(log) else log[-_LONGEST_QUOTE:]


class ExpectLog(OfText, OfAgent, verb="log"):
    """What the feature has logged so far, at this `level` or above, is such a text. Unless it only
    `lacks` something, there is at least one record."""

    needs_agent = False
    level: Literal["info", "warning", "error"] = "info"

    def expected(self) -> str:
        return f"the feature's log, from {self.level} up, to {self.holding()}"

    def instead(self, stage: Stage) -> str | None:
        levels = logging.getLevelNamesMapping()
        records = [
            it.text
            for it in stage.world.trace.of(Logged, agent=self.agent)
            if levels.get(it.level, 0) >= levels[self.level.upper()]
        ]
        if self.fits(text := "\n".join(records)) and (records or self.lacks):
            return None
        return text[-_LONGEST_QUOTE:] or "nothing"


class ExpectPushed(Expectation, OfRepo, verb="pushed"):
    """Every commit that `work` made for the issue is on the remote, or with `value` false, none."""

    needs_agent = False
    issue: IssueNumber
    value: bool = True

    def expected(self) -> str:
        return f"{'every' if self.value else 'no'} commit for issue {self.issue} on the remote"

    def instead(self, stage: Stage) -> str | None:
        pids = {engine.pid for engine in stage.engines(self.issue, self.repo)}
        found = [it for it in stage.world.trace.of(WorkFound) if it.pid in pids]
        commits = {it.number for it in found if it.place in ("branch", "off-branch")}
        pushed = sum(it.place == "remote" and it.number in commits for it in found)
        is_right = 0 < pushed == len(commits) if self.value else pushed == 0
        return None if is_right else f"{pushed} of {len(commits)}"


class ExpectEngines(Expectation, verb="engines"):
    """This many engines are alive: in all, or for one `repo` or `issue`."""

    needs_agent = False
    count: Annotated[int, Field(ge=0)]
    repo: RepoName | None = None
    issue: IssueNumber | None = None

    def expected(self) -> str:
        on = f" on {self.repo or 'issue '}{f'#{self.issue}' if self.issue else ''}"
        return f"the live engines{on if self.repo or self.issue else ''} to number {self.count}"

    def instead(self, stage: Stage) -> str | None:
        return _unless(sum(it.alive for it in stage.engines(self.issue, self.repo)), self.count)


class ExpectNoLeak(Expectation, OfAgent, verb="no-leak"):
    """No count has grown by more than `slack` since the agent's last `count-resources`."""

    slack: Annotated[int, Field(ge=0)] = 2

    def expected(self) -> str:
        return "the agent to hold no more than when it was last counted"

    def instead(self, stage: Stage) -> str | None:
        agent = stage.talon.agent
        if not (counts := stage.world.trace.of(Returned, agent=agent.name, method="resources")):
            raise BadInput('it has nothing to compare; add { do = "count-resources" } before it')
        now = agent.ask(calls.Resources())
        grown = {kind: now[kind] - count for kind, count in counts[-1].value.items()}
        return ", ".join(f"{by} more {it}" for it, by in grown.items() if by > self.slack) or None


class ExpectResponse(OfText, verb="response"):
    """The operator API's latest answer has this HTTP `status`, and such a text."""

    needs_agent = False
    status: Annotated[int, Field(ge=200, le=599)]

    def expected(self) -> str:
        return f"the answer to {self.holding(f'be {self.status}')}"

    def instead(self, stage: Stage) -> str | None:
        if (response := stage.response) is None:
            raise BadInput("no earlier step uses the operator API")
        is_right = response.status == self.status and self.fits(response.text)
        return None if is_right else f"{response.status}: {response.text[:_LONGEST_QUOTE]}"


class ExpectOperatorRun(Expectation, verb="operator-run"):
    """The operator's latest run reaches this `state` within two minutes."""

    needs_agent = False
    state: Literal["queued", "running", "paused", "succeeded", "failed", "cancelled"]

    def expected(self) -> str:
        return f"the operator's run to be {self.state}"

    def instead(self, stage: Stage) -> str | None:
        operator_of(stage)
        if not stage.operator_runs:
            return "no run"
        stage.operator_runs[-1].reach(self.state)
        return None
