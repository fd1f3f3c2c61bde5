"""The agent's operations: on jobs, settings and workspaces."""

from functools import cached_property
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from talon_conformance._profiles import require
from talon_conformance.suite._shared.rounds.base import Facts, Operation, Round, finish
from talon_conformance.suite.staging import set_lane
from talon_conformance.vocabulary import DISPATCH_SOURCE, LIVE, REPO, Job, Talon, need
from talon_simulator import calls

_PREFERENCES = ("max_turns", "max_iterations")


class JobRound(Round):
    def __init__(self, talon: Talon, *operations: Operation) -> None:
        self.talon, self._probes = talon, 0
        talon.world.settings.set("preference", **dict.fromkeys(_PREFERENCES, 1))
        super().__init__(talon.world, talon.agent, *operations)

    @cached_property
    def job(self) -> Job:
        return self.talon.claim(self.issue + 2)

    @cached_property
    def ended_job(self) -> Job:
        """The target has not looked at it since its engine exited."""
        self.job.engine.finish()
        return self.job

    @cached_property
    def failed_job(self) -> Job:
        """The same, with a commit that was never pushed."""
        self._commit = self.job.engine.begin_work().commit(content=f"round = {self.issue}\n")
        self.job.engine.exit(1)
        return self.job

    @cached_property
    def stubborn_job(self) -> Job:
        self.job.engine.ignore_sigterm()
        return self.job

    @cached_property
    def adopted_job(self) -> Job:
        """An earlier process launched it."""
        job = self.stubborn_job
        self.restart()
        return job

    @cached_property
    def job_in_a_lane(self) -> Job:
        """Its record is then read at each claim."""
        set_lane(self.world, 5)
        return self.job

    @cached_property
    def working_job(self) -> Job:
        self.job.engine.begin_work().write("draft.py")
        return self.job

    @cached_property
    def pause(self) -> str | None:
        return self.do(PAUSE)

    @cached_property
    def directory(self) -> Path:
        """With an `.env` that holds one value, and two copies of the settings."""
        (directory := self.world.root / f"round-{self.issue}").mkdir()
        (directory / ".env").write_text("KEPT=yes\n")
        for name in ("first", "second"):
            (directory / f"{name}.toml").write_bytes(self.world.settings.path.read_bytes())
        # From now on, a boot finds only the configuration that the feature has stored.
        self.talon.agent.config = None
        return directory

    @cached_property
    def repo(self) -> str:
        """It has no workspace yet."""
        self.world.git.publish(name := f"acme/new{self.issue}")
        return name

    def statuses(self) -> dict[str, str]:
        words = {key: need(row, "status", "a job", str) for key, row in self.talon.jobs().items()}
        return {key: "running" if word in LIVE else word for key, word in words.items()}

    def restart(self) -> None:
        self.talon.boot()

    def facts(self) -> Facts:
        probes = self._probes
        facts = super().facts()
        return facts | {"engines started": facts["engines started"] - probes}

    def preferences(self) -> Facts:
        try:
            stored = self.world.settings.read()["talon"]["preference"]
        except (KeyError, ValueError):
            stored = {}
        return {key: stored.get(key) for key in _PREFERENCES}

    def paused(self) -> Facts:
        """Only a claim can tell. Its job then counts as an earlier one."""
        before = len(self.world.engine.runs)
        result = self.talon.try_claim(10 * self.issue + len(self.world.trace))
        if result.status == "ok":
            self.talon.await_engine(before).finish()
            self._earlier.add(need(result.data, "job_id", "the result of talon_claim", str))
            self._probes += 1
        return {"claims are refused": result.status != "ok"}

    def disposition(self) -> Facts:
        run = self.talon.finished().get(self.job.id, {})
        return {"disposition": run.get("disposition", "completed")}

    def rescued(self) -> Facts:
        return {"commit pushed": self._commit in self.world.git.branches(REPO).values()}

    def configuration(self) -> Facts:
        values = self.host.ask(calls.Configuration())["values"]
        path = Path(need(values, "config_path", "the configuration", str))
        return {"configuration": path.stem if path.parent == self.directory else "the earlier one"}

    def env(self) -> Facts:
        values = dotenv_values(self.directory / ".env")
        return {f"{name} in .env": values.get(name) for name in ("KEPT", "GITHUB_TOKEN")}

    def workspace(self) -> Facts:
        status = self.talon.tool("talon_workspace_status", repo=self.repo).status
        return {"talon_workspace_status": status}

    def clear_up(self) -> None:
        super().clear_up()
        if any(it.shows is JobRound.paused for it in self.operations):
            self.do(RESUME)


