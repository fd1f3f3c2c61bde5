"""Sovereign starts a host feature after those whose services it visibly requires."""

import asyncio
import gc
from collections.abc import Iterator
from typing import Any

from kestrel_sdk.operator import ServiceRequirement

_MOST_OBJECTS = 4096
PROVIDERS_START_S = 0.5


def requirements_of(feature: object) -> Iterator[ServiceRequirement]:
    """In its attributes, in objects of its own package, and in containers among those."""
    package = type(feature).__module__.partition(".")[0]
    found, seen = [feature], {id(feature)}
    for each in found:
        is_own = type(each).__module__.partition(".")[0] == package
        if isinstance(each, ServiceRequirement):
            yield each
        elif (is_own or isinstance(each, dict | list | tuple | set)) and len(found) < _MOST_OBJECTS:
            held = [it for it in gc.get_referents(each) if id(it) not in seen]
            seen.update(map(id, held))
            found += held


async def start_late(runs: Any) -> None:
    """The service is registered, but refuses a worker until its own feature has started."""

    async def refuse(*_: object, **__: object) -> None:
        raise RuntimeError("workflows.runs has not started yet")

    runs.lifecycle.claim_accepted = refuse
    await asyncio.sleep(PROVIDERS_START_S)
    del runs.lifecycle.claim_accepted
