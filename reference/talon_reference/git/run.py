"""Runs git in a checkout that a coding agent controls, without obeying that checkout."""

import os
import re
from pathlib import Path

from talon_reference import credentials, programs

_NO_HOOKS_OR_UPKEEP = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
# The token reaches git through its environment: never in a URL, an argument or a file.
_TOKEN_HELPER = '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f'
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class GitError(Exception):
    pass


class Git:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.config = dict(_NO_HOOKS_OR_UPKEEP)
        self.environment = credentials.without_secrets() | {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_OPTIONAL_LOCKS": "0",
            # Or a broken checkout would be taken for a part of some repository above it.
            "GIT_CEILING_DIRECTORIES": str(directory.resolve().parent),
        }
        for name in _REDIRECTIONS:
            self.environment.pop(name, None)

    def with_token(self) -> "Git":
        if not (token := credentials.github_token()):
            raise GitError(credentials.NO_TOKEN)
        self.environment |= {"GH_TOKEN": token, "GITHUB_TOKEN": token}
        # The empty value drops every helper that was configured before it.
        self.config |= {
            "credential.helper": "",
            "credential.https://github.com.helper": _TOKEN_HELPER,
        }
        return self

    async def without_filters(self) -> "Git":
        """Comparing files would otherwise pass them through the programs that filters name."""
        self.environment["GIT_ALLOW_PROTOCOL"] = "none"  # a partial clone would fetch
        keys = await self.fields("config", "--list", "--name-only", "-z")
        for driver in filter(None, (re.fullmatch(r"(filter\..+)\.\w+", key) for key in keys)):
            self.config |= {f"{driver[1]}.{name}": "" for name in ("clean", "process", "required")}
        return self

    async def fields(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return (await self(*arguments)).split("\0")[:-1]

    async def __call__(self, *arguments: str, timeout_s: float = 15) -> str:
        try:
            done = await programs.run(
                ["git", *arguments],
                cwd=self.directory,
                environment=self.environment | self._config_variables(),
                timeout_s=timeout_s,
            )
        except OSError as error:
            raise GitError(f"git {arguments[0]} failed: {error}") from None
        if done.code or done.cut_short:
            why = done.error_text if done.code else "its output is over 4 MiB"
            raise GitError(f"git {arguments[0]} failed: {why}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def _config_variables(self) -> dict[str, str]:
        # Unlike `-c`, these take any key, and a filter's name may hold an equals sign.
        first = int(self.environment.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(self.config))}
        for number, (key, value) in enumerate(self.config.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables
