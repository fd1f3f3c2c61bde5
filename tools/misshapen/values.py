"""Random damage to one value. This file is copied into the distorted target."""

import asyncio
import copy


class Unprintable:
    def __repr__(self):
        raise RuntimeError("it cannot be printed")


class UnprintableError(Exception):
    def __str__(self):
        raise RuntimeError("it cannot be printed")


def _circular():
    value = {}
    value["itself"] = value
    return value


def _nested(depth, width=1):
    value = []
    for _ in range(depth):
        value = [value] * width
    return value


_JSON = (
    *(None, True, False, 0, -1, 1.5, 10**30, float("nan"), float("inf")),
    *("", "x", "ok", "a\0b", "\ud800", "[/red] {x} %s\n", "../..", "/nowhere", "é" * 5000),
    *([], [None], [[]], [{}], ["x", 1], {}, {"id": None}, {"id": []}, {"status": {}}),
)
_NOT_JSON = (
    _circular,
    Unprintable,
    object,
    lambda: {(1, 2): "a key that JSON lacks"},
    lambda: {1: "a", None: "b"},
    lambda: {1, 2},
    lambda: b"\xff",
    lambda: 10**5000,
    lambda: _nested(600),
    lambda: _nested(5000),
    lambda: _nested(60, width=2),
    lambda: ["x" * 1_000_000] * 1000,
    lambda: iter(int, 1),
)
_WORDS = ("", "--", "-", "x", "0", "-5", "9" * 400, "\udcff", "a b\n", "[", "%ff", "--=x", "..")
_PLACES = ("/nowhere", "/dev/null", "/dev/null/x", ".", "acme", "acme/none", "a/b/c", "ACME/Kite")
_OPTIONS = ("--repo", "--repo-dir", "--worktree-base", "--issue", "--pr", "--prd", "-R", "--label")
_ERRORS = (
    *(SystemExit, KeyboardInterrupt, asyncio.CancelledError, GeneratorExit, BaseException),
    *(AssertionError, StopAsyncIteration, MemoryError, TimeoutError, UnprintableError),
)


def odd_value(random, *, only_json=False):
    if only_json or random.random() < 0.7:
        return copy.deepcopy(random.choice(_JSON))
    return random.choice(_NOT_JSON)()


def odd_error(random):
    return random.choice(_ERRORS)(random.choice(("", "\ud800", "x")))


def distorted(value, random, *, only_json=False):
    """A copy in which one part, at any depth, is replaced, dropped or wrapped."""
    if not (isinstance(value, dict | list) and value) or random.random() < 0.15:
        return [value] if random.random() < 0.1 else odd_value(random, only_json=only_json)
    changed = copy.copy(value)
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.25:
        del changed[key]
    else:
        changed[key] = distorted(value[key], random, only_json=only_json)
    return changed


def distorted_options(words, random):
    """A command line that still parses, mostly: one option is gone, or has another value."""
    if random.random() < 0.3:
        return distorted_words(words, random)
    valued = [at for at, word in enumerate(words[:-1]) if word in _OPTIONS]
    at = random.choice(valued or [0])
    odd = [words[at], random.choice(_WORDS + _PLACES * 2)]
    return [*words[:at], *random.choice(([], odd, odd)), *words[at + 2 :]]


def distorted_words(words, random):
    """A command line, or the parts of a URL, with one word or option changed or dropped."""
    words, at = list(words), random.randrange(len(words))
    odd = random.choice(_WORDS + _PLACES)
    match random.randrange(5):
        case 0:
            del words[at]
        case 1:
            del words[at : at + 2]
        case 2:
            words[at : at + 2] = [f"{words[at]}={odd}"]
        case _:
            words[at] = odd
    return words
