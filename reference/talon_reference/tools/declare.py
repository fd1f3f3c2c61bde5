"""Declares a tool: bad input and refusals become error results, and every result is masked."""

import dataclasses
import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

from kestrel_sdk.features.base import tool
from kestrel_sdk.tools.base import ToolCategory
from kestrel_sdk.tools.result import ToolResult
from pydantic import ValidationError, validate_call

from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal, first_problem
from talon_reference.git.run import GitError
from talon_reference.github.client import GitHubError
from talon_reference.text import redact
from talon_reference.tools.audit import audit

Method = TypeVar("Method", bound=Callable[..., Awaitable[ToolResult]])


class ToolGroup:
    """Some of the feature's tools. The feature inherits every group, and sets `talon`."""

    talon: Coordinator


def talon_tool(
    command: str,
    category: ToolCategory = ToolCategory.UTILITY,
    *,
    is_audited: bool = False,
    **on_error: Any,
) -> Callable[[Method], Method]:
    """The docstring describes the tool to the model. `on_error` is the data of every error."""

    def declare(method: Method) -> Method:
        checked = validate_call(method)

        async def answer(*positional: Any, **named: Any) -> ToolResult:
            try:
                _refuse_unusable_text(named)
                return await checked(*positional, **named)
            except ValidationError as invalid:
                message, data = first_problem(invalid), {}
            except Refusal as refusal:
                message, data = str(refusal), refusal.data
            except (OSError, GitError, GitHubError) as error:
                message, data = str(error), {}
            return ToolResult.failed(message, data={**on_error, **data, "error": message})

        @functools.wraps(method)
        async def guarded(*positional: Any, **named: Any) -> ToolResult:
            result = await answer(*positional, **named)
            shown = {key: getattr(result, key) for key in ("confirmation", "error", "data")}
            result = dataclasses.replace(result, **redact(shown))
            if is_audited:
                await audit(positional[0].talon.host, method.__name__, named, result)
            return result

        description = " ".join((method.__doc__ or "").partition("Args:")[0].split())
        return cast(
            Method, tool(method.__name__, description, category, f"!talon {command}")(guarded)
        )

    return declare


def _refuse_unusable_text(arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        # No path or argument can hold a NUL, and UTF-8 cannot encode a lone surrogate.
        if isinstance(value, str) and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
            raise Refusal(f"{name} holds a NUL or a broken character")
