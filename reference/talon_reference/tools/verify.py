"""`talon_verify`: runs test commands with no shell and no credentials."""

import contextlib
import shlex
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kestrel_sdk.tools.base import ToolCategory
from kestrel_sdk.tools.result import ToolResult

from talon_reference import child_environment, programs
from talon_reference.config.model import absolute
from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.git.private_checkout import private_checkout
from talon_reference.git.run import Git, GitError
from talon_reference.git.workspace import Workspace, refuse_overlap
from talon_reference.github.names import repo_name
from talon_reference.text import end_of, ending_first
from talon_reference.tools.declare import ToolGroup, talon_tool

_TESTS = ("pytest", "python -m pytest", "./run_tests.py")
_ALLOWED_WITHOUT_APPROVAL = [
    *(command.split() for command in (*_TESTS, "run_tests.py", "npx playwright test")),
    *(f"uv run {command}".split() for command in (*_TESTS, "python run_tests.py")),
]
_BLOCKED = ("blocked_by_sandbox", "blocked_by_user", "blocked_by_policy")
_WORST_FIRST = ("failed", "tooling_error", *_BLOCKED, "passed")
_A_PERSON_DECIDED = ("user_denied", "once", "session", "always")
_TAIL = 2000


class VerifyTools(ToolGroup):
    @talon_tool("verify", ToolCategory.SYSTEM, success=False, overall_state="not_run")
    async def talon_verify(
        self,
        commands: str,
        repo: str = "self",
        cwd: str | None = None,
        ref: str = "",
        timeout: int = 600,
        note: str = "",
    ) -> ToolResult:
        """Run tests in a workspace, with no shell and no credentials. A command other than
        pytest, run_tests.py or playwright needs approval.

        Args:
            commands: One on each line.
            repo: owner/name, or self.
            cwd: Where to run, if not at the top of the workspace.
            ref: A branch, a commit, or a pull request such as #12, to test in a fresh checkout.
            timeout: Seconds for each command.
            note: Returned with the result.
        """
        return await Verification(self.talon, repo, ref, timeout).run(commands, cwd, note)


@dataclass(frozen=True)
class Verification:
    talon: Coordinator
    repo: str
    ref: str
    timeout_s: int

    async def run(self, commands: str, cwd: str | None, note: str) -> ToolResult:
        lines = [line.strip() for line in commands.splitlines() if line.strip()]
        if not lines:
            raise Refusal("commands is blank")
        if self.timeout_s < 1:
            raise Refusal("timeout must be at least 1")
        workspace = Workspace.of(repo_name(self.repo), self.talon.settings())
        directory, head = await self._directory(cwd, workspace), None
        environment = child_environment.for_tests(workspace.passed)
        try:
            async with _checked_out(directory, self.ref.strip(), workspace) as (head, place):
                results = [await self._run_one(line, place, environment) for line in lines]
        except GitError as error:
            results = [_result(line, "tooling_error", str(error)) for line in lines]
        state = min((result["state"] for result in results), key=_WORST_FIRST.index)
        failed = next((result for result in results if result["state"] == "failed"), {})
        output = failed.get("stderr_tail", "")[-400:] + failed.get("stdout_tail", "")
        data = {
            "overall_state": state,
            **ending_first("end_of_first_failure", output),
            "repo": self.repo,
            "cwd": str(directory),
            "requested_ref": self.ref,
            "head_sha": head,
            "note": note,
            "results": results,
            **dict.fromkeys(("success", "all_passed"), state == "passed"),
        }
        if state == "passed":
            return ToolResult.ok(f"{len(results)} command(s) passed.", data=data)
        problems = [f"{r['command']}: {r['summary']}" for r in results if r["state"] != "passed"]
        return ToolResult.partial(
            f"The verification ended {state}.", "; ".join(problems), data=data
        )

    async def _directory(self, cwd: str | None, workspace: Workspace) -> Path:
        settings = self.talon.settings()
        if not cwd:
            return (await Workspace.ready(workspace.repo, settings)).path
        directory = absolute(str(workspace.path / Path(cwd).expanduser()))
        refuse_overlap(directory, settings.runtime)
        if not directory.is_dir():
            raise Refusal(f"cwd {directory} is not a directory")
        return directory

    async def _run_one(
        self, command: str, directory: Path, environment: dict[str, str]
    ) -> dict[str, Any]:
        try:
            argv = shlex.split(command)
        except ValueError as error:
            return _result(command, "tooling_error", f"it cannot be split into words: {error}")
        allowlisted = any(argv[: len(start)] == start for start in _ALLOWED_WITHOUT_APPROVAL)
        if not allowlisted:
            ask = self.talon.host.ask_approval
            approved, scope = await ask("verify_command", command=command, cwd=str(directory))
            if not approved:
                state = "blocked_by_user" if scope in _A_PERSON_DECIDED else "blocked_by_policy"
                return _result(command, state, f"it was not approved ({scope})")
        began = time.monotonic()
        try:
            async with programs.group_that_ends_with_the_agent() as group:
                done = await programs.run(
                    argv,
                    cwd=directory,
                    environment=environment,
                    timeout_s=self.timeout_s,
                    group=group,
                )
        except PermissionError as error:
            return _result(command, "blocked_by_sandbox", str(error))
        except OSError as error:
            return _result(command, "tooling_error", str(error))
        return _result(command, "failed" if done.code else "passed", f"exit code {done.code}") | {
            "exit_code": done.code,
            "stdout_tail": end_of(done.stdout, _TAIL),
            "stderr_tail": end_of(done.stderr, _TAIL),
            "duration_ms": round(1000 * (time.monotonic() - began)),
            "allowlisted": allowlisted,
        }


def _result(command: str, state: str, summary: str) -> dict[str, Any]:
    return {"command": command, "state": state, "exit_code": None, "summary": summary}


@contextlib.asynccontextmanager
async def _checked_out(
    directory: Path, ref: str, workspace: Workspace
) -> AsyncIterator[tuple[str | None, Path]]:
    """Gives the commit under test, and the directory in which to test it."""
    if ref:
        async with private_checkout(directory, ref, workspace) as private:
            yield private.commit, private.directory
    else:
        head = None
        with contextlib.suppress(GitError):  # `cwd` need not be the top of a checkout
            head = await Git(directory)("rev-parse", "HEAD")
        yield head, directory
