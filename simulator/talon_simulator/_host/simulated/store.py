"""The simulated host's database.

The world keeps each commit, so it outlives a SIGKILL. Being off the disk, it neither shows among
the feature's state files nor suffers from the faults aimed at them.
"""

import json
from typing import Any

from talon_simulator._host.channel import Channel
from talon_simulator._protocol import messages

Row = dict[str, Any]


class Store:
    def __init__(self, channel: Channel, stored: dict[str, str]) -> None:
        self._channel = channel
        empty: dict[str, Any] = {"definitions": [], "runs": {}, "events": [], "woken": {}}
        self._tables = json.loads(stored["tables"]) if stored else empty
        self.definitions: list[Row] = self._tables["definitions"]
        self.runs: dict[str, Row] = self._tables["runs"]
        self.events: list[Row] = self._tables["events"]
        self.woken: dict[str, str] = self._tables["woken"]

    def commit(self) -> None:
        # As one text, which the world need not parse.
        self._channel.send(messages.Store({"tables": json.dumps(self._tables, default=str)}))
