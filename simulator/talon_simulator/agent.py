"""A Sovereign agent, as a test drives it. The same on both hosts."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import tomli_w

from talon_simulator.host.setup import AgentSetup
from talon_simulator.hosted import HostProcess
from talon_simulator.link import Call
from talon_simulator.zygote import Installation

if TYPE_CHECKING:
    from talon_simulator.world import World

SESSION = "session-1"


@dataclass(frozen=True)
class Result:
    """A tool's answer. `status` is `ok`, `partial` or `error`; `raised` if it threw instead."""

    status: str
    confirmation: str = ""
    error: str = ""
    data: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, envelope: dict[str, Any]) -> "Result":
        return cls(
            envelope.get("status", "raised"),
            envelope.get("confirmation") or "",
            envelope.get("error") or "",
            envelope.get("data") or {},
        )


class Agent(HostProcess):
    def __init__(self, world: "World", name: str) -> None:
        super().__init__(world, name)
        self.setup: AgentSetup = AgentSetup()
        """How the host presents itself to the feature at the next boot."""
        self.config: dict[str, Any] | None = {"config_path": str(world.settings.path)}
        """`[features.talon.config]` at the next boot."""
        self.did = ""

    def boot(self, installation: Installation | None = None) -> None:
        """Start the agent; on other code from now on, if `installation` is given."""
        self.installation = installation or self.installation
        if self._boots == 0:
            self._world.simulator.furnish(self.installation, self.directory)
        declared = {} if self.config is None else {"features": {"talon": {"config": self.config}}}
        (self.directory / "kestrel.toml").write_text(tomli_w.dumps(declared), encoding="utf-8")
        self.did = self._boot_process()

    def start_tool(self, name: str, /, **arguments: Any) -> Call:
        return self.start("tool", name=name, arguments=arguments, session=SESSION)

    def result(self, call: Call) -> Result:
        return Result.of(self.finish(call))

    def tool(self, name: str, /, **arguments: Any) -> Result:
        """Call any tool of the agent, as a turn in `SESSION` would."""
        return self.result(self.start_tool(name, **arguments))

    def provider(self, name: str, /, **arguments: Any) -> Any:
        """Call a method of the `talon` wait provider. Arguments are passed by position."""
        return self.call("provider", name=name, arguments=arguments)

    def decide(self, *, approve: bool) -> None:
        """Answer every request in the approval queue."""
        self.call("decide", approve=approve)

    @contextlib.contextmanager
    def holding(self, stage: str, *, after_handler: bool = False) -> Iterator[None]:
        """Keep runs inside a stage, just before or just after the feature's handler."""
        self.call("hold", stage=stage, after_handler=after_handler)
        link = self._link
        yield
        if self._link is link and self.running:
            self.call("release")

    def _host_files(self) -> tuple[str, ...]:
        return self._world.simulator.host_files(self.installation)
