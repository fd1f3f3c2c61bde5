"""Which cases a baseline has run, stored as an edition of the suite and a few exceptions."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from talon_conformance import catalogue
from talon_conformance._invariants.checker import RULES, rule_behind
from talon_conformance._selection import clause_of, edition_of, parts_of_violation

State = Literal["ran", "assumed", "not_run", "new"]
"""`assumed` comes from formats 1 and 2, which did not say whether a case ran, or even applied."""
STATES: tuple[State, ...] = get_args(State)
EVERYTHING = "*"
# Earlier suites reported no violation under another clause than that of its invariant.
_EDITION_OF_SPECIFIC_CLAUSES = 3


@dataclass(frozen=True)
class Scope:
    edition: int
    names: Mapping[str, State]
    """The most specific name of a case gives its state. A case that none names has run."""

    @classmethod
    def of(cls, states: Mapping[str, State]) -> "Scope":
        """`states` has every case and invariant of the suite."""
        paths = {_path_of(case_id): state for case_id, state in states.items()}
        return cls(max(map(edition_of, states)), _fewest_names(paths, 0, "ran"))

    def state_of(self, case_id: str) -> State:
        if parts := parts_of_violation(case_id):
            violated, case = parts
            rule = rule_behind(violated) or violated
            if rule != violated and self.edition < _EDITION_OF_SPECIFIC_CLAUSES:
                return "new"
            return max(map(self.state_of, (rule, case)), key=STATES.index)
        if case_id not in self.names and edition_of(case_id) > self.edition:
            return "new"
        return next((self.names[it] for it in _path_of(case_id)[::-1] if it in self.names), "ran")


def _path_of(case_id: str) -> tuple[str, ...]:
    """Its names, from the most general to its id."""
    if case_id in RULES.values():
        return EVERYTHING, "invariants", case_id
    clause = catalogue.find(clause_of(case_id))
    return EVERYTHING, clause.profile, clause.id, case_id.partition("[")[0], case_id


def _fewest_names(
    states: Mapping[tuple[str, ...], State], depth: int, inherited: State
) -> dict[str, State]:
    groups: dict[str, dict[tuple[str, ...], State]] = defaultdict(dict)
    for path, state in states.items():
        groups[path[depth]][path] = state
    names: dict[str, State] = {}
    for name, members in groups.items():
        found = set(members.values())
        ways = [
            ({} if state == inherited else {name: state})
            | (_fewest_names(members, depth + 1, state) if len(found) > 1 else {})
            for state in sorted(found, key=STATES.index)
        ]
        fewest = min(ways, key=len)
        names |= fewest
    return names
