"""Takes out of a value what depends on the machine, or on how many ids a target has drawn."""

import math
import os
import re
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

from talon_simulator.clock import DAY
from talon_simulator.events import Event, Returned, StageEntered
from talon_simulator.world import World

TOKEN = "<token>"
_MOST_ITEMS, _LONGEST_TEXT, _DEEPEST = 100, 3000, 20
_ID_KEYS = {"job_id": "job", "run_id": "run"}
_SHORTEST_ID = 8
_FILE_KEYS = ("inode", "ino", "st_ino", "device", "st_dev")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# A commit's 40 digits stay: they say what was pushed or judged. A date has no letter.
_HEXADECIMAL = r"(?![0-9a-f]{40}\b)(?:[0-9a-f]{16,}|(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,})"
_RANDOM = re.compile(rf"(?<![0-9a-zA-Z])(?:{_UUID}|{_HEXADECIMAL})(?![0-9a-zA-Z])")
_LOCAL_PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")


class Masks:
    def __init__(self, world: World, code: str) -> None:
        """`code` is where the target's own files are."""
        self._trace, self._now = world.trace, time.time()
        days = (time.strftime("%Y-%m-%d", time.gmtime(self._now - ago)) for ago in (0, DAY))
        self._real_time = re.compile(rf"(?:{'|'.join(days)})[T ][\d:.]+")
        installation = world.installation
        self._names = {
            world.github.token: TOKEN,
            **dict.fromkeys(map(str, installation.paths), "<installation>"),
            str(installation.python.parent.parent): "<installation>",
            **({code: "<code>"} if code else {}),
            str(world.simulator.certificate): "<certificate>",
            os.pathsep.join(world.simulator.system_path): "<system path>",
            **_numbered_ids(world),
        }
        longest_first = sorted(filter(None, self._names), key=len, reverse=True)
        self._known = re.compile("|".join(map(re.escape, longest_first)))
        self.texts: dict[str, str] = {}
        """What each text so far has become."""

    def value(self, value: Any, key: str = "", depth: int = 0) -> Any:
        """Of a very long list or text, only the length and a part stay."""
        if isinstance(value, dict | list | tuple) and depth == _DEEPEST:
            return "<nested>"
        if isinstance(value, dict):
            kept = islice(value.items(), _MOST_ITEMS)
            masked = {self.text(str(k)): self.value(v, str(k), depth + 1) for k, v in kept}
            return masked | ({"<keys>": len(value)} if len(value) > _MOST_ITEMS else {})
        if isinstance(value, list | tuple):
            items = [self.value(item, depth=depth + 1) for item in value[:_MOST_ITEMS]]
            return items + [f"<{len(value)} items>"] * (len(value) > _MOST_ITEMS)
        if (plain := self._trace.normalise(0, key)) != 0 and value not in (None, "unknown"):
            return plain
        if isinstance(value, int | float) and self._is_of_the_machine(value, key):
            return "<of this machine>"
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        return self.text(str(value))

    def _is_of_the_machine(self, number: float, key: str) -> bool:
        """An inode, or a real time in seconds or a part of one. Virtual time is years away."""
        scaled = (self._now * 1000**power for power in range(4))
        return key in _FILE_KEYS or any(0.999 * now < number < 1.001 * now for now in scaled)

    def text(self, text: str) -> str:
        if text not in self.texts:
            masked = self._known.sub(lambda found: self._names[found[0]], text)
            masked = _RANDOM.sub("<id>", _LOCAL_PORT.sub("<port>", self._trace.normalise(masked)))
            masked = self._real_time.sub("<of this machine>", masked)
            if len(masked) > _LONGEST_TEXT:
                half = _LONGEST_TEXT // 2
                masked = f"{masked[:half]}<{len(masked)} characters>{masked[-half:]}"
            self.texts[text] = masked.encode(errors="backslashreplace").decode()
        return self.texts[text]


def _numbered_ids(world: World) -> dict[str, str]:
    """Jobs and runs by the order in which they appear, which tells one from another."""
    names: dict[str, str] = {}
    counts = dict.fromkeys(_ID_KEYS.values(), 0)
    for kind, value in (found for event in world.trace for found in _ids_in(event)):
        if isinstance(value, str) and len(value) >= _SHORTEST_ID and value not in names:
            counts[kind] += 1
            names[value] = f"<{kind} {counts[kind]}>"
    return names


def _ids_in(event: Event) -> Iterator[tuple[str, object]]:
    if isinstance(event, StageEntered):
        yield "run", event.run_id
    elif isinstance(event, Returned) and isinstance(event.value, dict):
        for part in ("data", "output"):
            yield from _ids_at_the_top(event.value.get(part))
        if isinstance(data := event.value.get("data"), dict):
            yield from _ids_at_the_top(data.get("params"))
        for key, kind in _ID_KEYS.items():
            for found in re.findall(rf'"{key}": ?"([^"]+)"', str(event.value.get("text", ""))):
                yield kind, found


def _ids_at_the_top(part: object) -> Iterator[tuple[str, object]]:
    for key, kind in _ID_KEYS.items() if isinstance(part, dict) else ():
        yield kind, part.get(key) if isinstance(part, dict) else None
