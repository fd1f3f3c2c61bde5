"""The driving vocabulary: the few names and result keys that the suite needs of every target.

The contract fixes almost no result keys, yet nothing can be driven without some. They are all
here, and docs/implementing/tutorial.md lists them. Cases judge everything else by its effects,
or by a name that their clause spells out.
"""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from talon_conformance._profiles import require
from talon_conformance.targets.resolve import resolve
from talon_simulator import calls
from talon_simulator.agent import Agent, Result
from talon_simulator.clock import MINUTE
from talon_simulator.engine.run import EngineRun
from talon_simulator.errors import TargetFault
from talon_simulator.events import ApprovalAsked, Logged, Published, StageEntered, StageLeft, Woke
from talon_simulator.github.model import Pull
from talon_simulator.installation import Installation
from talon_simulator.world import World

__all__ = [
    "DISPATCH_SOURCE",
    "ENDED_RUN",
    "ISSUE",
    "LAUNCH_BUDGET_S",
    "LIVE",
    "PIPELINE",
    "POLL_BUDGET_S",
    "PROGRESS",
    "REPO",
    "SCAN_TOOLS",
    "Job",
    "Row",
    "Run",
    "Talon",
    "installation_of",
    "need",
    "succeeded",
    "text_of",
]

REPO = "acme/kite"
"""The repository that calls use by default."""
ISSUE = 7
"""The issue that calls use by default."""
PIPELINE = "fleet_coding_pipeline"
"""The name of the feature's workflow."""
DISPATCH_SOURCE = "talon_pipeline_dispatch"
"""The signal source through which a workflow launches a job."""
SCAN_TOOLS = ("talon_scan_stale_work", "scan_stale_work")
"""The names that the scan for stale work has had."""
LIVE = ("preparing", "dispatched", "running")
"""The statuses of a job that has not ended."""
# The host leaves a run `compensating` when it cannot know what a stage did before a crash.
ENDED_RUN = ("completed", "failed", "compensating")
"""The statuses of a run that is over, unless somebody has cancelled it."""
PROGRESS = {
    "path": "worktree_path",
    "branch": "branch",
    "base": "base_sha",
    "diffstat": "diffstat",
    "untracked": "untracked",
    "exit": "exit_file_present",
    "process": "process",
    "log": "log_last_line_at",
}
"""The key of each part of `talon_progress`."""

# A host polls once a minute, from a scheduler that itself looks twice a minute.
POLL_BUDGET_S = 3 * MINUTE
"""How long a wake, or a run's next stage, may take."""
LAUNCH_BUDGET_S = 15
"""How long an engine may take to start."""

Row = dict[str, Any]
"""A JSON object."""


def need(mapping: Any, key: str, where: str, kind: type = object) -> Any:
    """A key that the target owes, with a value of this `kind`. Anything else fails the case."""
    if not isinstance(mapping, dict) or key not in mapping:
        raise TargetFault(f"the key {key!r} in {where}", repr(mapping), code="missing")
    if not isinstance(value := mapping[key], kind):
        raise TargetFault(
            f"{key!r} in {where} to be a {kind.__name__}", repr(value), code="misshapen"
        )
    return value


def text_of(value: Any) -> str:
    """Everything that a result or a record says, for finding a name in it wherever it stands."""
    if isinstance(value, Result):
        value = vars(value)
    if isinstance(value, dict):
        return "\n".join(f"{key}: {text_of(item)}" for key, item in value.items())
    if isinstance(value, list):
        return "\n".join(map(text_of, value))
    return value if isinstance(value, str) else json.dumps(value)


def succeeded(result: Result, what: str) -> Row:
    """The `data` of a result. Fails the case, naming `what`, unless its status is `ok`."""
    if result.status != "ok":
        raise TargetFault(
            f"{what} to succeed",
            f"{result.status}: {result.error}",
            code=f"refused {result.status}",
        )
    return result.data


def installation_of(target: str, world: World) -> Installation:
    """Install a target for this world's kind of host, unless it is cached."""
    return resolve(target, world.simulator.host).installation


