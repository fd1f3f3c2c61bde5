"""Recording format 1: all that a target was seen to do, case by case."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

import talon_simulator
from talon_conformance import _files
from talon_conformance._selection import Selection
from talon_conformance.errors import BadInput
from talon_conformance.targets.identity import TargetIdentity
from talon_simulator.installation import HostKind

MAX_RECORDING_BYTES = 512 << 20


class Seen(NamedTuple):
    """One thing that the target did, or left behind."""

    kind: str
    """As `answer`, `launch` or `file`."""
    subject: str
    """Which of its kind: a tool's name, say, or a file's path."""
    value: Any
    step: int
    """How many calls the case had made by then."""
    at: float


class Call(NamedTuple):
    name: str
    at: float


class CaseRecording(BaseModel):
    status: str
    calls: list[Call]
    """What the case asked of the target. A case may ask otherwise of a target that differs."""
    seen: list[Seen]
    left: list[Seen]
    """Files and pushed refs, as they were at the end."""
    ended_at: float
    pids: list[int]
    quoted: list[str]
    """Those texts in `seen` that the engine or the case wrote, which are data and not wording."""
    secrets: list[str] = []
    """The simulated credentials that the target was given."""


class Recording(BaseModel):
    format: Literal[1] = 1
    suite: str
    """A digest of the cases and the simulator that made it."""
    target: TargetIdentity
    host: HostKind
    seed: int
    contract: str
    selection: Selection
    recorded: dict[str, CaseRecording]

    @classmethod
    def read(cls, path: Path) -> "Recording":
        text = _files.read_text(path, MAX_RECORDING_BYTES)
        try:
            if not text.strip():
                raise BadInput("it is empty; the run that wrote it may have been interrupted")
            values = json.loads(text)
            if not isinstance(values, dict) or "recorded" not in values:
                raise BadInput("it is not a recording; `run --record` writes one")
            _files.refuse_newer_format(values)
            return cls.model_validate(values)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            raise BadInput(f"{path}: {'.'.join(map(str, error['loc']))}: {error['msg']}") from None
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{path}: not valid JSON: {error}") from None
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None


@functools.cache
def suite_digest() -> str:
    digest = hashlib.sha256()
    for folder in (_files.SUITE, Path(__file__).parent, Path(talon_simulator.__file__).parent):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
