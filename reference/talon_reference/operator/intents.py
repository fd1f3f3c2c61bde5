"""What an accepted launch is to do. Stored before its run exists, and kept until that is final."""

import contextlib
import hashlib
import time
from collections.abc import Callable, Container
from pathlib import Path

from pydantic import BaseModel

from talon_reference.engine.command import Request
from talon_reference.errors import Refusal
from talon_reference.operator.sealed import Seal

LIFETIME_S = 24 * 60 * 60


class Intent(BaseModel):
    request: Request
    checkout: Path
    prd_digest: str | None
    expires_at: float
    granted_until: float = 0
    """When the grant under which it was launched runs out."""

    def check(self) -> None:
        if time.time() > self.expires_at:
            raise Refusal("the run waited over 24 hours for its turn; launch it again")
        if self.prd_digest != digest_of(self.request.prd):
            raise Refusal("the batch's file has changed since the launch")


def digest_of(path: str | None) -> str | None:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if path else None


class Intents:
    def __init__(self, root: Path, seal: Seal) -> None:
        self._directory = root / "intents"
        self._seal = seal

    def add(self, run_id: str, intent: Intent) -> bool:
        """False if the run has one already, which then stands."""
        if self._path(run_id).exists():
            return False
        self._seal.write(self._path(run_id), intent.model_dump_json().encode())
        return True

    def read(self, run_id: str) -> Intent:
        try:
            return Intent.model_validate_json(self._seal.read(self._path(run_id)))
        except FileNotFoundError:
            raise Refusal("the launch has expired, or was not made here") from None

    def discard(self, run_id: str) -> None:
        self._path(run_id).unlink(missing_ok=True)

    def prune(self, dispatched: Container[str], before_each: Callable[[str], None]) -> None:
        for path in self._directory.glob("*.intent"):
            # What fails its checksum is left for someone to look at.
            with contextlib.suppress(OSError, Refusal):
                if path.stem not in dispatched and time.time() > self.read(path.stem).expires_at:
                    before_each(path.stem)
                    path.unlink()

    def _path(self, run_id: str) -> Path:
        return self._directory / f"{run_id}.intent"
