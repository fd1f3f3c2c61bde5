"""Private files that carry a keyed checksum of their name and content."""

import hmac
import secrets
from pathlib import Path

from talon_reference import files
from talon_reference.errors import Refusal

_LIMIT_BYTES = 128 << 10


class Tampered(Refusal):
    pass


class Seal:
    def __init__(self, root: Path) -> None:
        self._root = root
        path = root / "intent.key"
        files.make_private_directory(root)
        if not path.exists():
            files.write_atomically(path, secrets.token_bytes(32))
        self._key = files.head(path, 4096)

    def write(self, path: Path, content: bytes) -> None:
        files.make_private_directory(path.parent)
        files.write_atomically(path, self._digest(path, content) + b"\n" + content)

    def read(self, path: Path) -> bytes:
        digest, _, content = files.head(path, _LIMIT_BYTES).partition(b"\n")
        if not hmac.compare_digest(digest, self._digest(path, content)):
            raise Tampered(f"{path.name} was changed after it was stored")
        return content

    def _digest(self, path: Path, content: bytes) -> bytes:
        # With the name, so that one run's file cannot stand in for another's.
        named = bytes(path.relative_to(self._root)) + b"\0" + content
        return hmac.new(self._key, named, "sha256").hexdigest().encode()
