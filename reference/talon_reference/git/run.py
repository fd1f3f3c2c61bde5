"""Runs git in a checkout that a coding agent controls, without obeying that checkout."""

import copy
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from talon_reference import child_environment, credentials, programs

OLDEST_GIT = (2, 31)
"""An older one ignores `GIT_CONFIG_COUNT`, and so would run a checkout's programs."""
_OUTPUT_LIMIT = 256 << 20
_new_enough: set[str | None] = set()

_NO_HOOKS_OR_UPKEEP = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
# The token reaches git through its environment: never in a URL, an argument or a file.
_TOKEN_HELPER = '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f'
_REDIRECTIONS = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"),
    *("GIT_NAMESPACE", "GIT_CONFIG", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"),
)


class GitError(Exception):
    pass


class OutputTooLong(GitError):
    pass


class Git:
    def __init__(self, directory: Path, passed: Sequence[str] = ()) -> None:
        """`passed` names more variables that git may have."""
        self.config = dict(_NO_HOOKS_OR_UPKEEP)
        self.environment = child_environment.for_git(passed) | {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_NO_REPLACE_OBJECTS": "1",
            # Until `with_token`. A partial clone would fetch what it lacks, as its own keys say.
            "GIT_ALLOW_PROTOCOL": "none",
        }
        for name in _REDIRECTIONS:
            self.environment.pop(name, None)
        self.move_to(directory)

    def move_to(self, directory: Path) -> None:
        self.directory = directory
        # Or a broken checkout would be taken for a part of some repository above it.
        self.environment["GIT_CEILING_DIRECTORIES"] = str(directory.resolve().parent)

    def copy_in(self, directory: Path) -> "Git":
        other = copy.deepcopy(self)
        other.move_to(directory)
        return other

    def with_token(self) -> "Git":
        if not (token := credentials.github_token()):
            raise GitError(credentials.NO_TOKEN)
        self.environment |= {"GH_TOKEN": token, "GITHUB_TOKEN": token}
        self.environment.pop("GIT_ALLOW_PROTOCOL", None)
        if allowed := os.environ.get("GIT_ALLOW_PROTOCOL"):
            self.environment["GIT_ALLOW_PROTOCOL"] = allowed
        # The empty value drops every helper that was configured before it.
        self.config |= {
            "credential.helper": "",
            "credential.https://github.com.helper": _TOKEN_HELPER,
        }
        return self

    async def without_filters(self) -> "Git":
        """Comparing files would otherwise pass them through the programs that filters name."""
        keys = await self.fields("config", "--list", "--name-only", "-z")
        for driver in filter(None, (re.fullmatch(r"(filter\..+)\.\w+", key) for key in keys)):
            self.config |= {f"{driver[1]}.{name}": "" for name in ("clean", "process", "required")}
        return self

    async def fields(self, *arguments: str, timeout_s: float = 15) -> list[str]:
        """The output of a command that was given `-z`."""
        return (await self(*arguments, timeout_s=timeout_s)).split("\0")[:-1]

    async def __call__(self, *arguments: str, given: str = "", timeout_s: float = 15) -> str:
        """`given` is its standard input."""
        return (await self.with_warnings(*arguments, given=given, timeout_s=timeout_s))[0]

    async def with_warnings(
        self, *arguments: str, given: str = "", timeout_s: float = 15
    ) -> tuple[str, str]:
        if (program := shutil.which("git")) not in _new_enough:
            _refuse_if_old((await self._run(("version",), "", timeout_s))[0])
            _new_enough.add(program)
        return await self._run(arguments, given, timeout_s)

    async def _run(self, arguments: Sequence[str], given: str, timeout_s: float) -> tuple[str, str]:
        try:
            done = await programs.run(
                ["git", *arguments],
                cwd=self.directory,
                environment=self.environment | self._config_variables(),
                timeout_s=timeout_s,
                given=os.fsencode(given),
                output_limit=_OUTPUT_LIMIT,
            )
        except OSError as error:
            raise GitError(f"git {arguments[0]} failed: {error}") from None
        if done.code:
            if arguments[0] == "push":  # a hook may give its reason on either stream
                done = replace(done, stderr=done.stdout + done.stderr)
            raise GitError(f"git {arguments[0]} failed: {done.error_text}")
        if done.cut_short:
            raise OutputTooLong(f"git {arguments[0]} printed over {_OUTPUT_LIMIT >> 20} MiB")
        return os.fsdecode(done.stdout).removesuffix("\n"), os.fsdecode(done.stderr)

    def _config_variables(self) -> dict[str, str]:
        # Unlike `-c`, these take any key, and a filter's name may hold an equals sign.
        first = int(self.environment.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(self.config))}
        for number, (key, value) in enumerate(self.config.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables


def _refuse_if_old(said: str) -> None:
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        needed = ".".join(map(str, OLDEST_GIT))
        raise GitError(f"git {needed} or later is needed, and the one on PATH is {said!r}")
