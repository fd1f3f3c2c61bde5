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
_ZIP = b"PK\x03\x04"
_IN_BASE64 = re.compile(rb"(?:UEsDB|H4sI)[A-Za-z0-9+/]{24,}={0,2}")
"""A zip or gzip file inside a text, as test reports have them."""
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
            for packed in _IN_BASE64.findall(chunk) if depth else ():
                data = base64.b64decode(packed[: len(packed) // 4 * 4])
                # Text can look like the start of an archive by chance, or be cut by the chunk.
                with contextlib.suppress(Unreadable):
                    yield from self.chunks(io.BytesIO(data), depth - 1)
        file.seek(0)
        for member in self._members(start, file):
            if not depth:
                raise Unreadable(f"its archives are nested over {_DEPTH} deep")
            yield from self.chunks(io.BytesIO(member), depth - 1)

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
            raise Unreadable(f"it has an archive that cannot be opened ({error})") from None

    def _read(self, member: IO[bytes]) -> bytes:
        with member:
            data = member.read(self._bytes_left + 1)
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            raise Unreadable(f"its archives unpack to over {_UNPACKED_BYTES >> 20} MiB")
        return data
