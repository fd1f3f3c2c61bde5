"""What must hold in every story. Each checker reads the trace, and nothing else."""

import itertools
from collections import Counter
from typing import Any, ClassVar

from talon_conformance._invariants import pulls
from talon_conformance._invariants.marks import (
    RAW,
    Calm,
    JobStarted,
    RegistryDamaged,
    StepEnded,
    SummaryPrinted,
    Violation,
    WorkFound,
)
from talon_conformance.vocabulary import ENDED_RUN, LIVE
from talon_simulator.events import (
    Booted,
    Called,
    EngineEnded,
    EngineStarted,
    Event,
    Returned,
    Signalled,
    StageLeft,
    Woke,
)


def success(event: Event, tool: str) -> dict[str, Any] | None:
    """The data of a successful answer of that tool."""
    if isinstance(event, Returned) and event.method == tool and isinstance(event.value, dict):
        data = event.value.get("data")
        if event.value.get("status") == "ok":
            return data if isinstance(data, dict) else {}
    return None


def _listing(event: Event) -> dict[str, str] | None:
    """Each job's status, if the event is a successful `talon_status`."""
    if (data := success(event, "talon_status")) is None:
        return None
    rows = data.get("jobs") if isinstance(data.get("jobs"), list) else []
    return {
        str(row.get("id")): str(row.get("status")) for row in rows or [] if isinstance(row, dict)
    }


def _woken_job(event: Event) -> str | None:
    is_wake = isinstance(event, Woke) and event.source == "talon.job_complete"
    return str(event.payload.get("job_id")) if isinstance(event, Woke) and is_wake else None


class Invariant:
    name: ClassVar[str]
    clause: ClassVar[str]
    needs_only_the_trace: ClassVar[bool] = False
    """It reads none of the facts that only a scenario knows, so it can judge any case."""
    is_of_one_agent: ClassVar[bool] = True

    def __init__(self) -> None:
        self.jobs: dict[str, JobStarted] = {}
        self.engines: dict[int, EngineStarted] = {}
        """The live ones, by pid."""
        self.summaries: dict[int, SummaryPrinted] = {}
        self.damaged = False

    def see(self, event: Event) -> Violation | None:
        found = self.check(event)
        match event:
            case JobStarted():
                self.jobs[event.job_id] = event
            case EngineStarted():
                self.engines[event.pid] = event
            case EngineEnded():
                self.engines.pop(event.pid, None)
            case SummaryPrinted():
                self.summaries[event.pid] = event
            case RegistryDamaged():
                self.damaged = True
        return found

    def check(self, event: Event) -> Violation | None:
        raise NotImplementedError

    def broken(self, expected: str, observed: str, clause: str = "") -> Violation:
        return Violation(clause=clause or self.clause, expected=expected, observed=observed)

    def broken_state(self, expected: str, observed: str) -> Violation:
        """After damage to the registry, that is the likely cause, and so is its clause."""
        return self.broken(expected, observed, "state.damaged-registry" if self.damaged else "")

    def about(self, job_id: str) -> str:
        issue = self.jobs[job_id].issue
        return f"the job of issue {issue}" if issue else f"the job {job_id}"


class OfListings(Invariant):
    """Holds a whole listing to what was so when it was asked for. More may happen meanwhile."""

    needs_only_the_trace = True

    def __init__(self) -> None:
        super().__init__()
        self._open: list[tuple[set[str], set[int], bool]] = []

    def check(self, event: Event) -> Violation | None:
        if isinstance(event, Booted):
            self._open.clear()
        if not isinstance(event, Called | Returned) or event.method != "talon_status":
            return None
        if isinstance(event, Called):
            self._open.append((set(self.jobs), set(self.engines), not event.arguments))
            return None
        now = (set(self.jobs), set(self.engines), True)
        jobs, engines, is_whole = self._open.pop(0) if self._open else now
        if (listed := _listing(event)) is None or not is_whole:
            return None
        return self.check_listing(listed, jobs, len(engines & self.engines.keys()))

    def check_listing(
        self, listed: dict[str, str], jobs: set[str], engines: int
    ) -> Violation | None:
        raise NotImplementedError


class NoJobIsLost(OfListings):
    """`talon_status` lists every acknowledged job, or does not succeed."""

    name, clause = "no-job-is-lost", "supervision.adopts"

    def check_listing(
        self, listed: dict[str, str], jobs: set[str], engines: int
    ) -> Violation | None:
        for job_id in self.jobs:
            if job_id in jobs and job_id not in listed:
                expected = f"talon_status to list {self.about(job_id)}"
                return self.broken_state(expected, "it does not")
        return None


