"""The simulated host's database.

The world keeps each commit, so it outlives a SIGKILL. Being off the disk, it neither shows among
the feature's state files nor suffers from the faults aimed at them.
"""

from typing import Any

from talon_simulator._host.channel import Channel
from talon_simulator._protocol import messages
from talon_simulator._protocol.wire import as_json

Row = dict[str, Any]


class Store:
    def __init__(self, channel: Channel, stored: dict[str, Any] | None) -> None:
        self._channel = channel
        self._tables = stored or {"definitions": [], "runs": {}, "events": [], "woken": {}}
        self.definitions: list[Row] = self._tables["definitions"]
        self.runs: dict[str, Row] = self._tables["runs"]
        self.events: list[Row] = self._tables["events"]
        self.woken: dict[str, str] = self._tables["woken"]

    def commit(self) -> None:
        self._channel.send(messages.Store(as_json(self._tables)))
