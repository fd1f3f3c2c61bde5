"""The marker that stops one agent's launches."""

import os
from pathlib import Path

from talon_reference import files
from talon_reference.errors import Refusal


class Pause:
    def __init__(self, directory: Path) -> None:
        self._marker = directory / "dispatch.paused"

    @property
    def is_set(self) -> bool:
        return os.path.lexists(self._marker)

    def set(self) -> None:
        files.make_private_directory(self._marker.parent)
        files.write_atomically(self._marker, b'{"paused":true,"version":1}')

    def clear(self) -> None:
        if self.is_set:
            self._marker.unlink(missing_ok=True)
            files.sync_directory(self._marker.parent)  # or a power cut would pause the agent again

    def refuse_if_set(self) -> None:
        if self.is_set:
            message = "dispatch is paused; talon_resume lifts the pause"
            raise Refusal(message, state="talon_paused", reason_code="TALON_PAUSED")
