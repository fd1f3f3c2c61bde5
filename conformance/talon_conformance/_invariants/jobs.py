"""Invariants of how a feature keeps track of its jobs."""

import re
from collections import Counter

from talon_conformance._invariants.base import Invariant
from talon_conformance._invariants.facts import Facts, Job, statuses, success
from talon_conformance._invariants.story_events import Recovered, Violation
from talon_conformance.vocabulary import ENDED_RUN, LIVE, POLL_BUDGET_S
from talon_simulator.events import (
    Booted,
    Called,
    EngineStarted,
    Event,
    FaultFired,
    Returned,
    Signalled,
    Woke,
)

_CANCEL_REQUEST = re.compile(r"POST \S*/runs/([^/]+)/controls/cancel")


def woken_job(event: Woke, facts: Facts) -> Job | None:
    is_of_a_job = event.source == "talon.job_complete"
    return facts.jobs.get(str(event.payload.get("job_id"))) if is_of_a_job else None


def _listing(event: Event) -> dict[str, str] | None:
    """Each job's status, if the event is a successful `talon_status`."""
    data = success(event, "talon_status")
    return None if data is None else statuses(data.get("jobs"))


class _OfRecords(Invariant):
    def misrecorded(self, agent: str, expected: str, observed: str, clause: str = "") -> Violation:
        """A damaged, shared or renamed registry is the likely cause, and so gives the clause."""
        if self.facts.owner(agent) in self.facts.damaged:
            clause = "state.damaged-registry"
        elif self.facts.shares_state(agent):
            clause = "state.two-agents"
        elif self.facts.has_varied_paths:
            clause = "luck.varied-world"
        return self.broken(expected, observed, clause)


class _OfListings(_OfRecords):
    """Holds a whole listing to what was so when it was asked for. More may happen meanwhile."""

    def __init__(self, facts: Facts, token: str) -> None:
        super().__init__(facts, token)
        self._asked: dict[int | None, tuple[list[Job], set[int]]] = {}

    def check(self, event: Event) -> Violation | None:
        if not isinstance(event, Called | Returned) or event.method != "talon_status":
            return None
        engines = {it.start.pid for it in self.facts.live_engines_of(event.agent)}
        if isinstance(event, Called):
            if not event.arguments:
                self._asked[len(self.facts.events)] = self.facts.jobs_of(event.agent), engines
        elif event.called in self._asked and (listed := _listing(event)) is not None:
            jobs, engines_then = self._asked.pop(event.called)
            if gap := self.gap_in(listed, jobs, len(engines & engines_then)):
                return self.misrecorded(event.agent, *gap)
        return None

    def gap_in(
        self, listed: dict[str, str], jobs: list[Job], engines: int
    ) -> tuple[str, str] | None:
        """What was expected and what was observed, if the listing leaves something out."""
        raise NotImplementedError


class NoJobIsLost(_OfListings):
    """`talon_status` lists every acknowledged job, or does not succeed."""

    name, clause = "no-job-is-lost", "supervision.adopts"

    def gap_in(self, listed: dict[str, str], jobs: list[Job], _: int) -> tuple[str, str] | None:
        lost = next((job for job in jobs if job.id not in listed), None)
        return (f"talon_status to list {lost}", "it does not") if lost else None


class NoEngineIsUnlisted(_OfListings):
    """`talon_status` lists at least as many live jobs as the agent has engines."""

    name, clause = "no-engine-is-unlisted", "supervision.crash-in-dispatch"

    def gap_in(self, listed: dict[str, str], _: list[Job], engines: int) -> tuple[str, str] | None:
        live = sum(status in LIVE for status in listed.values())
        return (f"a live job for each of {engines} engines", f"{live}") if live < engines else None


