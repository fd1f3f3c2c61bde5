"""Groups the differences of all cases by their cause, and puts each cause into a line."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from talon_conformance._diff.cases import Difference
from talon_conformance._diff.values import sentence_of, shared_start
from talon_conformance._timeline.moments import clip

_NUMBERED = re.compile(r"<(job|run|launch) \d+>")
_QUOTED = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")(?!\w)""")
_PLAIN_WORD = re.compile(r"[A-Za-z_-]{0,40}")
_VALUE_WIDTH, _REASON_WIDTH, _MOST_NAMED, _REASON_WORDS = 60, 150, 3, 4
_KINDS = {
    "answer": "answer of",
    "launch": "launch of",
    "request": "GitHub request",
    "host call": "call to the host",
    "stage": "pipeline stage",
}
_PRESENCE = {
    "more": ("is new", "now happens, and did not before"),
    "fewer": ("no longer there", "no longer happens"),
}

Place = tuple[str, str, tuple[str, ...]]
"""A kind, a subject and a path, alike for every job."""


def place_of(difference: Difference) -> Place:
    subject, *path = (_NUMBERED.sub(r"<\1>", it) for it in (difference.subject, *difference.path))
    return difference.kind, subject, tuple(path)


@dataclass
class Cause:
    found: dict[str, list[Difference]] = field(default_factory=lambda: defaultdict(list))
    """By case."""
    consequences: list["Cause"] = field(default_factory=list)
    """What differs only after this, in the cases in which it changed an outcome."""
    example: str = ""

    @property
    def first(self) -> Difference:
        return self.found[self.example][0]

    @property
    def line(self) -> str:
        places = [place_of(it) for each in self.found.values() for it in each]
        subjects = defaultdict(list)
        for kind, subject, _ in [place_of(self.first), *places]:
            subjects[kind].append(subject)
        where = "; ".join(
            f"{_KINDS.get(kind, kind)} {_some(names)}" for kind, names in subjects.items()
        )
        return f"{where}: {_account(self.first, self.found[self.example])}"


def causes_of(by_case: Mapping[str, list[Difference]]) -> list[Cause]:
    """Outcomes first, then the commonest."""
    everything = [(case, it) for case, found in by_case.items() for it in found]
    everything = _with_innermost_reasons(everything)
    causes = _grouped((case, it) for case, it in everything if not it.follows)
    explained = {_key(it) for _, it in everything if not it.follows}
    following = defaultdict(list)
    for case, it in everything:
        if it.follows and _key(it) not in explained:
            following[_key(it.follows)].append((case, it))
    for cause in causes:
        cause.consequences = _grouped(following.get(_key(cause.first), []))
    return causes


def _with_innermost_reasons(found: list[tuple[str, Difference]]) -> list[tuple[str, Difference]]:
    """One refusal may reach a tool bare, and a stage inside another message."""
    openings = {" ".join(it.reason.split(" ")[:_REASON_WORDS]) for _, it in found if it.reason}
    telling = [it for it in openings if it.count(" ") == _REASON_WORDS - 1]

    def unwrapped(it: Difference) -> Difference:
        start = max([0, *map(it.reason.find, telling)]) if it.reason else 0
        return replace(it, reason=it.reason[start:], follows=it.follows and unwrapped(it.follows))

    return [(case, unwrapped(it)) for case, it in found]


def _grouped(found: Iterable[tuple[str, Difference]]) -> list[Cause]:
    alike: dict[Hashable, Cause] = defaultdict(Cause)
    for case, difference in found:
        # A cause is wording or it is not, so no leak hides among messages that begin alike.
        alike[_key(difference), difference.is_wording].found[case].append(difference)
    # Keys that always come or go together are one change.
    together: dict[Hashable, Cause] = defaultdict(Cause)
    for key, cause in alike.items():
        one = next(iter(cause.found.values()))[0]
        is_of_a_key = one.how in ("added", "removed") and one.path[-1] != "[]"
        company = (one.how, place_of(one)[2][:-1], frozenset(cause.found)) if is_of_a_key else key
        for case, differences in cause.found.items():
            together[company].found[case] += differences
    for cause in together.values():
        cause.example = min(
            cause.found, key=lambda case: (cause.found[case][0].step, len(case), case)
        )
    return sorted(
        together.values(), key=lambda it: (it.first.how != "outcome", -len(it.found), it.line)
    )


def _key(difference: Difference) -> Hashable:
    """What two differences share if they have one cause, wherever they show."""
    kind, subject, path = place_of(difference)
    how, old, new = difference.how, difference.old, difference.new
    last_key = [it for it in path if it != "[]"][-1:]
    match how:
        case "outcome":
            said = sentence_of(_QUOTED.sub("_", difference.reason)).split()[:_REASON_WORDS]
            return how, *(said or (subject, str(old), str(new)))
        case "added" | "removed":
            return how, *last_key, path[-1] == "[]" and _if_plain(old or new)
        case "changed" if _if_plain(old) and _if_plain(new):
            return how, *last_key, _if_plain(old), _if_plain(new)
        case "changed":
            return how, *last_key, subject if not path or last_key[0] in ("text", "message") else ""
        case "reworded":
            return how, *map(sentence_of, _differing_words(old, new))
        case "more" | "fewer" if kind == "log record":
            return how, subject, *sentence_of((old or new)["message"]).split()[:_REASON_WORDS]
    return how, kind, subject, path


def _if_plain(value: Any) -> str:
    """A flag or a word, which is worth a line of its own. Other values vary with the case."""
    is_word = isinstance(value, str) and _PLAIN_WORD.fullmatch(value)
    return json.dumps(value) if is_word or value is None or isinstance(value, bool) else ""


def _account(first: Difference, with_it: list[Difference]) -> str:
    path = ".".join(place_of(first)[2]).replace(".[]", "[]")
    old, new = first.old, first.new
    match first.how:
        case "outcome":
            return f"{old} → {new}" + f": {clip(first.reason, _REASON_WIDTH)}" * bool(first.reason)
        case "added" | "removed":
            others = list(dict.fromkeys(place_of(it)[2][-1] for it in with_it))[1:]
            value = _shown(new if first.how == "added" else old)
            also = f", and {_some(others)}" if others else ""
            return f"{first.how} {path} = {value}{also}"
        case "more" | "fewer":
            of_a_file, otherwise = _PRESENCE[first.how]
            value = f", with {_shown(old or new)}" if old or new else ""
            return (of_a_file if first.kind == "file" else otherwise) + value
        case "earlier" | "later":
            return f"comes {first.how}, at {new:g} s instead of {old:g} s"
        case "moved":
            return f"now comes before {new}"
        case "reordered":
            return f"the keys of {path or 'it'} are in another order"
    if isinstance(old, str) and isinstance(new, str):
        old, new = _differing_words(old, new)
    return f"{path} {_shown(old)} → {_shown(new)}".lstrip()


def _differing_words(old: str, new: str) -> tuple[str, str]:
    """Each without the words with which both begin or end, but for one."""
    before, after = old.split(" "), new.split(" ")
    start = max(shared_start(before, after) - 1, 0)
    end = max(shared_start(before[:start:-1], after[:start:-1]) - 1, 0)

    def middle(words: list[str]) -> str:
        return "…" * bool(start) + " ".join(words[start : len(words) - end]) + "…" * bool(end)

    return middle(before), middle(after)


def _shown(value: Any) -> str:
    return clip(json.dumps(value, ensure_ascii=False), _VALUE_WIDTH)


def _some(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _MOST_NAMED} more" if len(distinct) > _MOST_NAMED else ""
    return ", ".join(distinct[:_MOST_NAMED]) + more
