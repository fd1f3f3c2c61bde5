"""Finds the differences between two recordings of one case."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from talon_conformance._diff.recording import CaseRecording, Seen
from talon_conformance._diff.values import Change, Comparer, How, aligned, shared_start

Pair = tuple[Seen | None, Seen | None]
# Nobody reads these as prose, whatever they hold.
_DATA_KINDS = ("launch", "request", "pushed ref")
_LOUD_LEVELS = ("ERROR", "CRITICAL")


@dataclass(frozen=True)
class Difference:
    kind: str
    subject: str
    how: How | Literal["outcome", "more", "fewer", "earlier", "later", "moved"]
    step: int
    path: tuple[str, ...] = ()
    old: Any = None
    new: Any = None
    reason: str = ""
    """For another outcome: the error that one of the two gave."""
    follows: "Difference | None" = None
    """The first outcome that differs, if this comes after it. From there on, so may anything."""
    moves_a_secret: bool = False

    @property
    def is_wording(self) -> bool:
        is_chatter = self.kind == "log record" and self.subject not in _LOUD_LEVELS
        return not self.moves_a_secret and (is_chatter or self.how in ("reworded", "reordered"))


def differences(old: CaseRecording, new: CaseRecording) -> list[Difference]:
    """Only as far as the case made the same calls of both."""
    # As text, since `true` equals 1 in Python.
    if json.dumps((old.calls, old.seen, old.left)) == json.dumps((new.calls, new.seen, new.left)):
        return []
    shared = shared_start([it.name for it in old.calls], [it.name for it in new.calls])
    same_course = shared == len(old.calls) == len(new.calls)
    before, after = _while_alike(old, new, shared), _while_alike(new, old, shared)
    pairs = _pairs(before, after) + _pairs(old.left, new.left)
    comparer = Comparer(
        old.pids, new.pids, {*old.quoted, *new.quoted}, {*old.secrets, *new.secrets}
    )
    found = [it for pair in pairs for it in _of_pair(*pair, comparer)]
    found = [replace(it, moves_a_secret=comparer.moves_a_secret(it.old, it.new)) for it in found]
    if not same_course:
        # The case went on for longer with one, which leaves other files but not other modes.
        found = [it for it in found if it.step <= shared or it.path == ("mode",)]
    if all(it.is_wording for it in found):
        found += _other_order(before, after)
    if all(it.is_wording for it in found) and not same_course:
        one, other = [
            it.calls[shared].name if shared < len(it.calls) else "nothing" for it in (old, new)
        ]
        found.append(Difference("case", "the next call", "changed", shared, (), one, other))
    turn = next((it for it in found if it.how == "outcome"), None)
    return [
        replace(it, follows=turn) if turn and it is not turn and it.step >= turn.step else it
        for it in found
    ]


def _while_alike(side: CaseRecording, other: CaseRecording, shared: int) -> list[Seen]:
    """If the case gave up on the other target, that one had no time to do what came later."""
    gave_up = other.status == "failed" and shared == len(other.calls)
    return [
        it
        for it in side.seen
        if it.step < shared
        or (it.step == shared and (it.kind == "answer" or not gave_up or it.at <= other.ended_at))
    ]


def _pairs(old: list[Seen], new: list[Seen]) -> list[Pair]:
    streams: dict[tuple[str, str], tuple[list[Seen], list[Seen]]] = defaultdict(lambda: ([], []))
    for index, side in enumerate((old, new)):
        for seen in side:
            streams[seen.kind, seen.subject][index].append(seen)
    for (kind, _), both in streams.items():
        for stream in both if kind == "launch" else ():
            # Programs that are started at one instant race each other.
            stream.sort(key=lambda it: (it.step, it.at, json.dumps(it.value)))
    pairs: list[Pair] = [
        pair for both in streams.values() for pair in aligned(*both, key=lambda it: it.value)
    ]
    return sorted(pairs, key=lambda pair: min((it.step, it.at) for it in pair if it))


def _of_pair(old: Seen | None, new: Seen | None, comparer: Comparer) -> Iterator[Difference]:
    if old is None or new is None:
        seen = old or new
        assert seen is not None
        how: Any = "fewer" if old else "more"
        values = (old and old.value, new and new.value)
        yield Difference(seen.kind, seen.subject, how, seen.step, (), *values)
        return
    about = (old.kind, old.subject)
    step = min(old.step, new.step)
    (was, old_error), (now, new_error) = _outcome(old), _outcome(new)
    if was != now:
        yield Difference(*about, "outcome", step, (), was, now, reason=new_error or old_error)
    if old.at != new.at and not comparer.is_time_shifted and old.kind != "log record":
        comparer.is_time_shifted = True
        how = "earlier" if new.at < old.at else "later"
        yield Difference(*about, how, step, (), old.at, new.at)
    for change in comparer.changes(old.value, new.value) if was == now else ():
        yield Difference(*about, _how(change, old.kind), step, change.path, change.old, change.new)


def _how(change: Change, kind: str) -> How:
    is_data = kind in _DATA_KINDS or change.path == ("text",)
    return "changed" if is_data and change.how == "reworded" else change.how


def _outcome(seen: Seen) -> tuple[object, str]:
    """How a call or a stage ended, and its error."""
    value = seen.value if isinstance(seen.value, dict) else {}
    if seen.kind not in ("answer", "stage"):
        return None, ""
    error = str(value.get("error") or "")
    usual = "no answer" if seen.value is None else "error" if error else "ok"
    return value.get("status") or value.get("outcome") or usual, error


def _other_order(old: list[Seen], new: list[Seen]) -> list[Difference]:
    deeds = ([it for it in side if it.kind != "log record"] for side in (old, new))
    for before, after in zip(*deeds, strict=False):
        if before[:2] != after[:2]:
            passed = f"the {before.kind} {before.subject}"
            return [Difference(after.kind, after.subject, "moved", after.step, new=passed)]
    return []