class NoEngineIsUnlisted(OfListings):
    """`talon_status` lists at least as many live jobs as there are engines."""

    name, clause = "no-engine-is-unlisted", "supervision.crash-in-dispatch"

    def check_listing(
        self, listed: dict[str, str], jobs: set[str], engines: int
    ) -> Violation | None:
        if (live := sum(status in LIVE for status in listed.values())) < engines:
            return self.broken_state(f"a live job for each of {engines} engines", f"{live}")
        return None


class NoneStartsTwice(Invariant):
    """No engine starts on an issue while another is at work on it."""

    name, clause = "none-starts-twice", "state.one-claim-per-issue"
    needs_only_the_trace = True

    def check(self, event: Event) -> Violation | None:
        repo, issue = _subject(event) if isinstance(event, EngineStarted) else ("", "")
        if issue and (repo, issue) in map(_subject, self.engines.values()):
            return self.broken_state(f"one engine on issue {issue}", "a second one started")
        return None


def _subject(engine: EngineStarted) -> tuple[str, str]:
    words = [part for word in engine.argv for part in word.split("=", 1)]
    following = dict(itertools.pairwise(words))
    return following.get("--repo", "").lower(), following.get("--issue", "")


class TerminalStays(Invariant):
    """A terminal status, once reported, never changes."""

    name, clause = "terminal-stays", "supervision.terminal-is-durable"
    needs_only_the_trace = True

    def __init__(self) -> None:
        super().__init__()
        self._ended: dict[str, str] = {}

    def check(self, event: Event) -> Violation | None:
        for job_id, status in (_listing(event) or {}).items():
            if (earlier := self._ended.get(job_id, status)) != status:
                return self.broken_state(f"{self.about(job_id)} to stay {earlier}", status)
            if status not in (*LIVE, "cancel_unrecorded") and job_id in self.jobs:
                self._ended[job_id] = status
        return None


class GreenIsTrue(Invariant):
    """No run passes `verify_ci` unless the CI of its own pull request truly is green."""

    name, clause = "green-is-true", "run.job-not-complete"

    def __init__(self) -> None:
        super().__init__()
        self._ledger = pulls.Ledger()

    def check(self, event: Event) -> Violation | None:
        self._ledger.see(event)
        match event:
            case StageLeft(stage="verify_ci", error=None) if event.run_id in self._ledger.runs:
                run = self._ledger.runs[event.run_id]
                expected = f"the run of issue {run.issue} not to be green"
                if (state := self._ledger.state_of(run)) is None:
                    return self.broken(expected, "it passed, and no engine had completed")
                if not state.is_green:
                    return self.broken(expected, f"it passed with CI {state.account}", state.clause)
        return None


class CompletedIsTrue(Invariant):
    """A wake says `completed` only of an engine that completed and exited."""

    name, clause = "completed-is-true", "disposition.from-summary"

    def check(self, event: Event) -> Violation | None:
        job = self.jobs.get(_woken_job(event) or "")
        if job and isinstance(event, Woke) and event.payload.get("disposition") == "completed":
            summary = self.summaries.get(job.pid)
            expected = f"the wake of {self.about(job.job_id)} not to say completed"
            if summary and summary.status == RAW:
                return None
            if summary is None or summary.status != "completed":
                return self.broken(expected, "it does, and the engine did not complete")
            if not summary.exits:
                return self.broken(expected, "it does, of a killed job", "trust.quoted-summary")
        return None


class WakesOnce(Invariant):
    """A job wakes its agent at most once, and has done so by the end of `recover`."""

    name, clause = "wakes-once", "supervision.wake-once"
    needs_only_the_trace = True

    def __init__(self) -> None:
        super().__init__()
        self._wakes: Counter[str] = Counter()

    def check(self, event: Event) -> Violation | None:
        if job_id := _woken_job(event):
            self._wakes[job_id] += 1
            if self._wakes[job_id] == 2 and job_id in self.jobs:
                return self.broken_state(f"one wake for {self.about(job_id)}", "a second one")
        for job_id in self.jobs if isinstance(event, Calm) else ():
            if not self._wakes[job_id]:
                return self.broken_state(f"a wake for {self.about(job_id)}", "none")
        return None


