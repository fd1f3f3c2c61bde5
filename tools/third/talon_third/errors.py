"""The one exception that means "no", and how a tool turns it into an answer."""

import functools
from collections.abc import Awaitable, Callable
from typing import ParamSpec

from kestrel_sdk.tools.result import ToolResult

P = ParamSpec("P")


class Refusal(Exception):
    """A request cannot be carried out. The message is meant for the agent."""


def refusing(call: Callable[P, Awaitable[ToolResult]]) -> Callable[P, Awaitable[ToolResult]]:
    """The host takes an exception for a crash, so a tool must answer `failed` in its place."""

    @functools.wraps(call)
    async def answer(*args: P.args, **kwargs: P.kwargs) -> ToolResult:
        try:
            return await call(*args, **kwargs)
        except (Refusal, OSError) as error:
            return ToolResult.failed(str(error) or type(error).__name__)

    return answer
