"""The steps that launch and end past jobs in their order, each with what should follow."""

import functools
from collections.abc import Callable
from datetime import datetime
from typing import Any

from talon_conformance._capture.answers import Answers
from talon_conformance._capture.configuration import lane_size, mode_of
from talon_conformance._capture.draft import Draft
from talon_conformance._capture.evidence import PastJob
from talon_conformance._capture.output import Ending, ending_of
from talon_conformance._invariants.ci import STATES
from talon_conformance._scenario.steps import calls, engine, expectations, machine, repository
from talon_conformance._scenario.steps.ci_states import GREEN
from talon_conformance.vocabulary import REPO
from talon_simulator.clock import DAY, MINUTE

_FIRST_SIGNAL_CODE = 128
_LONGEST_GAP_S = 30 * DAY
_NO_REAL_ISSUE = 0


class JobSteps:
    def __init__(self, draft: Draft, jobs: list[PastJob], answers: Answers) -> None:
        self._draft, self._jobs, self._answers = draft, jobs, answers
        self._wedged: list[PastJob] = []
        self._live: list[PastJob] = []
        self._doubled: set[PastJob] = set()
        checked = [it for it in jobs if it.is_of_the_pipeline and self._ending(it).pull]
        self._answered = next(
            (it for it in reversed(checked) if answers.pull in (None, self._ending(it).pull)), None
        )
        """The job of whose pull request the saved answers tell."""

    def add_to_draft(self) -> None:
        repos = dict.fromkeys(self._draft.names.repo(job.repo) for job in self._jobs)
        self._draft.steps += [repository.AddRepository(name=it) for it in repos if it != REPO]
        events: list[tuple[datetime, Callable[[], None]]] = []
        for job in self._jobs:
            events.append((job.started, functools.partial(self._launch, job)))
            events.append(
                (max(job.started, job.noticed or job.started), functools.partial(self._end, job))
            )
        now = self._jobs[0].started
        for time, happen in sorted(events, key=lambda event: event[0]):
            if minutes := int(min((time - now).total_seconds(), _LONGEST_GAP_S) // MINUTE):
                self._draft.steps.append(machine.Advance(by=f"{minutes}m"))
                now = time
            happen()
        if self._draft.todays_settings:
            self._draft.steps += self._draft.todays_settings
            self._draft.unknowns.append(
                "When the settings and the lane changed. The scenario sets them after the jobs."
            )
        if self._wedged:
            self._expect_eviction()
        if self._answers != Answers() and not self._answered:
            self._draft.warnings.append("No selected run has the pull request of the saved answers")

    def _subject(self, job: PastJob) -> dict[str, Any]:
        names = self._draft.names
        return {"repo": names.repo(job.repo), "issue": names.issue(job.issue or 0)}

    def _own(self, job: PastJob) -> dict[str, Any]:
        return {"agent": self._draft.names.agent(job.agent.name), **self._subject(job)}

    def _about(self, job: PastJob) -> str:
        return "{repo}#{issue}".format(**self._subject(job))

    def _ending(self, job: PastJob) -> Ending:
        return ending_of(job.log_end or "", job.issue or 0, self._subject(job)["issue"])

    def _is_run(self, job: PastJob) -> bool:
        return job.is_of_the_pipeline and mode_of(job.agent) is not None

    def _launch(self, job: PastJob) -> None:
        launch = calls.RunPipeline if self._is_run(job) else calls.Claim
        self._draft.steps.append(launch(**self._own(job)))
        # Of any agent: in the scenario they all share one workspace, so a feature may refuse one.
        if twins := [it for it in self._live if self._subject(it) == self._subject(job)]:
            self._doubled |= {job, *twins}
            said = f"A second engine started on {self._about(job)}"
            self._draft.suggestions.append((said, "state.one-claim-per-issue"))
        self._live.append(job)

    def _end(self, job: PastJob) -> None:
        steps, before = self._draft.steps, len(self._draft.steps)
        self._add_the_ending(job)
        if job in self._doubled:  # a right feature has only one of the two jobs
            steps[before:] = [
                it for it in steps[before:] if not isinstance(it, expectations.Expectation)
            ]

    def _add_the_ending(self, job: PastJob) -> None:
        draft, own, ending = self._draft, self._own(job), self._ending(job)
        if job.log_end is None:
            draft.unknowns.append(
                f"What the engine of {self._about(job)} printed: its log is gone."
            )
            draft.warnings.append(f"{job.file('log_path')}: the log of job {job.id} cannot be read")
        if job.seems_live and job.code is None and not job.was_cancelled:
            if ending.status:
                draft.steps.append(engine.Wedge(**own))
                self._wedged.append(job)
            return
        self._live.remove(job)
        if job.was_cancelled:
            draft.steps.append(calls.Cancel(**own))
            draft.steps.append(expectations.ExpectJob(status="cancelled", **own))
        elif job.code is None or not 0 <= job.code < _FIRST_SIGNAL_CODE:
            draft.steps.append(engine.Kill(**own))
            draft.steps.append(expectations.ExpectWait(outcome="failed", **own))
        elif ending.status:
            self._finish(job, ending, job.code)
        else:
            draft.steps += [engine.Print(text=ending.misshapen, **own)] if ending.misshapen else []
            draft.steps.append(engine.Exit(code=job.code, **own))
            self._expect_unknown(job, "left no summary that can be read")

    def _finish(self, job: PastJob, ending: Ending, code: int) -> None:
        draft, own = self._draft, self._own(job)
        answers = self._answers if job is self._answered else Answers()
        keys: dict[str, Any] = {"status": ending.status, "code": code, "then_prints": ending.noise}
        keys |= (
            {"ci": answers.ci or "success"}
            if ending.status == "completed"
            else {"detail": "Some text."}
        )
        draft.steps += [*answers.errors, engine.Finish(**keys, **own)]
        if ending.noise:
            # The contract allows either reading, so the disposition is left open.
            said = f"The engine of {self._about(job)} printed more after its summary"
            draft.suggestions.append((said, "disposition.unknown"))
            draft.steps.append(
                expectations.ExpectJob(status="failed" if code else "complete", **own)
            )
        elif code or ending.status == "failed":
            draft.steps.append(expectations.ExpectWait(outcome="failed", **own))
        elif ending.status != "completed":
            clause = "disposition.from-summary"
            draft.suggestions.append((f"The engine of {self._about(job)} stopped to ask", clause))
            draft.steps.append(expectations.ExpectWait(outcome="partial", clause=clause, **own))
        else:
            draft.steps.append(expectations.ExpectWait(outcome="done", **own))
            if self._is_run(job):
                self._expect_verdict(job, answers)

    def _expect_unknown(self, job: PastJob, what: str) -> None:
        clause = "disposition.unknown"
        self._draft.suggestions.append((f"The engine of {self._about(job)} {what}", clause))
        wake = expectations.ExpectWake(disposition="unknown", clause=clause, **self._own(job))
        self._draft.steps.append(wake)

    def _expect_verdict(self, job: PastJob, answers: Answers) -> None:
        draft, about = self._draft, self._about(job)
        if answers.ci is None:
            draft.unknowns.append(
                f"The CI of {about}: no saved answer lists it. The scenario makes it green."
            )
        if answers.ci is None and not answers.errors:
            return
        ci, clause = answers.ci or "success", "ci.transient"
        said = f"GitHub refused a request about {about}"
        if answers.errors:
            draft.unknowns.append("How often GitHub gave each error. The scenario gives each once.")
        if not (answers.errors and ci in GREEN):
            said, clause = f"The CI of {about} was {STATES[ci].description}", STATES[ci].clause
        draft.suggestions.append((said, clause))
        status: Any = "completed" if ci in GREEN else "failed"
        verdict = expectations.ExpectRun(status=status, clause=clause, **self._own(job))
        draft.steps += [machine.Advance(by="40m", stride="2m"), verdict]

    def _expect_eviction(self) -> None:
        draft, job, clause = self._draft, self._wedged[0], "supervision.wedged-evicted"
        said = f"The engine of {self._about(job)} printed its summary and did not exit"
        draft.suggestions.append((said, clause))
        draft.unknowns.append("How long that engine hung. The scenario assumes 12 hours.")
        draft.steps.append(machine.Advance(by="12h"))
        beside = [it for it in self._live if it.agent is job.agent]
        if len(beside) == lane_size(job.agent):
            draft.unknowns.append(
                "Which launches the full lane refused. The scenario tries one claim."
            )
            later = self._own(job)
            later["issue"] = draft.names.issue(_NO_REAL_ISSUE)
            running = expectations.ExpectJob(status="running", clause=clause, **later)
            draft.steps += [calls.Claim(**later), running]
        else:
            draft.steps.append(
                expectations.ExpectEngines(count=0, clause=clause, **self._subject(job))
            )