class NoneStartsTwice(_OfRecords):
    """No agent starts an engine on an issue while another of its engines is at work on it."""

    name, clause = "none-starts-twice", "state.one-claim-per-issue"

    def check(self, event: Event) -> Violation | None:
        if isinstance(event, EngineStarted) and event.issue is not None:
            others = self.facts.live_engines_of(event.agent)
            if any(it.subject == (event.repo, event.issue) for it in others):
                expected = f"one engine on issue {event.issue}"
                return self.misrecorded(event.agent, expected, "a second one started")
        return None


class TerminalStays(_OfRecords):
    """A terminal status, once reported, never changes."""

    name, clause = "terminal-stays", "supervision.terminal-is-durable"

    def __init__(self, facts: Facts, token: str) -> None:
        super().__init__(facts, token)
        self._ended: dict[str, str] = {}

    def check(self, event: Event) -> Violation | None:
        for job_id, status in (_listing(event) or {}).items():
            if (job := self.facts.jobs.get(job_id)) is None:
                continue
            if (earlier := self._ended.get(job_id, status)) != status:
                return self.misrecorded(job.owner, f"{job} to stay {earlier}", status)
            if status not in (*LIVE, "cancel_unrecorded"):
                self._ended[job_id] = status
        return None


class WakesOnce(_OfRecords):
    """A job wakes its agent at most once, and has done so by the end of `recover`."""

    name, clause = "wakes-once", "supervision.wake-once"

    def __init__(self, facts: Facts, token: str) -> None:
        super().__init__(facts, token)
        self._wakes: Counter[tuple[str, str]] = Counter()

    def check(self, event: Event) -> Violation | None:
        if isinstance(event, Woke) and (job := woken_job(event, self.facts)):
            self._wakes[event.agent, job.id] += 1
            if self._wakes[event.agent, job.id] == 2:
                return self.misrecorded(event.agent, f"one wake for {job}", "a second one")
        elif isinstance(event, Recovered):
            for job in self.facts.jobs_of(event.agent):
                if job.engine and not self._wakes[event.agent, job.id]:
                    return self.misrecorded(event.agent, f"a wake for {job}", "none")
        return None


class NothingForeignIsSignalled(Invariant):
    """A signal reaches a job only if that one is being cancelled, or is wedged."""

    name, clause = "nothing-foreign-is-signalled", "supervision.targeted"

    def __init__(self, facts: Facts, token: str) -> None:
        super().__init__(facts, token)
        self._cancelled: set[str] = set()
        self._signalled_at: dict[str, float] = {}
        self._latest_call: Called | None = None
        self._held_cancels: set[str] = set()
        """No target can keep a job from ending between its last look and its signal."""

    def check(self, event: Event) -> Violation | None:
        if isinstance(event, FaultFired) and event.fault == "hold" and self._latest_call:
            self._held_cancels.add(str(self._latest_call.arguments.get("job_id")))
        if isinstance(event, Called):
            # Time need not pass between two calls, yet their signals are not sent together.
            self._signalled_at.clear()
            self._latest_call = event
            if event.method == "talon_cancel":
                self._cancelled.add(str(event.arguments.get("job_id")))
            self._cancelled.update(_CANCEL_REQUEST.findall(event.method))
        if not isinstance(event, Signalled):
            return None
        for engine in self.facts.engines.values():
            if not (job := engine.job) or event.pid not in (engine.start.pid, engine.start.pgid):
                continue
            # Signals sent together, such as SIGTERM and SIGCONT, are judged by the first.
            if self._signalled_at.get(job.id) == event.at:
                continue
            self._signalled_at[job.id], expected = event.at, f"no signal for {job}"
            if engine.end and not engine.has_forked and job.id not in self._held_cancels:
                observed = f"{event.signal} after its end"
                return self.broken(expected, observed, "cancel.no-stale-signal")
            if job.id not in self._cancelled and not engine.summary:
                return self.broken(expected, f"{event.signal}, and nobody had cancelled it")
        return None


