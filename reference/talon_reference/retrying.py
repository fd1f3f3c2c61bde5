"""Keeps a background step going through a full disk, a damaged registry or a failing host."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from talon_reference.errors import Refusal

_FIRST_WAIT_S, _LONGEST_WAIT_S = 2, 300
logger = logging.getLogger(__name__)
Result = TypeVar("Result")


async def until_it_works(what: str, step: Callable[[], Awaitable[Result]]) -> Result:
    wait_s, logged = _FIRST_WAIT_S, None
    while True:
        try:
            return await step()
        except (OSError, Refusal) as problem:
            if str(problem) != logged:
                logger.error("%s failed, and will be tried again: %s", what, problem)
            logged = str(problem)
        await asyncio.sleep(wait_s)
        wait_s = min(2 * wait_s, _LONGEST_WAIT_S)
