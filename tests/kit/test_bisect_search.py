from hypothesis import given
from hypothesis import strategies as st

from talon_conformance._bisect.search import Change, first_change


@given(st.lists(st.booleans(), min_size=2, max_size=40), st.integers(0, 40))
def test_it_agrees_with_a_walk_and_judges_none_twice(can_be_staged, turn):
    outcomes = [
        ("old" if at < turn else "new") if can else None for at, can in enumerate(can_be_staged)
    ]
    asked = []
    found = first_change(len(outcomes), lambda at: asked.append(at) or outcomes[at])
    old, new = ([at for at, it in enumerate(outcomes) if it == word] for word in ("old", "new"))
    assert found == (Change(old[-1], new[0]) if old and new else None)
    assert len(asked) == len(set(asked))


def test_a_thousand_revisions_take_a_dozen_runs():
    asked = []
    assert first_change(1000, lambda at: asked.append(at) or str(at >= 777)).first == 777
    assert len(asked) <= 12