@dataclass
class Job:
    """A job that the target has launched, from `Talon.claim`, `Talon.batch` or `Run.job`."""

    talon: "Talon"
    """The feature that launched it."""
    id: str
    """Its `job_id`."""
    engine: EngineRun
    """Its engine, which does nothing until you direct it."""

    @property
    def row(self) -> Row:
        """The job as `talon_status` lists it now."""
        return dict(need(self.talon.jobs(), self.id, "the jobs that talon_status lists"))

    @property
    def status(self) -> str:
        """Its status in `talon_status`. Every word for a live job reads as `running`."""
        status = need(self.row, "status", "a job of talon_status", str)
        return "running" if status in LIVE else str(status)

    @property
    def wakes(self) -> list[Woke]:
        """Each `talon.job_complete` that has woken an agent for it so far."""
        woken = self.talon.world.trace.of(Woke, source="talon.job_complete")
        return [wake for wake in woken if wake.payload.get("job_id") == self.id]

    @property
    def settled_events(self) -> list[Published]:
        """Each `talon.job_settled` that was published for it so far."""
        published = self.talon.world.trace.of(Published, source="talon.job_settled")
        return [event for event in published if event.payload.get("job_id") == self.id]

    def wake(self) -> Woke:
        """Wait for the job's `talon.job_complete`."""
        self.talon.world.advance_until(lambda: self.wakes, "the job's wake", within=POLL_BUDGET_S)
        return self.wakes[0]

    def disposition(self) -> str:
        """Wait for its wake, and give the `disposition` in that."""
        return str(need(self.wake().payload, "disposition", "the wake"))

    def poll(self) -> str:
        """The wait provider's outcome for the job."""
        return str(self.talon.agent.ask(calls.Poll(handle=self.id))["outcome"])

    def cancel(self) -> Result:
        """Call `talon_cancel`."""
        return self.talon.tool("talon_cancel", job_id=self.id)

    def log(self, **arguments: Any) -> str:
        """Call `talon_job_log`, and give all the text in its answer."""
        return text_of(
            succeeded(self.talon.tool("talon_job_log", job_id=self.id, **arguments), "log")
        )

    def progress(self) -> Row:
        """Call `talon_progress`, and give its data. `PROGRESS` has the keys."""
        return succeeded(self.talon.tool("talon_progress", job_id=self.id), "talon_progress")


@dataclass
class Run:
    """A run of the pipeline, from `Talon.run`. Its keys are the host's, not the target's."""

    talon: "Talon"
    """The feature whose pipeline it runs."""
    id: str
    """Its `run_id`."""
    launches_before: int
    """Internal: how many engines had started before it."""

    @property
    def state(self) -> Row:
        """What `workflow_status` says of it now."""
        return succeeded(self.talon.tool("workflow_status", run_id=self.id), "workflow_status")

    @property
    def status(self) -> str:
        """As `running`, `completed` or `failed`."""
        return str(self.state["status"])

    @property
    def links(self) -> list[Row]:
        """What `workflow_history` says of each stage that it has entered."""
        return list(self.talon.tool("workflow_history", run_id=self.id).data["links"])

    @property
    def stages(self) -> list[str]:
        """The names of the stages that it has entered, in order."""
        return [link["stage_name"] for link in self.links]

    @property
    def reason(self) -> str:
        """Why the last stage ended as it did."""
        return str(self.links[-1]["gate_reason"] or "")

    @property
    def outcome(self) -> str:
        """The status, and the reason too if the run failed."""
        status = self.status
        return f"failed: {self.reason}" if status == "failed" else status

    def job(self) -> Job:
        """Let time pass until its engine has started, and give the job."""
        engine = self.talon.await_engine(self.launches_before)
        job_id = need(self.state["params"], "job_id", "the run's params", str)
        return Job(self.talon, job_id, engine)

    def entered(self, stage: str) -> float | None:
        """The virtual second at which the stage began, or None if it has not."""
        found = self.talon.world.trace.of(StageEntered, run_id=self.id, stage=stage)
        return found[0].at if found else None

    def reach(self, stage: str) -> float:
        """Let time pass until the stage begins, and say when that was."""
        world = self.talon.world
        world.advance_until(
            lambda: self.entered(stage) is not None, f"the stage {stage}", within=POLL_BUDGET_S
        )
        return self.entered(stage) or 0.0

    def end(self, within: float = 35 * MINUTE) -> str:
        """Let time pass until the run is over, and give its `outcome`."""
        world = self.talon.world
        deadline = world.clock.seconds + within
        while self.status not in ("completed", "failed") and world.clock.seconds < deadline:
            mark = len(world.trace)
            world.advance(
                min(5 * MINUTE, deadline - world.clock.seconds),
                until=lambda: world.trace.of(StageLeft, since=mark),  # noqa: B023
            )
        return self.outcome


