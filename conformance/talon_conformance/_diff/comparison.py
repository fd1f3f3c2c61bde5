"""How two targets differ over all cases, less what differs between two runs of one target."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from talon_conformance._diff.cases import Difference, differences
from talon_conformance._diff.causes import Cause, causes_of, place_of
from talon_conformance._diff.recording import CaseRecording
from talon_conformance._selection import clause_of

Recorded = Mapping[str, CaseRecording]
RunAgain = Callable[[list[str]], Recorded]
_Varying = tuple[str, Hashable]
"""A case, and something that varies in it."""
_CONTROLS = 3
# A race with two equally likely ends gets past this many reruns of both sides once in 512 times.
_RERUNS = 4


@dataclass(frozen=True)
class Side:
    recorded: Recorded
    run_again: RunAgain | None = None
    """None for a recording."""


@dataclass(frozen=True)
class Comparison:
    cases: int
    behaviour: list[Cause]
    wording: list[Cause]
    unsteady: list[Cause]
    """What also differs between two runs of one target, such as an inode's number."""
    verdicts: dict[str, list[str]]
    """The cases whose status differs, by how it does."""

    @property
    def differs(self) -> bool:
        return bool(self.behaviour or self.verdicts)

    def clauses_of(self, change: str) -> list[str]:
        return list(dict.fromkeys(map(clause_of, self.verdicts[change])))


def compare(old: Side, new: Side) -> Comparison:
    shared = sorted(old.recorded.keys() & new.recorded.keys())
    by_case = {it: differences(old.recorded[it], new.recorded[it]) for it in shared}
    causes = causes_of(by_case)
    steady, unsteady = _split_off_unrepeatable(causes, (old, new))
    verdicts = defaultdict(list)
    for case in shared:
        if (before := old.recorded[case].status) != (after := new.recorded[case].status):
            verdicts[f"{before} → {after}"].append(case)
    return Comparison(
        cases=len(shared),
        behaviour=[it for it in steady if not it.first.is_wording],
        wording=[it for it in steady if it.first.is_wording],
        unsteady=unsteady,
        verdicts=dict(verdicts),
    )


def _split_off_unrepeatable(
    causes: list[Cause], sides: Sequence[Side]
) -> tuple[list[Cause], list[Cause]]:
    """Reruns a few cases of each cause, and then the example of each that still stands."""
    noise: set[_Varying] = set()
    steady, unsteady = causes, []
    cases = {case for cause in causes for case in _controls(cause)}
    for _ in range(_RERUNS):
        noise.update(_noise(sides, sorted(cases)))
        standing, steady = steady, []
        for cause in standing:
            if sound := [case for case in _controls(cause) if not _is_noise(cause, case, noise)]:
                cause.example = sound[0]
                steady.append(cause)
            else:
                unsteady.append(cause)
        cases = {cause.example for cause in steady}
    return steady, unsteady


def _controls(cause: Cause) -> list[str]:
    return list(dict.fromkeys([cause.example, *cause.found]))[:_CONTROLS]


def _noise(sides: Sequence[Side], cases: list[str]) -> Iterator[_Varying]:
    """How each target differs from itself in these cases."""
    for side in sides:
        for case, again in (side.run_again(cases) if side.run_again and cases else {}).items():
            for difference in differences(side.recorded[case], again):
                yield case, _what_varies(difference)


def _is_noise(cause: Cause, case: str, noise: set[_Varying]) -> bool:
    return all((case, _what_varies(it)) in noise for it in cause.found[case])


def _what_varies(difference: Difference) -> Hashable:
    """Of a case's order and its times only the first change is found, and that can be anywhere."""
    if difference.how == "moved":
        return "order"
    return "time" if difference.how in ("earlier", "later") else place_of(difference)