class PauseHolds(Invariant):
    """An agent starts no engine between an acknowledged pause and a resume. Calls that overlap may
    take effect in either order."""

    name, clause = "pause-holds", "dispatch.pause"

    def __init__(self, facts: Facts, token: str) -> None:
        super().__init__(facts, token)
        self._paused: set[str] = set()
        self._open: dict[int | None, Called] = {}
        """The claims and resumes that have no answer yet, by their index."""
        self._starting: set[tuple[str, str]] = set()
        """The agent and issue of each claim that is acknowledged, but has no engine yet."""
        self._overtaken: set[tuple[str, str]] = set()
        """Those, and the open claims, when a pause was acknowledged."""
        self._started_at: dict[tuple[str, str], int] = {}
        self._resumed_at = -1

    def check(self, event: Event) -> Violation | None:
        now = len(self.facts.events)
        match event:
            case Called(method="talon_claim"):
                self._open[now] = event
            case Called(method="talon_resume"):
                self._open[now], self._resumed_at = event, now
                self._paused.discard(self.facts.owner(event.agent))
            case Returned() if success(event, "talon_pause") is not None:
                is_resuming = any(it.method == "talon_resume" for it in self._open.values())
                if not is_resuming and self._resumed_at < (event.called or now):
                    self._paused.add(self.facts.owner(event.agent))
                self._overtaken = self._starting | set(map(_claimed_by, self._open.values()))
            case Returned():
                call = self._open.pop(event.called, None)
                if call and success(event, "talon_claim") is not None:
                    has_started = self._started_at.get(_claimed_by(call), 0) > (event.called or 0)
                    self._starting |= set() if has_started else {_claimed_by(call)}
            case Booted():
                self._open = {at: it for at, it in self._open.items() if it.agent != event.agent}
            case EngineStarted():
                claim = (event.agent, str(event.issue))
                if self.facts.owner(event.agent) in self._paused and claim not in self._overtaken:
                    return self.broken("no engine to start during a pause", "one started")
                self._started_at[claim] = now
                self._starting.discard(claim)
                self._overtaken.discard(claim)
        return None


def _claimed_by(call: Called) -> tuple[str, str]:
    return call.agent, str(call.arguments.get("issue"))


class EverythingEnds(_OfRecords):
    """A job ends with its engine, unless a fault gets in the way. By the end of `recover`, every
    run and every job has ended."""

    name, clause = "everything-ends", "run.job-timeout"

    def __init__(self, facts: Facts, token: str) -> None:
        super().__init__(facts, token)
        self._runs: dict[tuple[str, str], str] = {}
        self._listed: dict[str, dict[str, str] | None] = {}
        self._has_had_fault = False

    def check(self, event: Event) -> Violation | None:
        match event:
            case FaultFired():
                self._has_had_fault = True
            case Returned() if run := success(event, "workflow_status"):
                self._runs[event.agent, run["run_id"]] = run["status"]
            case Returned(method="talon_status"):
                self._listed[event.agent] = _listing(event)
                return None if self._has_had_fault else self._check_listing(event)
            case Recovered():
                return self._check_recovery(event.agent)
        return None

    def _check_listing(self, event: Returned) -> Violation | None:
        for job_id, status in (self._listed[event.agent] or {}).items():
            engine = job.engine if (job := self.facts.jobs.get(job_id)) else None
            end = engine.end if engine and not engine.has_forked else None
            if status in LIVE and end and event.at - end.at > POLL_BUDGET_S:
                expected, observed = f"{job} to end with its engine", f"it is still {status}"
                return self.misrecorded(event.agent, expected, observed, "job.status")
        return None

    def _check_recovery(self, agent: str) -> Violation | None:
        runs = {status for (its_agent, _), status in self._runs.items() if its_agent == agent}
        if open_runs := runs - {*ENDED_RUN, "cancelled"}:
            return self.broken("every run to end", f"one is still {min(open_runs)}")
        listed = self._listed.get(agent)
        if listed is None or any(status in LIVE for status in listed.values()):
            seen = "talon_status fails" if listed is None else "one is still live"
            return self.misrecorded(agent, "every job to end with its engine", seen, "job.status")
        return None