class Talon:
    """The feature of one agent, with a method for each thing that tests often ask of it."""

    def __init__(self, world: World, agent: Agent | None = None) -> None:
        """Of `world.agent`, unless you give another. Call `boot` next."""
        self.world = world
        """The world that it is in."""
        self.agent: Agent = agent or world.agent
        """The agent that has the feature."""

    def tool(self, name: str, /, **arguments: Any) -> Result:
        """`Agent.tool`: call any tool by its name."""
        if name == "talon_progress":
            require("progress")
        return self.agent.tool(name, **arguments)

    def boot(self, mode: str | None = None, installation: Installation | None = None) -> "Talon":
        """Start or restart the agent, with `pipeline_mode` set to `mode` if one is given."""
        if mode:
            self.agent.config = {**(self.agent.config or {}), "pipeline_mode": mode}
        if "pipeline_mode" in (self.agent.config or {}):
            require("pipeline")
        if self.agent.running:
            self.agent.crash()
        self.agent.boot(installation)
        return self

    def upgrade(self, target: str) -> "Talon":
        """Restart the agent on another target, newer or older. Its state and its jobs stay.

        Name it as for `--target`: `talon.upgrade("kestrel-feature-talon==0.3.1")`.
        """
        return self.boot(installation=installation_of(target, self.world))

    def offers(self, key: str) -> bool:
        """Whether the feature's configuration schema has this key."""
        schema = self.agent.ask(calls.Configuration())["schema"] or {}
        return key in (schema.get("properties") or {})

    def errors(self, since: int = 0) -> list[str]:
        """The text of each error that the feature logged. `since` is an earlier `len(trace)`."""
        logged = self.world.trace.of(Logged, since=since, agent=self.agent.name)
        return [record.text for record in logged if record.level in ("ERROR", "CRITICAL")]

    def await_engine(self, launches_before: int, within: float = LAUNCH_BUDGET_S) -> EngineRun:
        """Let time pass until `world.engine.runs[launches_before]` exists, and give it."""
        runs = self.world.engine.runs
        self.world.advance_until(
            lambda: len(runs) > launches_before, "the engine to start", within=within
        )
        if refusal := runs[launches_before].refusal:
            raise TargetFault(
                "a command line that the engine accepts",
                refusal[refusal.find("kestrel-talon: error") :].strip(),
                code="bad-command-line",
            )
        return runs[launches_before]

    def launch(self, tool: str, **arguments: Any) -> Job:
        """Call a tool that must answer with a `job_id` and start an engine."""
        before = len(self.world.engine.runs)
        data = succeeded(self.tool(tool, **arguments), tool)
        job_id = need(data, "job_id", f"the result of {tool}", str)
        return Job(self, job_id, self.await_engine(before))

    def try_claim(self, issue: Any = ISSUE, repo: Any = REPO, **arguments: Any) -> Result:
        """Call `talon_claim`, and give its result even if it is a refusal."""
        return self.tool("talon_claim", repo=repo, issue=issue, **arguments)

    def claim(self, issue: int = ISSUE, repo: str = REPO, **arguments: Any) -> Job:
        """Launch a job for an issue. Fails the case unless an engine starts."""
        return self.launch("talon_claim", repo=repo, issue=issue, **arguments)

    def prd(self) -> str:
        """Write a PRD with one story, and give its path."""
        path = self.world.root / "prd.json"
        path.write_text(json.dumps({"stories": [{"id": "1", "title": "Fly", "done": False}]}))
        return str(path)

    def batch(self, repo: str = REPO) -> Job:
        """Launch a job for that PRD. Fails the case unless an engine starts."""
        return self.launch("talon_batch", repo=repo, prd=self.prd())

    @contextlib.contextmanager
    def launching_nothing(self, within: float = LAUNCH_BUDGET_S) -> Iterator[None]:
        """Fail the case if an engine starts in the block, or `within` seconds after it."""
        before = len(self.world.engine.runs)
        yield
        self.world.advance(within)
        if started := self.world.engine.runs[before:]:
            raise TargetFault(
                "no engine to start", f"kestrel-talon {' '.join(started[0].argv)}", code="launched"
            )

    def status(self) -> Row:
        """Call `talon_status`, and give its data."""
        return succeeded(self.tool("talon_status"), "talon_status")

    def jobs(self) -> dict[str, Row]:
        """The jobs that `talon_status` lists, by id."""
        listed = need(self.status(), "jobs", "the result of talon_status", list)
        return {need(job, "id", "a job of talon_status", str): job for job in listed}

    def scan(self, **arguments: Any) -> Result:
        """Call the scan for stale work, under whichever name the target offers it."""
        offered = self.agent.ask(calls.Contributions())["tools"]
        return self.tool(next((n for n in SCAN_TOOLS if n in offered), SCAN_TOOLS[0]), **arguments)

    def history(self) -> Row:
        """`finished_runs()`, whose keys Sovereign reads: `complete`, `runs` and `reason`."""
        report = self.agent.ask(calls.FinishedRuns())
        need(report, "complete", "the answer of finished_runs()")
        return dict(report)

    def finished(self) -> dict[str, Row]:
        """The runs in `history`, by job id."""
        runs = need(self.history(), "runs", "the answer of finished_runs()", list)
        return {need(run, "job_id", "a finished run", str): run for run in runs}

    def readiness(self, repo: str = REPO) -> Row:
        """The wait provider's `workspace_readiness()`, which has `provisioned`."""
        answer = self.agent.ask(calls.WorkspaceReadiness(repo=repo))
        need(answer, "provisioned", "the answer of workspace_readiness()")
        return dict(answer)

    def verify(self, commands: str, **arguments: Any) -> Result:
        """Call `talon_verify`. Give the result to `verdict_of`."""
        return self.tool("talon_verify", commands=commands, **{"repo": REPO, **arguments})

    def verdict_of(self, verified: Result) -> str:
        """`passed`, `failed`, or another word for a verification that could not run."""
        return str(need(verified.data, "overall_state", "the result of talon_verify"))

    def stage(self, run_id: str = "run-1", **params: Any) -> Row:
        """Call the dispatch source as another workflow would: `output`, or else `error`."""
        require("pipeline")
        arguments = {"repo": REPO, "wait": False, **params}
        return dict(
            self.agent.ask(calls.Stage(name=DISPATCH_SOURCE, arguments=arguments, run_id=run_id))
        )

    def definitions(self) -> list[Row]:
        """The host's stored definitions of the pipeline, oldest version first."""
        rows = succeeded(self.tool("workflow_list_definitions"), "the listing")["definitions"]
        return sorted((row for row in rows if row["name"] == PIPELINE), key=lambda r: r["version"])

    def try_run(self, version: int = 0, **params: Any) -> Result:
        """Call `workflow_run`, and give its result even if it is a refusal."""
        require("pipeline")
        params = {"repo": REPO, **({} if "pr" in params else {"issue": ISSUE}), **params}
        return self.tool("workflow_run", name=PIPELINE, params=params, version=version)

    def run(self, version: int = 0, **params: Any) -> Run:
        """Start a run of the pipeline: by default, of its latest version and for `ISSUE`."""
        before = len(self.world.engine.runs)
        return Run(
            self, succeeded(self.try_run(version, **params), "workflow_run")["run_id"], before
        )

    def dispatch(self) -> Result:
        """Make the host's daily `signal_dispatch` call. What would need approval is denied."""
        mark, call = len(self.world.trace), self.agent.start_tool("signal_dispatch")

        def asked() -> list[ApprovalAsked]:
            return self.world.trace.of(ApprovalAsked, since=mark, agent=self.agent.name)

        self.world.advance(POLL_BUDGET_S, until=lambda: call.reply or asked())
        if not call.reply and asked():
            self.agent.decide(approve=False)
        return self.agent.result(call)

    def run_to_pull(self, **params: Any) -> tuple[Run, Pull]:
        """A run whose job has just completed with a pull request. CI has not been read yet."""
        run = self.run(**params)
        engine = run.job().engine
        pull = engine.open_pull()
        engine.finish(pull=pull)
        return run, pull
