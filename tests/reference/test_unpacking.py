"""An archive inside a text is searched, or else the search says that it cannot be."""

import base64
import gzip
import random

import pytest

from talon_reference import unpacking

SECRET = b"Zr8Kq2Wm5Xv9Tn4Bc7Ld1Hf6"


def packed(noise=3000):
    return gzip.compress(random.Random(0).randbytes(noise) + SECRET * 9)


def is_found(content):
    return any(SECRET in chunk for chunk in unpacking.chunks_of([content], []))


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\n    "], ids=["lf", "crlf", "indented"])
def test_base64_that_is_wrapped(newline):
    assert is_found(b"data: |\n" + base64.encodebytes(packed()).replace(b"\n", newline) + b"end")


def test_base64_that_is_longer_than_a_chunk():
    assert is_found(b'<script src="data:;base64,' + base64.b64encode(packed(7 << 20)) + b'">')


def test_base64_of_a_damaged_archive():
    with pytest.raises(unpacking.Unreadable, match="cannot be opened"):
        is_found(b"trace = '" + base64.b64encode(packed()[:-20]) + b"'")


def test_base64_that_unpacks_to_too_much(monkeypatch):
    monkeypatch.setattr(unpacking, "_UNPACKED_BYTES", 1000)
    with pytest.raises(unpacking.Unreadable, match="unpack to over"):
        is_found(b"mid" + base64.b64encode(packed()))


@pytest.mark.parametrize("before", [b"", b"\n"], ids=["in-a-line", "after-a-wrap"])
def test_other_base64_that_looks_like_an_archive_by_chance(before):
    assert not is_found(b"iVBORw0K" * 9 + before + b"H4sI" + b"Qk1a" * 18)
