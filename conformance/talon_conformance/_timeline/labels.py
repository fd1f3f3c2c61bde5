"""Gives each kind of event its lane and a short label."""

from typing import Literal

from talon_conformance._invariants import story_events
from talon_conformance._invariants.facts import Facts
from talon_conformance._triggering import ScriptIsAlive, ScriptOrdered
from talon_simulator import events
from talon_simulator.trace import Trace

HOST, FEATURE, GITHUB, STORY = "host", "feature", "GitHub", "story"
HANGS, DAMAGED = "prints its summary and never exits", "jobs.json is damaged"
_HOW_IT_ENDED = ("status", "disposition")

Kind = Literal["event", "story", "trouble", "violation"]


def clip(text: str, width: int) -> str:
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= width else text[: width - 1] + "…"


class JobLanes:
    def __init__(self, trace: Trace) -> None:
        self._names: dict[object, str] = {}
        for number, engine in enumerate(Facts(trace).engines.values(), start=1):
            names = (engine.start.pid, engine.start.pgid, engine.job and engine.job.id)
            self._names |= dict.fromkeys(names, f"job {number}")

    def of(self, pid_or_job_id: object, otherwise: str) -> str:
        known = isinstance(pid_or_job_id, int | str) and pid_or_job_id in self._names
        return self._names[pid_or_job_id] if known else otherwise


def place_of(event: events.Event, jobs: JobLanes, agent: str = "") -> tuple[str, Kind, str]:
    """A job's lane is no agent's, so there the label names the `agent`."""
    match event:
        case story_events.Violation():
            return STORY, "violation", f"Expected {event.expected}; observed {event.observed}"
        case story_events.Narrated():
            return STORY, "story", event.text
        case events.Crashed():
            return HOST, "trouble", f"{event.agent} dies"
        case events.FaultFired():
            return (
                HOST,
                "trouble",
                f"fault: {event.fault}" + f", with {event.detail}" * bool(event.detail),
            )
        case events.EgressRefused():
            return FEATURE, "trouble", f"tries to reach {event.destination}"
        case events.Misshapen():
            return FEATURE, "trouble", f"misshapen: {event.observed}"
        case events.Called():
            given = ", ".join(f"{k}={clip(repr(v), 40)}" for k, v in event.arguments.items())
            return HOST, "event", f"calls {event.method}({given})"
        case events.Booted():
            return HOST, "event", f"{event.agent} boots"
        case events.Stopped():
            return HOST, "event", f"{event.agent} shuts down"
        case events.ApprovalAsked():
            return FEATURE, "event", f"asks for approval of {event.tool}"
        case events.Audited():
            return FEATURE, "event", f"audits {event.tool}: {event.row['decision']}"
        case events.Scheduled():
            return FEATURE, "event", f"calls the scheduler's {event.method}"
        case events.HostBroke():
            return HOST, "trouble", "the simulator fails"
        case events.PrivateRead():
            return FEATURE, "event", f"looks for the agent's {event.name}"
        case events.Returned(failed=True):
            return FEATURE, "trouble", f"{event.method} raises"
        case events.Returned(value={"status": "error" | "partial" as status} as result):
            return FEATURE, "trouble", f"{event.method}: {status}: {result.get('error')}"
        case events.Returned(value={"status": "ok", "confirmation": str(said)}):
            return FEATURE, "event", f"{event.method}: ok: {said}"
        case events.Returned(value={"outcome": outcome}):
            return FEATURE, "event", f"{event.method}: {outcome}"
        case events.Returned(value={"status": int(status)}):
            return FEATURE, "event" if status < 400 else "trouble", f"{event.method}: {status}"
        case events.Returned(value={"error": str(error)}):
            return FEATURE, "trouble", f"{event.method} fails: {error}"
        case events.Returned():
            return FEATURE, "event", f"{event.method} returns"
        case events.StageEntered():
            return HOST, "event", f"stage {event.stage} begins"
        case events.StageLeft(error=None):
            return HOST, "event", f"stage {event.stage} passes"
        case events.StageLeft():
            return HOST, "trouble", f"stage {event.stage} fails: {event.error}"
        case events.Logged():
            is_error = event.level in ("ERROR", "CRITICAL")
            return FEATURE, "trouble" if is_error else "event", f"{event.level}: {event.text}"
        case events.Published():
            return FEATURE, "event", f"publishes {event.source}"
        case events.HostToolCalled():
            return FEATURE, "event", f"calls the host's {event.tool}"
        case events.Woke():
            how = ", ".join(str(event.payload[it]) for it in _HOW_IT_ENDED if it in event.payload)
            label = f"wakes {agent}".strip() + f": {event.source}" + f" ({how})" * bool(how)
            return jobs.of(event.payload.get("job_id"), HOST), "event", label
        case events.Signalled():
            if not (job := jobs.of(event.pid, "")):
                return FEATURE, "trouble", f"sends {event.signal}"
            return job, "trouble", f"gets {event.signal}" + f" from {agent}" * bool(agent)
        case events.EngineStarted():
            return jobs.of(event.pid, HOST), "event", f"starts: {' '.join(event.argv[:5])}"
        case events.EngineEnded():
            how = "is killed" if event.code is None else f"exits {event.code}"
            return jobs.of(event.pid, HOST), "event" if event.code == 0 else "trouble", how
        case events.EngineForked():
            return jobs.of(event.pid, HOST), "event", "starts a child"
        case events.SummaryPrinted(hangs=True):
            return jobs.of(event.pid, HOST), "trouble", HANGS
        case events.SummaryPrinted():
            label = f"prints its summary: {event.status}" if event.status else "prints a summary"
            return jobs.of(event.pid, HOST), "event", label
        case events.WorkFound():
            return jobs.of(event.pid, HOST), "event", f"its change to {event.file}: {event.place}"
        case events.PullOpened():
            return jobs.of(event.pid, HOST), "event", f"opens #{event.pull}"
        case events.CiChanged():
            return GITHUB, "event", f"CI of #{event.pull}: {event.state}"
        case story_events.RegistryDamaged():
            return HOST, "trouble", DAMAGED
        case story_events.Recovered():
            return HOST, "event", "every deadline has had time to pass"
        case ScriptOrdered():
            return HOST, "event", "a trigger's script gets an order"
        case ScriptIsAlive():
            return HOST, "event", "a process of a trigger is alive"
        case events.Requested():
            answered = event.status is not None and event.status < 400
            label = f"{event.method} {event.path}: {event.status or 'dropped'}"
            return GITHUB, "event" if answered else "trouble", label
        case events.ProgramRan():
            return FEATURE, "event", f"runs {event.program} {' '.join(event.argv[:3])}"
    return HOST, "event", type(event).__name__
