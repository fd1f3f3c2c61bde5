"""A Sovereign agent, as a test drives it. The same on both hosts."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from talon_simulator import calls
from talon_simulator._kernel.launcher import Launcher
from talon_simulator._kernel.link import Call
from talon_simulator._own_errors import owns_its_errors
from talon_simulator._shapes import shown
from talon_simulator.hosted import HostProcess
from talon_simulator.installation import Installation
from talon_simulator.setup import AgentSetup

__all__ = ["SESSION", "Agent", "Result"]

SESSION = "session-1"
"""The session in which every tool call of a test is made."""
_WHOLE, _HEAD, _TAIL = 8000, 2000, 500


@dataclass(frozen=True)
class Result:
    """A tool's answer."""

    status: str
    """`ok`, `partial` or `error`; `raised` if the tool threw, or returned no `ToolResult`."""
    confirmation: str = ""
    """What the tool says that it did."""
    error: str = ""
    """Why it failed, or the exception that it threw."""
    data: dict[str, Any] = field(default_factory=dict)
    """Its structured answer."""

    @property
    def as_read(self) -> str:
        """What the agent's model gets. Sovereign cuts the middle out of a long result."""
        parts = {"status": self.status, "confirmation": self.confirmation, "error": self.error}
        text = json.dumps({key: it for key, it in (parts | {"data": self.data}).items() if it})
        return text if len(text) <= _WHOLE else f"{text[:_HEAD]}\n...\n{text[-_TAIL:]}"

    @classmethod
    def of(cls, envelope: dict[str, Any]) -> "Result":
        """Internal: reads what a host sends."""
        error = envelope.get("error") or ""
        if "status" not in envelope and "result" in envelope:
            error = f"the tool returned {shown(envelope['result'])}, not a ToolResult"
        return cls(
            envelope.get("status") or "raised",
            envelope.get("confirmation") or "",
            error,
            envelope.get("data") or {},
        )


@owns_its_errors
class Agent(HostProcess):
    """An agent with the target as one of its features: `world.agent`, or from `add_agent`."""

    def __init__(
        self,
        name: str,
        launcher: Launcher,
        installation: Installation,
        environment: dict[str, str],
        config_path: Path,
    ) -> None:
        super().__init__(name, launcher, installation, environment)
        self.setup: AgentSetup = AgentSetup()
        """How the host presents itself to the feature at the next boot."""
        self.config: dict[str, Any] | None = {"config_path": str(config_path)}
        """`[features.talon.config]` at the next boot."""
        self.did = ""
        """The agent's identity, once it has booted."""

    def boot(self, installation: Installation | None = None) -> None:
        """Start the agent; on other code from now on, if `installation` is given."""
        self.installation = installation or self.installation
        if self._boots == 0:
            self._launcher.zygotes.copy_agent_template(self.installation, self.directory)
        declared = {} if self.config is None else {"features": {"talon": {"config": self.config}}}
        (self.directory / "kestrel.toml").write_text(tomli_w.dumps(declared), encoding="utf-8")
        strategy = {"version": 1, "morning_signal_config": {"scan_repos": self.setup.scan_repos}}
        (self.directory / "STRATEGY.yaml").write_text(json.dumps(strategy))
        self.did = self._boot_process() or ""

    def start_tool(self, name: str, /, **arguments: Any) -> Call[Any]:
        """Begin a tool call and leave it open, to crash the agent or race another call with it."""
        return self.begin(calls.Tool(name, arguments, SESSION))

    def result(self, call: Call[Any]) -> Result:
        """Let time pass until a call from `start_tool` returns."""
        return Result.of(self.finish(call))

    def tool(self, name: str, /, **arguments: Any) -> Result:
        """Call any tool of the agent, as a turn in `SESSION` would."""
        return self.result(self.start_tool(name, **arguments))

    def provider(self, name: str, /, **arguments: Any) -> Any:
        """Call any method of the `talon` wait provider. As from a host, it gets only the values."""
        return self.ask(calls.Provider(name, arguments))

    def decide(self, *, approve: bool) -> None:
        """Answer every request in the approval queue."""
        self.ask(calls.Decide(approve))

    @contextlib.contextmanager
    def holding(self, stage: str, *, after_handler: bool = False) -> Iterator[None]:
        """Keep runs inside a stage, just before or just after the feature's handler."""
        self.ask(calls.Hold(stage, after_handler))
        link = self._link
        yield
        if self._link is link and self.running:
            self.ask(calls.Release())

    def _host_files(self) -> tuple[str, ...]:
        return self._launcher.zygotes.host_files(self.installation)
