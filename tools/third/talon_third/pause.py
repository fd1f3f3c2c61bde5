"""The marker that stops this agent's launches."""

import os

from . import files
from .errors import Refusal
from .registry import Registry, now


class Pause:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry

    def set(self) -> None:
        files.replace(self.registry.directory() / "paused", now().encode())

    def clear(self) -> None:
        (self.registry.directory() / "paused").unlink(missing_ok=True)

    def check(self) -> None:
        # Whatever is there counts, so that a damaged marker still stops dispatch.
        if os.path.lexists(self.registry.directory() / "paused"):
            raise Refusal("dispatch is paused; call talon_resume")
