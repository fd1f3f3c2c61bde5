"""The host's other features, as far as a Talon feature uses them."""

import asyncio
import os
import shlex
from collections.abc import Callable
from typing import Any

from kestrel_sdk.tools.result import ToolResult

from talon_simulator._host.channel import Channel
from talon_simulator._host.taps.blame import emit_checked
from talon_simulator.events import ApprovalAsked, Scheduled
from talon_simulator.setup import DAILY_CRON, AgentSetup

_SHELL_GETS = (
    *("PATH", "HOME", "USER", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "TERM", "TZ"),
    *("PYTHONPATH", "VIRTUAL_ENV"),
)


class ApprovalQueue:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._pending: list[asyncio.Future[tuple[bool, str]]] = []

    async def request_approval(
        self,
        feature_name: str,
        tool_name: str,
        tool_args: dict[str, Any],
        timeout: float | None = None,
        *,
        allow_blocking: bool = True,
    ) -> tuple[bool, str]:
        if not allow_blocking:
            return False, "no_approver"
        asked = ApprovalAsked(
            agent=self._channel.agent, feature=feature_name, tool=tool_name, arguments=tool_args
        )
        emit_checked(self._channel, asked, "request for approval")
        decision: asyncio.Future[tuple[bool, str]] = asyncio.get_running_loop().create_future()
        self._pending.append(decision)
        try:
            return await asyncio.wait_for(decision, timeout)
        except TimeoutError:
            return False, "timeout"

    def decide(self, approve: bool, scope: str = "once") -> None:
        pending, self._pending = self._pending, []
        for decision in pending:
            if not decision.done():
                decision.set_result((approve, scope))


class ComputerUse:
    def __init__(self, gate: ApprovalQueue | None) -> None:
        self._gate = gate

    async def shell(self, command: str, timeout: int = 60) -> ToolResult:
        """Despite the name, Sovereign splits the command and runs it without a shell."""
        argv = shlex.split(command)
        if self._gate:
            approved, _ = await self._gate.request_approval("computer_use", "shell", {"argv": argv})
            if not approved:
                return ToolResult.failed("approval denied")
        environment = {name: os.environ[name] for name in _SHELL_GETS if name in os.environ}
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *argv, stdout=pipe, stderr=pipe, env=environment
            )
        except OSError as error:
            return ToolResult.failed(str(error))
        output = asyncio.ensure_future(process.communicate())
        timed_out = not (await asyncio.wait([output], timeout=timeout))[0]
        if timed_out:
            process.kill()
        stdout, stderr = (stream.decode(errors="replace") for stream in await output)
        data = {
            "returncode": process.returncode,
            "stdout": stdout,
            "stderr": stderr,
            "timed_out": timed_out,
        }
        if process.returncode == 0:
            return ToolResult.ok(f"Command ran.\nstdout:\n{stdout}", data=data)
        why = f"timed out after {timeout}s" if timed_out else f"exited rc={process.returncode}"
        return ToolResult.partial(f"Command ran.\nstderr:\n{stderr}", f"command {why}", data=data)


class Scheduler:
    """Accepts and traces any change. No clause lets a feature schedule anything."""

    def __init__(self, channel: Channel, setup: AgentSetup) -> None:
        self._channel, self._setup = channel, setup

    async def schedule_list(self) -> ToolResult:
        daily = {"task_name": "signal_dispatch", "cron_expression": DAILY_CRON, "enabled": True}
        return ToolResult.ok("Listed.", data={"tasks": [daily] * self._setup.dispatches_daily})

    def __getattr__(self, method: str) -> Callable[..., Any]:
        async def accept(*_: Any, **__: Any) -> ToolResult:
            self._channel.emit(Scheduled(agent=self._channel.agent, method=method))
            return ToolResult.ok("Scheduled.")

        return accept
