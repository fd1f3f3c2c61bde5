"""Seven mornings of one agent, with an engine that completes and CI that is green."""

import contextlib
from dataclasses import dataclass, field

from talon_conformance._invariants.story_events import Narrated
from talon_conformance._project.project import AgentFiles, Project
from talon_conformance._rehearse import machine, suspects
from talon_conformance._rehearse.mirror import Mirror, name_in_the_world
from talon_conformance.vocabulary import POLL_BUDGET_S, Talon
from talon_simulator.clock import DAY, HOUR, MINUTE
from talon_simulator.engine.run import EngineRun
from talon_simulator.errors import TargetFault
from talon_simulator.events import HostToolCalled, StageLeft

DAYS = 7
_JUST_BEFORE_S = 8 * HOUR + 4 * MINUTE
_EARLIER_ISSUE, _ONLY_IN_THE_LOG = 9999, b"An earlier job.\n"
_ALLOWED_BY_DEFAULT = ("signal_dispatch",)


class _Stopped(Exception):
    """With the reason that the host or the feature gave."""


@dataclass
class Week:
    stopped: str | None = None
    grants: list[str] = field(default_factory=list)
    executor: str | None = None
    """The agent to which the host hands the work."""


def play(mirror: Mirror, project: Project, files: AgentFiles) -> Week:
    world, week = mirror.world, Week()
    repos = list(filter(machine.is_repository, files.scan_repos))
    talon = mirror.build(files, repos)
    talon.agent.setup.dispatches_daily = True
    try:
        _boot(talon, files)
        for day in range(DAYS):
            world.advance_to(day * DAY + _JUST_BEFORE_S, stride=DAY)
            world.trace.record(Narrated(text=f"Morning {day + 1}: an issue is ready."))
            if not _morning(talon, repos):
                week.executor = _hand_over(mirror, project, talon, repos)
                break
    except TargetFault as fault:
        week.stopped = f"expected {fault.expected}; observed {fault.observed}"
    except _Stopped as why:
        week.stopped = str(why)
    week.stopped = week.stopped and mirror.unmapped(week.stopped)
    called = {it.tool for it in world.trace.of(HostToolCalled, agent=talon.agent.name)}
    week.grants = sorted(called.difference(_ALLOWED_BY_DEFAULT))
    return week


def _boot(talon: Talon, files: AgentFiles) -> None:
    try:
        talon.boot()
    except TargetFault as fault:
        raise _Stopped(f"the feature does not boot: {fault.observed}") from None
    if suspects.lost_log(files):
        _lose_a_log(talon)
    if (files.jobs_directory / "dispatch.paused").exists():
        talon.tool("talon_pause")


def _lose_a_log(talon: Talon) -> None:
    """The feature decides what follows. If it cannot even launch a job, the mornings say why."""
    with contextlib.suppress(TargetFault, IndexError):
        job = talon.claim(_EARLIER_ISSUE, talon.agent.setup.scan_repos[0])
        job.engine.print(_ONLY_IN_THE_LOG.decode())
        logs = [it for it, data in talon.agent.state_files().items() if _ONLY_IN_THE_LOG in data]
        job.engine.finish()
        job.wake()
        for log in logs:
            log.unlink()


def _morning(talon: Talon, repos: list[str]) -> bool:
    """False if the dispatch started no run."""
    world, mark, before = talon.world, len(talon.world.trace), len(talon.world.engine.runs)
    for repository in map(world.github.repository, repos):
        if all(issue.state != "open" for issue in repository.issues.values()):
            repository.open_issue("Mend", labels=["agent-ready"])

    def verdicts() -> list[StageLeft]:
        left = world.trace.of(StageLeft, since=mark)
        return [it for it in left if it.error or it.stage == "verify_ci"]

    world.advance(POLL_BUDGET_S + MINUTE, until=lambda: world.engine.runs[before:] or verdicts())
    if world.engine.runs[before:]:
        _complete(talon.await_engine(before))
        world.advance_until(verdicts, "a verdict on CI", within=35 * MINUTE)
    if verdicts() and (error := verdicts()[0].error):
        raise _Stopped(f"the stage {verdicts()[0].stage} fails: {error}")
    return bool(verdicts())


def _complete(engine: EngineRun) -> None:
    pull = engine.open_pull()
    pull.head.check("test")
    if issue := pull.repository.issues.get(engine.subject):
        issue.state = "closed"
    engine.finish(pull=pull)


def _hand_over(mirror: Mirror, project: Project, talon: Talon, repos: list[str]) -> str:
    """Asks the host why nothing started. If it has ordered the work, plays the one who gets it."""
    result = talon.dispatch()
    if not isinstance(order := result.data.get("work_order"), dict):
        skipped = [str(it.get("reason")) for it in result.data.get("skipped") or []]
        health = talon.tool("talon_health")
        said = [result.error or result.confirmation, *skipped[:1], health.error]
        raise _Stopped(f"the dispatch starts nothing: {' '.join(filter(None, said))}")
    name = next(it for it in project.entries if name_in_the_world(it) == result.data["executor"])
    for files in project.agents:
        if files.name == name:
            executor = mirror.build(files, repos)
            _boot(executor, files)
            _complete(executor.claim(order["issue"], order["repo"]).engine)
    return name
