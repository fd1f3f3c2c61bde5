"""What the agent has yet to be told, and what it need not be told again.

Memory holds the truth and a file follows it, so a full disk stops no run and silences no alert.
"""

import asyncio
import contextlib
import logging
import threading
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from talon_reference import files
from talon_reference.host import Host
from talon_reference.text import one_line

_LONGEST_ALERT = 2000
logger = logging.getLogger(__name__)


class OpenStage(BaseModel):
    """A stage whose handler has begun and not returned."""

    run_id: str
    name: str | None
    subject: str
    awaits_ci: bool

    @property
    def key(self) -> str:
        return f"{self.run_id}/{self.name}"

    @property
    def title(self) -> str:
        return f"Run {self.run_id} ({self.subject})"


class Sighting(BaseModel):
    since: float
    is_told: bool = False


class _State(BaseModel):
    version: Literal[1] = 1
    due: list[str] = []
    stages: dict[str, OpenStage] = {}
    troubles: dict[str, Sighting] = {}


class Alerts:
    def __init__(self, host: Host) -> None:
        self.state = _State()
        self.has_news = asyncio.Event()
        self._under_way: set[str] = set()
        # By agent: two can share a state directory, but each has its own runs.
        name, directory = f"{quote(host.name or 'agent', safe='')}.json", host.state_directory
        self._path = directory and directory / "talon_alerts" / name
        self._is_loaded = False
        self._written = self._latest = self.state.model_dump_json()
        self._writing = threading.Lock()

    def add(self, text: str) -> None:
        self.state.due.append(one_line(text, _LONGEST_ALERT))
        self.has_news.set()

    @contextlib.asynccontextmanager
    async def during(self, stage: OpenStage) -> AsyncIterator[None]:
        """A stage that is cancelled, or whose agent dies, stays on record as `stranded`."""
        self._under_way.add(stage.key)
        self.state.stages[stage.key] = stage
        try:
            await self.store()
            yield
        except Exception:
            await self.close(stage)
            raise
        else:
            await self.close(stage)
        finally:
            self._under_way.discard(stage.key)

    def stranded(self) -> list[OpenStage]:
        return [stage for key, stage in self.state.stages.items() if key not in self._under_way]

    async def close(self, stage: OpenStage) -> None:
        self.state.stages.pop(stage.key, None)
        await self.store()

    async def store(self) -> None:
        """The first call that can read the file takes in what an earlier agent left there."""
        if not self._path:
            return
        try:
            if not self._is_loaded:
                self._take_in(await asyncio.to_thread(_read, self._path))
            self._latest = self.state.model_dump_json()
            if self._latest != self._written or self._writing.locked():
                await asyncio.to_thread(self._write, self._path)
        except OSError as error:
            logger.warning("a restart may lose or repeat an alert: %s", error)

    def _take_in(self, earlier: _State) -> None:
        if not self._is_loaded:  # another caller may have read it meanwhile
            self._is_loaded, self._written = True, earlier.model_dump_json()
            self.state.due += earlier.due
            self.state.stages = earlier.stages | self.state.stages
            self.state.troubles = earlier.troubles | self.state.troubles
            self.has_news.set()

    def _write(self, path: Path) -> None:
        # Whichever thread comes last writes the latest state, even that of a cancelled caller.
        with self._writing:
            latest = self._latest
            if not path.parent.exists():
                files.make_private_directory(path.parent)
                files.sync_directory(path.parent.parent)
            files.write_atomically(path, latest.encode())
            self._written = latest


def _read(path: Path) -> _State:
    try:
        with files.open_regular(path) as file:
            return _State.model_validate_json(file.read())
    except FileNotFoundError:
        return _State()
    except ValidationError:
        kept = path.replace(path.with_suffix(".damaged"))
        return _State(
            due=[
                f"{path} was damaged, and is now {kept}. Alerts may have been lost: call "
                "talon_health, and look at the latest workflow runs."
            ]
        )
