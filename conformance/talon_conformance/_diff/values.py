"""Compares two values that a target gave, and tells a change of wording from one of meaning."""

import difflib
import json
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from talon_conformance._diff.masking import TOKEN
from talon_conformance._run.facts import reasons_in

Item = TypeVar("Item")
How = Literal["added", "removed", "changed", "reworded", "reordered"]

_PROSE = re.compile(r"[^\W\d_]{2}[,.:;]? [^\W\d_]")
_PROSE_KEYS = {"confirmation", "error", "message", "description", "prompt", "summary", "detail"}
# What a sentence is about: a mask, a path, a code, a number, or one of Python's constants.
_DATA = re.compile(r"<[\w ]+>\S*|\S*/\S+|\w*[_\d]\w*|\b(?:None|True|False)\b")
_OF_ITS_TIME = re.compile(r"\d{4}-?\d\d-?\d\d[T -]\d\d:?\d\d[\d:.]*|\b[0-9a-f]{7,40}\b")
_LONG_WORD = re.compile(r"[A-Za-z0-9_]{16,}")
_NUMBER = re.compile(r"(\d+)")
_LONGEST_ALIGNED = 500


class Change(NamedTuple):
    path: tuple[str, ...]
    how: How
    old: Any = None
    new: Any = None


@dataclass
class Comparer:
    old_pids: Sequence[int]
    new_pids: Sequence[int]
    quoted: set[str]
    secrets: set[str]
    is_time_shifted: bool = False
    """Something came earlier or later, so every later time and commit differs with it."""

    def changes(self, old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[Change]:
        if isinstance(old, dict) and isinstance(new, dict):
            yield from self._of_mappings(old, new, path)
        elif isinstance(old, list) and isinstance(new, list):
            for before, after in aligned(old, new, missing=_NOTHING):
                yield from self._of_part(before, after, (*path, "[]"))
        elif not self._is_same(old, new):
            is_reworded = self._is_reworded(old, new, path)
            yield Change(path, "reworded" if is_reworded else "changed", old, new)

    def moves_a_secret(self, old: Any, new: Any) -> bool:
        """Whether a credential, or what looks like one, comes or goes."""
        return self._secrets_in(str(old)) != self._secrets_in(str(new))

    def _secrets_in(self, text: str) -> list[object]:
        counts = [text.count(it) for it in sorted({TOKEN, *self.secrets})]
        return [counts, sorted(filter(_looks_like_a_key, _LONG_WORD.findall(text)))]

    def _of_mappings(
        self, old: dict[str, Any], new: dict[str, Any], path: tuple[str, ...]
    ) -> Iterator[Change]:
        for key in old | new:
            yield from self._of_part(old.get(key, _NOTHING), new.get(key, _NOTHING), (*path, key))
        before, after = (
            [k for k in a if k in b and "<" not in k] for a, b in ((old, new), (new, old))
        )
        if before != after:
            yield Change(path, "reordered", " ".join(before), " ".join(after))

    def _of_part(self, old: Any, new: Any, path: tuple[str, ...]) -> Iterator[Change]:
        if old is _NOTHING:
            yield Change(path, "added", new=new)
        elif new is _NOTHING:
            yield Change(path, "removed", old=old)
        else:
            yield from self.changes(old, new, path)

    def _is_same(self, old: Any, new: Any) -> bool:
        if type(old) is not type(new):
            return False
        if old == new or not isinstance(old, str | int):
            return bool(old == new)
        texts = [str(old), str(new)]
        if self.is_time_shifted:
            texts = [_OF_ITS_TIME.sub("<time>", text) for text in texts]
        before, after = map(_NUMBER.split, texts)
        return len(before) == len(after) and all(map(self._is_same_word, before, after))

    def _is_same_word(self, old: str, new: str) -> bool:
        # Not masked when recorded: a pid may happen to equal a number that means something.
        return old == new or (old in map(str, self.old_pids) and new in map(str, self.new_pids))

    def _is_reworded(self, old: Any, new: Any, path: tuple[str, ...]) -> bool:
        if not (isinstance(old, str) and isinstance(new, str) and old and new):
            return False
        is_prose = not _PROSE_KEYS.isdisjoint(path[-1:]) or all(map(_PROSE.search, (old, new)))
        return (
            is_prose
            and not {old, new} & self.quoted
            and sentence_of(old) != sentence_of(new)
            and reasons_in(old) == reasons_in(new)
            and not self.moves_a_secret(old, new)
        )


_NOTHING: Any = object()


def _looks_like_a_key(word: str) -> bool:
    return all(any(map(kind, word)) for kind in (str.isupper, str.islower, str.isdigit))


def sentence_of(text: str) -> str:
    """Its words, without the values that it names."""
    return _DATA.sub("_", text)


def shared_start(one: Sequence[Item], other: Sequence[Item]) -> int:
    """With how many equal items both begin."""
    return [*map(operator.eq, one, other), False].index(False)


def aligned(
    old: Sequence[Item], new: Sequence[Item], missing: Any = None, key: Any = lambda item: item
) -> Iterator[tuple[Item, Item]]:
    """In pairs. What has no partner is paired with `missing`."""
    blocks = [(0, len(old), 0, len(new))]
    if len(old) != len(new) and max(len(old), len(new)) <= _LONGEST_ALIGNED:
        old_texts, new_texts = ([json.dumps(key(item)) for item in side] for side in (old, new))
        matcher = difflib.SequenceMatcher(None, old_texts, new_texts, autojunk=False)
        blocks = [block[1:] for block in matcher.get_opcodes()]
    for old_start, old_end, new_start, new_end in blocks:
        before, after = old[old_start:old_end], new[new_start:new_end]
        for index in range(max(len(before), len(after))):
            yield (
                before[index] if index < len(before) else missing,
                after[index] if index < len(after) else missing,
            )
