"""Recognises the secrets that engines were given, without storing them.

An engine keeps its environment when the agent restarts with new keys, and its log keeps what it
printed. A fingerprint is a secret's length, its first character and a salted hash.
"""

import contextlib
import hashlib
import json
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from talon_reference import files

_FILE, _FILE_BYTES, _KEPT = "secret-fingerprints.json", 1 << 20, 1000


class Fingerprint(NamedTuple):
    salt: str
    length: int
    first: int
    digest: str


@dataclass(frozen=True)
class Fingerprints:
    all: frozenset[Fingerprint] = frozenset()

    def without(self, present: Iterable[str]) -> "Fingerprints":
        salts = {it.salt for it in self.all}
        return Fingerprints(self.all - {_of(text, salt) for text in present for salt in salts})

    def found_in(self, text: str) -> set[str]:
        return {
            candidate
            for (salt, length, first), digests in self._by_shape.items()
            for match in re.finditer(re.escape(chr(first)), text)
            if _digest(candidate := text[match.start() : match.start() + length], salt) in digests
        }

    @cached_property
    def _by_shape(self) -> dict[tuple[str, int, int], set[str]]:
        shapes = defaultdict(set)
        for each in self.all:
            shapes[each[:3]].add(each.digest)
        return shapes


# Of the process, as the environment is.
_known = Fingerprints()
_STORED = TypeAdapter(list[Fingerprint])


def known() -> Fingerprints:
    return _known


def load(directory: Path) -> list[Fingerprint]:
    """Adds those of a registry to the known ones, and gives them, oldest first."""
    global _known
    stored = []
    with contextlib.suppress(OSError, ValueError):
        stored = _STORED.validate_json(files.head(directory / _FILE, _FILE_BYTES))
    _known = Fingerprints(_known.all | set(stored))
    return stored


def add(directory: Path, present: set[str]) -> None:
    """Call it under the registry's lock."""
    stored = load(directory)
    salt = stored[0].salt if stored else secrets.token_hex(16)
    if (new := {_of(text, salt) for text in present}) - set(stored):
        rows = [it for it in stored if it not in new] + sorted(new)
        files.write_atomically(directory / _FILE, json.dumps(rows[-_KEPT:]).encode())
        load(directory)


def _of(secret: str, salt: str) -> Fingerprint:
    return Fingerprint(salt, len(secret), ord(secret[0]), _digest(secret, salt))


def _digest(text: str, salt: str) -> str:
    return hashlib.sha256(f"{salt}{text}".encode(errors="surrogatepass")).hexdigest()[:16]
