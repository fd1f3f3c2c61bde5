"""Runs git."""

from pathlib import Path

from . import credentials, programs
from .errors import Refusal

# The engine can write a checkout's configuration, which must not make us run a program.
GUARDS = ("--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")
HELPER = '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f'


async def local(directory: Path, *words: str) -> str:
    return await run(directory, words, {}, seconds=60)


async def remote(directory: Path, *words: str) -> str:
    if (token := credentials.token()) is None:
        return await run(directory, words, {}, seconds=600)
    helper = ("-c", "credential.helper=", "-c", f"credential.helper={HELPER}")
    return await run(directory, (*helper, *words), {"GH_TOKEN": token}, seconds=600)


async def is_dirty(checkout: Path) -> bool:
    return bool(await local(checkout, "status", "--porcelain", "--untracked-files=normal"))


async def run(directory: Path, words: tuple[str, ...], extra: dict[str, str], seconds: int) -> str:
    environment = programs.plain_environment() | {"GIT_TERMINAL_PROMPT": "0"} | extra
    result = await programs.run(["git", *GUARDS, *words], directory, environment, seconds)
    if result.code:
        raise Refusal(f"git failed in {directory}: {result.errors.strip()}")
    return result.output.strip()
