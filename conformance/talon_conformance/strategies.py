"""Hypothesis strategies for `examples`. Install `hypothesis` to use them."""

from typing import Any

from hypothesis import strategies as st

from talon_conformance.examples import SCANNER_APP, CiExample, SettingsExample, SummaryExample
from talon_simulator.github.model import ACTIONS_APP

__all__ = ["ci_states", "settings", "summaries"]

_NAMES = st.sampled_from("abc")
_APPS = st.sampled_from([None, ACTIONS_APP, SCANNER_APP])
_STATES = st.just("success") | st.sampled_from(
    ["cancelled", "failure", "in_progress", "neutral", "queued", "skipped", "success", "timed_out"]
)
_SUITES = st.tuples(
    st.sampled_from(["build", "lint", None, "audit", "manual"]),
    st.lists(st.tuples(_NAMES | st.just("a twin"), _STATES), min_size=1, max_size=3),
)
_STATUSES = st.tuples(
    _NAMES, st.just("success") | st.sampled_from(["pending", "failure", "error"]), _APPS
)
_REQUIRED = st.none() | st.dictionaries(_NAMES, _APPS, max_size=2)
_SELDOM = st.sampled_from([False, False, False, True])
_ANY_CI = st.builds(
    CiExample,
    st.lists(_SUITES, max_size=4),
    st.lists(_STATUSES, max_size=2),
    st.builds(list) | st.lists(_STATUSES, max_size=2),
    _REQUIRED,
    _REQUIRED,
    _SELDOM,
    st.just("open") | st.sampled_from(["open", "draft", "closed", "merged"]),
    _SELDOM,
    _SELDOM,
    _SELDOM,
    st.none() | st.sampled_from([None, True, False]),
)
_PRINTABLE = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=20)
_WORDS = _PRINTABLE | st.sampled_from(["completed", "#7:", "Blocked:", "PR:", "{0}", "%s", "<b>"])
# With its first word, no line can be taken for one of the summary's own.
_LINES = st.lists(_WORDS, max_size=5).map(lambda words: " ".join(["So", *words]))


def ci_states() -> st.SearchStrategy[CiExample]:
    """Half are nearly green, since a false green can hide only there."""
    return _ANY_CI | _nearly_green()


def summaries() -> st.SearchStrategy[SummaryExample]:
    """With odd characters and words, and texts whose length is near a usual limit."""
    sizes = _near(500, 4096, 65536)
    texts = st.lists(_LINES, min_size=1, max_size=3).map("\n".join)
    texts |= sizes.map(lambda size: ("So long. " * size)[:size])
    words = st.sampled_from(["blocked", "clarifying", "failed"])
    codes = st.sampled_from([0, 0, 1, 255])
    completed = st.builds(SummaryExample, texts, st.just("completed"), st.just(""), codes)
    return st.builds(SummaryExample, texts, words, texts, codes) | completed


def settings() -> st.SearchStrategy[SettingsExample]:
    """Counts near zero and near the limits of integers, and models' names with odd characters."""
    counts = st.integers(1, 100) | _near(0, 2**31, 2**63)
    odd = st.sampled_from(["-x", "--help", "a b", "a\nb", "a\0b", 'a"b', "a\\b", "a" * 200_000])
    values: dict[str, st.SearchStrategy[Any]] = {
        "max_turns": counts,
        "max_iterations": counts,
        "default_model": st.sampled_from(["opus", "sonnet"]) | odd | _PRINTABLE.filter(str.strip),
    }
    return st.fixed_dictionaries({}, optional=values).filter(bool).map(SettingsExample)


def _near(*limits: int) -> st.SearchStrategy[int]:
    return st.sampled_from([limit + step for limit in limits for step in (-1, 0, 1)])


@st.composite
def _nearly_green(draw: st.DrawFn) -> CiExample:
    state = draw(_ANY_CI)
    state.suites = [(line, runs) for line, runs in state.suites if draw(_SELDOM)]
    state.statuses = []
    for name, app in state.requirements or [("a", None)]:
        if draw(st.booleans()):
            state.statuses.append((name, "success", app))
        else:
            line = None if app == SCANNER_APP else draw(st.sampled_from(["build", "manual"]))
            state.suites.append((line, [(name, draw(st.sampled_from(["success", "skipped"])))]))
    if draw(st.booleans()):
        state.suites.append(("audit", [("scan", draw(_STATES))]))
    return state