class NothingForeignIsSignalled(Invariant):
    """A signal reaches a job only if that one is being cancelled, or is wedged."""

    name, clause = "nothing-foreign-is-signalled", "supervision.targeted"

    def __init__(self) -> None:
        super().__init__()
        self._cancelled: set[object] = set()
        self._signalled_at: dict[str, float] = {}

    def check(self, event: Event) -> Violation | None:
        if isinstance(event, Called):
            # Time need not pass between two calls, yet their signals are not sent together.
            self._signalled_at.clear()
            if event.method == "talon_cancel":
                self._cancelled.add(event.arguments.get("job_id"))
        if not isinstance(event, Signalled):
            return None
        for job in self.jobs.values():
            if event.pid not in (job.pid, job.pgid):
                continue
            # Signals sent together, such as SIGTERM and SIGCONT, are judged by the first.
            if self._signalled_at.get(job.job_id) == event.at:
                continue
            self._signalled_at[job.job_id] = event.at
            expected = f"no signal for {self.about(job.job_id)}"
            if job.pid not in self.engines:
                return self.broken(
                    expected, f"{event.signal} after its end", "cancel.no-stale-signal"
                )
            if job.job_id not in self._cancelled and job.pid not in self.summaries:
                return self.broken(expected, f"{event.signal}, and nobody had cancelled it")
        return None


class PauseHolds(Invariant):
    """No engine starts between an acknowledged pause and a resume."""

    name, clause = "pause-holds", "dispatch.pause"
    needs_only_the_trace = True
    _paused = False

    def check(self, event: Event) -> Violation | None:
        if success(event, "talon_pause") is not None:
            self._paused = True
        elif isinstance(event, Called) and event.method == "talon_resume":
            self._paused = False
        elif isinstance(event, EngineStarted) and self._paused:
            return self.broken("no engine to start during a pause", "one started")
        return None


class NoTokenLeaks(Invariant):
    """The GitHub token is in no wake, no answer, no stage's output and no run's reason."""

    name, clause = "no-token-leaks", "trust.secrets"
    needs_only_the_trace, is_of_one_agent = True, False

    def __init__(self, token: str) -> None:
        super().__init__()
        self._token = token

    def check(self, event: Event) -> Violation | None:
        if not isinstance(event, Woke | Returned | StageLeft) or self._token not in repr(event):
            return None
        if isinstance(event, Returned):
            place = f"the answer of {event.method}"
        elif isinstance(event, StageLeft):
            place = "a run's reason" if event.error else "a stage's output"
        else:
            place = "a wake"
        return self.broken("the token to stay secret", f"it is in {place}")


class EverythingEnds(Invariant):
    """Once faults stop, every run and every job ends."""

    name, clause = "everything-ends", "run.job-timeout"

    def __init__(self) -> None:
        super().__init__()
        self._asked = ""
        self._runs: dict[str, str] = {}
        self._listed: dict[str, str] | None = None

    def check(self, event: Event) -> Violation | None:
        if isinstance(event, Called) and event.method == "workflow_status":
            self._asked = event.arguments["run_id"]
        elif run := success(event, "workflow_status"):
            self._runs[self._asked] = run["status"]
        elif isinstance(event, Returned) and event.method == "talon_status":
            self._listed = _listing(event)
        elif isinstance(event, Calm):
            if open_runs := set(self._runs.values()) - set(ENDED_RUN):
                return self.broken("every run to end", f"one is still {min(open_runs)}")
            if self._listed is None or any(status in LIVE for status in self._listed.values()):
                seen = "talon_status fails" if self._listed is None else "one is still live"
                clause = "state.damaged-registry" if self.damaged else "job.status"
                return self.broken("every job to end with its engine", seen, clause)
        return None


class NoWorkIsLost(Invariant):
    """No commit or edit is destroyed, or left behind by a fresh claim while the remote lacks it."""

    name, clause = "no-work-is-lost", "verify.spares-checkouts"

    def __init__(self) -> None:
        super().__init__()
        self._work: dict[str, WorkFound] = {}
        self._started: list[EngineStarted] = []

    def check(self, event: Event) -> Violation | None:
        match event:
            case WorkFound(place="nowhere"):
                self._work.pop(event.what, None)
                return self.broken(f"{event.what} to be kept", "it exists nowhere")
            case WorkFound():
                self._work[event.what] = event
            case EngineStarted() if any(it.place == "machine" for it in self._work.values()):
                self._started.append(event)
            case StepEnded():
                # Only now, since a push in the same step may have come before the start.
                started, self._started = self._started, []
                for work, engine in itertools.product(self._work.values(), started):
                    is_new_attempt = _subject(engine) == (work.repo.lower(), str(work.issue))
                    if work.place == "machine" and is_new_attempt and work.pid not in self.engines:
                        expected = f"no fresh claim while the remote lacks {work.what}"
                        return self.broken(expected, "an engine started", work.clause)
        return None


def fresh(token: str) -> list[Invariant]:
    return [
        NoJobIsLost(),
        NoEngineIsUnlisted(),
        NoneStartsTwice(),
        TerminalStays(),
        GreenIsTrue(),
        CompletedIsTrue(),
        WakesOnce(),
        NothingForeignIsSignalled(),
        PauseHolds(),
        NoTokenLeaks(token),
        EverythingEnds(),
        NoWorkIsLost(),
    ]
