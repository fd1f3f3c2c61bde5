"""One answer for each agent. Each plays in a world of its own, so cost grows with their number."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from talon_conformance._project.project import AgentFiles, Project
from talon_conformance._rehearse import machine, suspects, week
from talon_conformance._rehearse.findings import Answer, Finding, Prerequisite
from talon_conformance._rehearse.mirror import Mirror
from talon_conformance._run.targets_side import keep
from talon_conformance._timeline.moments import Moment, moments_of
from talon_conformance.errors import BadInput
from talon_simulator.installation import Installation
from talon_simulator.setup import DAILY_CRON
from talon_simulator.simulator import Simulator

_WAY_TO_THE_TOOLS = "talon_coordinator_feature"


def without_playing(project: Project, agent: AgentFiles, conflicts: list[Finding]) -> Answer | None:
    """The answer, if the files alone give it."""
    try:
        found = [*conflicts, *suspects.missing_parts(project, agent)]
        if not agent.scan_repos and agent.directory.is_dir():
            hint = Finding(
                agent.strategy_path, "morning_signal_config.scan_repos", "the list is empty"
            )
            return Answer(agent.name, "scans no repository", in_files=[*found, hint])
        agent.paths  # noqa: B018 - reads the rest of its files
    except BadInput as error:
        found = [*conflicts, Finding(None, "", str(error))]
    return Answer(agent.name, "would not dispatch", in_files=found) if found else None


@dataclass
class Rehearsal:
    project: Project
    simulator: Simulator
    installation: Installation
    kept: Path | None = None

    def answer(self, agent: AgentFiles) -> Answer:
        facts = list(machine.facts(agent))
        played, moments = self._play(agent, lacks_nothing=False)
        if not played.stopped:
            account = f"Its daily dispatch reached green CI on {week.DAYS} days of {week.DAYS}."
            if played.executor:
                account = f"Its daily dispatch sends a work order to {played.executor}."
            prerequisites, in_files = (
                list(_prerequisites(agent, played)),
                list(suspects.of_the_strategy(agent)),
            )
            return Answer(
                agent.name, "would dispatch", account, in_files, facts, prerequisites, moments
            )
        account = f"On the first day that fails, {played.stopped}"
        if facts:
            played, _ = self._play(agent, lacks_nothing=True)
        in_files = suspects.suspects(self.project, agent, played.stopped) if played.stopped else []
        if facts and not played.stopped:
            account += "\nIts files are correct. Only something on this machine is missing."
        return Answer(agent.name, "would not dispatch", account, in_files, facts, [], moments)

    def _play(self, agent: AgentFiles, *, lacks_nothing: bool) -> tuple[week.Week, list[Moment]]:
        with self.simulator.world(self.installation) as world:
            mirror = Mirror(world, self.project, lacks_nothing=lacks_nothing)
            try:
                played = week.play(mirror, self.project, agent)
            except BadInput as error:  # in the files of the agent that gets its work
                played = week.Week(str(error))
            if self.kept and not lacks_nothing:
                mirror.private.mask_files(keep(world, agent.name, self.kept))
            moments = moments_of(world.trace)
            for it in moments:
                it.label, it.detail = map(mirror.private.masked, (it.label, it.detail))
            return played, moments


def _prerequisites(agent: AgentFiles, played: week.Week) -> Iterator[Prerequisite]:
    for tool in (*played.grants, _WAY_TO_THE_TOOLS):
        feature = "TalonCoordinatorFeature" if tool.startswith("talon_") else "WorkflowsFeature"
        how = f"!security-list shows it; !security-set {feature} {tool} allow adds it"
        why = ", without which a woken agent can call no tool" * (tool == _WAY_TO_THE_TOOLS)
        yield Prerequisite(f"a grant for {tool}{why}", how)
    how = f'!schedule list shows it; !schedule add "{DAILY_CRON}" signal_dispatch adds it'
    yield Prerequisite("a schedule for signal_dispatch", how)
    if played.executor:
        how = f"a rehearsal runs no model, so read {played.executor}'s chat after a dispatch"
        yield Prerequisite(f"a model in {played.executor} that carries out the order", how)
    elif agent.config.get("pipeline_mode") == "consent":
        yield Prerequisite(
            "a person's consent to each run", "!security-pending lists the waiting requests"
        )
    if agent.entry.get("autostart") is False:
        yield Prerequisite("someone who starts it, since autostart is false", "kestrel status")
