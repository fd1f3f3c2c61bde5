"""Which old lines lead to an edit."""

import textwrap

import pytest

from talon_conformance._changes.statements import CannotTell, lines_leading_to_changes

MODULE = '''
LIMIT = 3

class Lane:
    @tool("claim")
    def claim(self, issue, retries=1):
        """Claim it."""
        count = len(self.jobs)
        if count > LIMIT:
            log(count)
            return refuse(
                "full",
            )
        elif issue is None:
            pass
        try:
            start(issue)
        except OSError:
            undo()
        return lambda: WORD
'''
WHOLE = MODULE.splitlines()[6:]


def leading_to(old, new):
    assert MODULE.count(old) == 1
    lines = lines_leading_to_changes(MODULE, MODULE.replace(old, new), "lane.py")
    return [MODULE.splitlines()[number - 1].strip() for number in sorted(lines)]


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("log(count)", "log(count)  # why\n", []),
        ('"full",', "'full'", []),
        ("log(count)", "log(count + 1)", ["log(count)"]),
        ("log(count)", "note()\n            log(count)", ["log(count)"]),
        ("            log(count)\n", "", ["log(count)"]),
        ('"full"', '"busy"', ["return refuse(", '"full",', ")"]),
        ("undo()", "undo()\n            raise", ["undo()"]),
        ("pass", "stop()", ["elif issue is None:", "pass"]),
        ("OSError", "Exception", ["try:", "start(issue)", "except OSError:", "undo()"]),
        (
            "undo()",
            "undo()\n        finally: go()",
            ["try:", "start(issue)", "except OSError:", "undo()"],
        ),
        ("lambda: WORD", "lambda: 1", ["return lambda: WORD"]),
    ],
)
def test_edit_in_a_function(old, new, lines):
    assert leading_to(old, new) == lines


@pytest.mark.parametrize("new", ["LIMIT = 1", "WORD = 1", "import len", "global count"])
def test_binding_a_name_changes_every_line_of_its_function(new):
    if new.startswith("global"):
        found = leading_to('it."""', f'it."""\n        {new}')
    else:
        found = leading_to("undo()", new)
    assert found == [line.strip() for line in WHOLE]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 3", "= 4"),
        ("= 3", "= 3\nimport os"),
        ('("claim")', '("take")'),
        ("retries=1", "retries=2"),
        ("Claim it.", "Take it."),
        ("undo()", "yield"),
        ("WORD\n", "WORD\n    def other(self): ...\n"),
    ],
)
def test_what_an_import_runs_or_reads_may_reach_any_case(old, new):
    with pytest.raises(CannotTell, match=r"runs at import changed in lane\.py"):
        leading_to(old, new)


@pytest.mark.parametrize("new", ["undo(", "break", "await undo()"])
def test_code_that_does_not_compile(new):
    with pytest.raises(CannotTell, match=r"lane\.py does not compile"):
        leading_to("undo()", new)


def test_function_with_no_code_is_known_by_its_first_line():
    old = textwrap.dedent('''\
        def hook():
            """Nothing."""
    ''')
    assert 1 in lines_leading_to_changes(old, old + "    act()\n", "hook.py")
