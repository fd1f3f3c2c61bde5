"""Gives the bytes of files and of everything that is packed in them, for a search."""

import base64
import bz2
import contextlib
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from talon_reference import files

_CHUNK_BYTES, _OVERLAP_BYTES = 8 << 20, 64 << 10
_UNPACKED_BYTES, _DEPTH = 256 << 20, 4
_TOO_DEEP = f"its archives are nested over {_DEPTH} deep"
_ZIP = b"PK\x03\x04"
_DIGIT = rb"[A-Za-z0-9+/]"
_IN_BASE64 = re.compile(
    rb"(?:UEsDB|H4sI)(?:%b{48,}+\r?\n[ \t]*+(?=%b))*+%b*+={0,2}" % (_DIGIT, _DIGIT, _DIGIT)
)
"""A zip or gzip file inside a text, as test reports have them. Its lines may be wrapped."""
_AMID_BASE64 = re.compile(rb"%b\s*\Z" % _DIGIT)
_SHORTEST_BASE64 = 28
_STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
# zstd, 7-Zip, RAR and LZ4, which Python cannot open.
_CLOSED = (b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", b"\x04\x22\x4d\x18")
# `RuntimeError` is zipfile's answer to encryption, and to a method that it lacks.
_DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


class Unreadable(Exception):
    pass


class _Damaged(Unreadable):
    pass


def chunks_of(contents: Iterable[bytes], paths: Iterable[Path]) -> Iterator[bytes]:
    """The chunks of one file overlap, so that a short text is whole in one of them."""
    reader = _Reader()
    for data in contents:
        yield from reader.chunks(io.BytesIO(data), _DEPTH)
    for path in paths:
        with files.open_regular(path) as file:
            yield from reader.chunks(file, _DEPTH)


class _Reader:
    def __init__(self) -> None:
        self._bytes_left = _UNPACKED_BYTES

    def chunks(self, file: IO[bytes], depth: int) -> Iterator[bytes]:
        start, chunk = file.read(16), b""
        file.seek(0)
        while more := file.read(_CHUNK_BYTES):
            yield (chunk := chunk[-_OVERLAP_BYTES:] + more)
            if not isinstance(file, io.BytesIO):  # an archive that a chunk cuts reads as damaged
                yield from self._embedded_in(chunk, depth)
        if isinstance(file, io.BytesIO):
            yield from self._embedded_in(file.getvalue(), depth)
        file.seek(0)
        for member in self._members(start, file):
            if depth <= 0:
                raise Unreadable(_TOO_DEEP)
            yield from self.chunks(io.BytesIO(member), depth - 1)

    def _embedded_in(self, text: bytes, depth: int) -> Iterator[bytes]:
        for found in _IN_BASE64.finditer(text):
            if len(digits := b"".join(found[0].split())) < _SHORTEST_BASE64:
                continue
            if depth <= 0:
                raise Unreadable(_TOO_DEEP)
            data = base64.b64decode(digits[: len(digits) // 4 * 4])
            # Other base64 can hold the first letters of an archive by chance.
            may_be_chance = _AMID_BASE64.search(text[max(0, found.start() - 16) : found.start()])
            with contextlib.suppress(*[_Damaged] if may_be_chance else []):
                yield from self.chunks(io.BytesIO(data), depth - 1)

    def _members(self, start: bytes, file: IO[bytes]) -> Iterator[bytes]:
        if start.startswith(_CLOSED):
            raise Unreadable("it has a zstd, 7-Zip, RAR or LZ4 archive")
        try:
            if start.startswith(_ZIP):
                archive = zipfile.ZipFile(file)
                yield from (self._read(archive.open(entry)) for entry in archive.infolist())
            yield from (
                self._read(it(file)) for magic, it in _STREAMS.items() if start.startswith(magic)
            )
        except _DAMAGE as error:
            raise _Damaged(f"it has an archive that cannot be opened ({error})") from None

    def _read(self, member: IO[bytes]) -> bytes:
        with member:
            data = member.read(self._bytes_left + 1)
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            raise Unreadable(f"its archives unpack to over {_UNPACKED_BYTES >> 20} MiB")
        return data
