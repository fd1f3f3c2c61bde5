"""Steps that add, start and stop agents."""

from typing import Literal

from talon_conformance._scenario.keys import AgentName, Release
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.base import OfAgent, Step
from talon_conformance.errors import BadInput
from talon_conformance.vocabulary import installation_of


class AddAgent(Step, verb="add-agent"):
    """Add an agent with this `name`. It has its own state, and shares the settings."""

    needs_agent = False
    name: AgentName

    def play(self, stage: Stage) -> None:
        if self.name in stage.actors:
            raise BadInput(f"there is an agent {self.name} already")
        stage.add_actor(stage.world.add_agent(self.name))


class Boot(OfAgent, verb="boot"):
    """Start the agent, or restart it. A `mode` becomes its `pipeline_mode`, and `consent` the
    operator's answer to every run that asks. With a `release`, it runs that and not the target."""

    needs_agent = False
    mode: Literal["autonomous", "consent"] | None = None
    consent: Literal["granted", "denied"] | None = None
    release: Release | None = None

    def idle_keys(self) -> dict[str, str]:
        return {"consent": "no autonomous run asks for it"} if self.mode == "autonomous" else {}

    def play(self, stage: Stage) -> None:
        agent = stage.talon.agent
        agent.setup.consent = self.consent or agent.setup.consent
        if self.release:
            agent.installation = installation_of(self.release, stage.world)
        stage.boot(self.mode)
        on = f" on {self.release}" if self.release else ""
        stage.narrate(f"{stage.who} boots{on}{f' in {self.mode} mode' if self.mode else ''}.")


class Upgrade(OfAgent, verb="upgrade"):
    """Restart the agent on another `release`, newer or older; by default on the target. Its state
    and its jobs stay."""

    needs_agent = False
    release: Release | None = None

    def play(self, stage: Stage) -> None:
        world = stage.world
        chosen = installation_of(self.release, world) if self.release else world.installation
        stage.talon.agent.installation = chosen
        stage.boot()
        stage.narrate(f"{stage.who} is restarted on {self.release or 'the target'}.")


class Crash(OfAgent, verb="crash", weight=2):
    """Kill the agent with SIGKILL."""

    followed_by = ("boot", "advance boot", "* boot")

    def play(self, stage: Stage) -> None:
        stage.talon.agent.crash()
        stage.narrate(f"{stage.who} is killed.")


class Stop(OfAgent, verb="stop", weight=1):
    """Shut the agent down in good order."""

    followed_by = ("upgrade",)

    def play(self, stage: Stage) -> None:
        stage.talon.agent.stop()
        stage.narrate(f"{stage.who} shuts down.")


class OptIn(OfAgent, verb="opt-in"):
    """Set `pipeline_mode` and restart, if the feature's configuration has that key."""

    mode: Literal["autonomous", "consent"] = "autonomous"

    def play(self, stage: Stage) -> None:
        if stage.talon.offers("pipeline_mode"):
            stage.boot(self.mode)
            stage.narrate(f"The operator sets pipeline_mode = {self.mode} and restarts the agent.")
        else:
            stage.narrate("The feature's configuration has no pipeline_mode; there is none to set.")