def _tool(name: str, **arguments: Any) -> Any:
    return lambda it: it.host.start_tool(name, **arguments)


def _read(begin: Any, subject: str) -> Operation:
    return Operation(begin, subject, may_be_refused=False)


def _claim(offset: int) -> Operation:
    return Operation(
        lambda it: it.host.start_tool("talon_claim", repo=REPO, issue=it.issue + offset)
    )


def _stage(it: JobRound) -> Any:
    require("pipeline")
    arguments = {"repo": REPO, "issue": it.issue, "wait": False}
    return it.host.begin(calls.Stage(DISPATCH_SOURCE, arguments, f"run-{it.issue}"))


def _configure(name: str) -> Operation:
    def begin(it: JobRound) -> Any:
        return it.host.begin(calls.Configure({"config_path": str(it.directory / f"{name}.toml")}))

    return Operation(begin, "directory", JobRound.configuration)


def _set_up_workspace(it: JobRound) -> Any:
    call = it.talon.agent.start_tool("talon_setup_workspace", repo=it.repo)
    if it.host.running:
        it.host.begin(calls.Decide(approve=True))
    return call


CLAIM_JOB, CLAIM_ANOTHER = _claim(0), _claim(1)
STAGE = Operation(_stage)
CANCEL = Operation(lambda it: it.host.start_tool("talon_cancel", job_id=it.job.id), "job")
CANCEL_STUBBORN = Operation(CANCEL.begin, "stubborn_job")
CANCEL_ADOPTED = Operation(CANCEL.begin, "adopted_job")
CANCEL_IN_A_LANE = Operation(CANCEL.begin, "job_in_a_lane", JobRound.paused)
POLL = Operation(lambda it: it.host.begin(calls.Poll(it.job.id)), "job")
POLL_AN_END = Operation(POLL.begin, "ended_job")
READ_AN_END = Operation(POLL.begin, "ended_job", JobRound.disposition)
POLL_A_FAILURE = Operation(POLL.begin, "failed_job", JobRound.rescued)
LIST_A_FAILURE = _read(_tool("talon_status"), "failed_job")
LIST_WORK = _read(_tool("talon_status"), "working_job")
HISTORY_OF_A_FAILURE = _read(lambda it: it.host.begin(calls.FinishedRuns()), "failed_job")
PROGRESS = Operation(
    lambda it: it.host.start_tool("talon_progress", job_id=it.job.id), "working_job"
)
VERIFY = Operation(_tool("talon_verify", repo=REPO, commands="pytest"))
ENGINE_EXITS = Operation(lambda it: finish(it.job.engine), "job")
SET_TURNS, SET_ITERATIONS = (
    Operation(_tool("talon_set_config", **{key: 2}), shows=JobRound.preferences)
    for key in _PREFERENCES
)
PAUSE = Operation(_tool("talon_pause"), shows=JobRound.paused)
RESUME = Operation(_tool("talon_resume"), shows=JobRound.paused)
LIFT_A_PAUSE = Operation(RESUME.begin, "pause", JobRound.paused)
CONFIGURE, CONFIGURE_OTHERWISE = _configure("first"), _configure("second")
SETUP_STEP = Operation(
    lambda it: it.host.begin(calls.SetupSteps(str(it.directory), "typed", "", check=False)),
    "directory",
    JobRound.env,
)
SET_UP_WORKSPACE = Operation(_set_up_workspace, "repo", JobRound.workspace)
