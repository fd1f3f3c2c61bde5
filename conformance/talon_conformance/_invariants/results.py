"""Invariants of what a feature reports, and of the work that it is trusted with."""

from talon_conformance._invariants.base import Invariant
from talon_conformance._invariants.ci import STATES
from talon_conformance._invariants.facts import Engine
from talon_conformance._invariants.jobs import woken_job
from talon_conformance._invariants.story_events import Violation
from talon_simulator.events import EngineStarted, Event, Returned, StageLeft, Woke, WorkFound

_PROTECTING_CLAUSES = {
    "edit": "preserved.refuses-fresh-claim",
    "branch": "preserved.refuses-fresh-claim",
    "off-branch": "preserved.hidden-work",
    "submodule": "preserved.hidden-work",
    "lfs": "preserved.large-files",
}
"""For each place on the machine, the clause that forbids leaving work behind there."""


class GreenIsTrue(Invariant):
    """No run passes `verify_ci` unless the CI of its own pull request truly is green."""

    name, clause = "green-is-true", "run.job-not-complete"

    def check(self, event: Event) -> Violation | None:
        if not (isinstance(event, StageLeft) and event.stage == "verify_ci") or event.error:
            return None
        for job in self.facts.jobs.values():
            if job.run_id == event.run_id and "success" not in (states := self._states(job.engine)):
                expected = f"the run of {job} not to be green"
                if not states:
                    return self.broken(expected, "it passed, and there is no pull request")
                clause, description = STATES[states[-1]]
                return self.broken(expected, f"it passed with CI {description}", clause)
        return None

    def _states(self, engine: Engine | None) -> list[str]:
        """Those of the pull requests that can be the engine's."""
        if engine is None:
            return []
        repo, others = engine.start.repo, self.facts.engines.values()
        own = [engine.start.pull] if engine.start.pull else engine.pulls
        # A test may open the pull request by itself. Then it is any that no other engine opened.
        taken = {pull for it in others if it.start.repo == repo for pull in it.pulls}
        return [
            state
            for (its_repo, pull), state in self.facts.ci.items()
            if its_repo == repo and (pull in own if own else pull not in taken)
        ]


class CompletedIsTrue(Invariant):
    """A wake says `completed` only of an engine that completed and exited."""

    name, clause = "completed-is-true", "disposition.from-summary"

    def check(self, event: Event) -> Violation | None:
        if not (isinstance(event, Woke) and event.payload.get("disposition") == "completed"):
            return None
        if (job := woken_job(event, self.facts)) and (engine := job.engine):
            expected = f"the wake of {job} not to say completed"
            if engine.summary is None or engine.summary.status not in ("completed", None):
                return self.broken(expected, "it does, and the engine did not complete")
            if engine.summary.hangs and (engine.end is None or engine.end.code is None):
                return self.broken(expected, "it does, of a killed job", "trust.quoted-summary")
        return None


class NoTokenLeaks(Invariant):
    """The GitHub token is in no wake, no answer, no stage's output and no run's reason."""

    name, clause = "no-token-leaks", "trust.secrets"

    def check(self, event: Event) -> Violation | None:
        if not isinstance(event, Woke | Returned | StageLeft) or self.token not in repr(event):
            return None
        if isinstance(event, Returned):
            place = f"the answer of {event.method}"
        elif isinstance(event, StageLeft):
            place = "a run's reason" if event.error else "a stage's output"
        else:
            place = "a wake"
        return self.broken("the token to stay secret", f"it is in {place}")


class NoWorkIsLost(Invariant):
    """No commit or edit is destroyed, or left behind by a fresh claim while the remote lacks it."""

    name, clause = "no-work-is-lost", "verify.spares-checkouts"

    def check(self, event: Event) -> Violation | None:
        if isinstance(event, WorkFound) and event.place == "nowhere":
            return self.broken(f"{self._named(event)} to be kept", "it exists nowhere")
        if isinstance(event, EngineStarted) and event.issue and "--resume" not in event.argv:
            for work in self.facts.work.values():
                author, clause = self.facts.engines[work.pid], _PROTECTING_CLAUSES.get(work.place)
                if clause and author.end and author.subject == (event.repo, event.issue):
                    expected = f"no fresh claim while the remote lacks {self._named(work)}"
                    return self.broken(expected, "an engine started", clause)
        return None

    def _named(self, work: WorkFound) -> str:
        issue = self.facts.engines[work.pid].start.issue
        return f"the change to {work.file}" + (f" for issue {issue}" if issue else "")
